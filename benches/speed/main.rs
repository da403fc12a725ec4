//! The benchmarks behind `docs/performance.md`: the release binary, with scripted agents and CI.
//!
//! `cargo bench` runs them all, and `cargo bench -- NAME` one. It fails if a target is missed.

#![allow(clippy::print_stdout)]

mod commands;
mod epic;
mod measure;
mod overhead;

use std::process::ExitCode;

const BINARY: &str = env!("CARGO_BIN_EXE_bmad-dev-loop");

fn main() -> ExitCode {
    type Benchmark = fn(&mut measure::Report);
    let benchmarks: [(&str, Benchmark); 6] = [
        ("commands", commands::read_only),
        ("overhead", overhead::small_repository),
        ("large", overhead::large_repository),
        ("long", overhead::long_run),
        ("flood", overhead::flood),
        ("epic", epic::both_workloads),
    ];
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if let Some(unknown) =
        wanted.iter().find(|wanted| benchmarks.iter().all(|(name, _)| name != wanted))
    {
        println!(
            "there is no benchmark `{unknown}`; choose from {}",
            benchmarks.map(|(name, _)| name).join(", ")
        );
        return ExitCode::FAILURE;
    }
    let mut report = measure::Report::default();
    for (name, benchmark) in benchmarks {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            benchmark(&mut report);
        }
    }
    if report.has_missed() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
