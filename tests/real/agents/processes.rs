//! Sees an agent's processes from outside. Codex's sandbox gives them other ids inside.

use std::fs;
use std::path::Path;

/// A command that never ends, with a part in a session of its own.
pub const MID_COMMAND: &str = "setsid sleep 600 & sleep 600";

pub fn is_in_mid_command(dir: &Path) -> bool {
    working_in(dir).iter().filter(|name| *name == "sleep\n").count() == 2
}

/// The names of the processes whose working directory this is.
pub fn working_in(dir: &Path) -> Vec<String> {
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes
        .filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == dir))
        .filter_map(|process| fs::read_to_string(process.join("comm")).ok())
        .collect()
}
