//! Tests against real agent CLIs, BMAD's installer, Gitea and `gh`. Run with `scripts/real-parts`.

mod actions;
mod agents;
mod terminal;
#[path = "../contract/mod.rs"]
mod contract;
mod gitea;
mod openapi;
