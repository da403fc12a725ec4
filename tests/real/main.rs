//! Tests against real agent CLIs, BMAD's installer, Gitea and `gh`. Run with `scripts/real-parts`.

mod acceptance;
mod actions;
mod agents;
#[path = "../contract/mod.rs"]
mod contract;
mod demo;
mod gitea;
mod network;
mod openapi;
mod terminal;
