//! The `bmad-dev-loop` binary.

use std::process::ExitCode;

use bmad_dev_loop::{cli, process::guardian};

fn main() -> ExitCode {
    guardian::main_if_called(std::env::args_os()).unwrap_or_else(cli::main)
}
