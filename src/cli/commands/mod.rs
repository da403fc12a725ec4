//! One file for each command, with its arguments at the top.

pub mod completions;
pub mod demo;
pub mod doctor;
pub mod init;
pub mod logs;
pub mod plan;
pub mod report;
pub mod run;
pub mod skill;
pub mod skip;
pub mod status;
pub mod stop;
