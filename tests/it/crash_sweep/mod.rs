//! Kills the real binary with SIGKILL, or fills its disk, before and after each of its external
//! effects, then runs the same command again.
//!
//! An effect is a write to the forge, a git command that writes, or an agent step. A first run
//! lists them. `CRASH_SWEEP_EVERY=1` tries every point, and `CRASH_SWEEP_AT="after git push 2"`
//! only that one.

#![allow(clippy::print_stdout)]

mod disk;
mod trial;

use self::trial::{Blow, Setup, Trial};
use crate::simulation::trials;

/// Odd, so that the points tried are both before and after effects.
const EVERY: usize = 23;
const SERIAL: Setup = Setup { blow: Blow::Kill, hosted: true, jobs: 1, stories: 2 };

#[test]
fn on_github() {
    sweep(SERIAL);
}

#[test]
fn on_github_with_several_jobs() {
    sweep(Setup { jobs: 3, stories: 3, ..SERIAL });
}

#[test]
fn on_the_local_forge() {
    sweep(Setup { hosted: false, ..SERIAL });
}

#[test]
#[ignore = "mounts a disk, so scripts/evidence runs it"]
fn on_a_disk_that_fills() {
    sweep(Setup { blow: Blow::FullDisk, stories: 1, ..SERIAL });
    sweep(Setup { blow: Blow::FullDisk, stories: 1, hosted: false, ..SERIAL });
}

fn sweep(setup: Setup) {
    let effects = Trial::new(setup).list_effects();
    let points = effects
        .iter()
        .flat_map(|effect| ["before", "after"].map(|when| format!("{when} {effect}")));
    let points: Vec<String> = match trials::setting("CRASH_SWEEP_AT") {
        Some(point) => vec![point],
        None => points.step_by(trials::setting("CRASH_SWEEP_EVERY").unwrap_or(EVERY)).collect(),
    };

    let outcomes = trials::each(points, |point| {
        let outcome = trials::attempt(|| Trial::new(setup).strike_and_resume(&point));
        outcome.map_err(|broken| format!("CRASH_SWEEP_AT=\"{point}\": {broken}"))
    });
    let failures: Vec<String> =
        outcomes.iter().filter_map(|outcome| outcome.clone().err()).collect();
    let blows = outcomes.iter().filter(|outcome| **outcome == Ok(true)).count();
    println!(
        "{setup:?}: {} effects, {} points tried, {blows} blows survived",
        effects.len(),
        outcomes.len()
    );
    assert!(failures.is_empty(), "{} points failed:\n{}", failures.len(), failures.join("\n"));
    // With several jobs, the order of events decides whether a story is replayed once or twice.
    let least = if setup.jobs == 1 { outcomes.len() } else { outcomes.len().div_ceil(2) };
    assert!(blows >= least, "the loop never reached {} of the points", outcomes.len() - blows);
}
