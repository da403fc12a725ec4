//! The real engine and real git, in paused time, against a scripted agent, a forge in memory and
//! meddling people, with seeded faults and crashes.
//!
//! `SIMULATION_SEEDS` says how many seeds to run, and `SIMULATION_SEED` where to start. On its
//! own, `SIMULATION_SEED` replays that one seed and prints all that happens.

#![allow(clippy::print_stdout)]

mod agent;
pub mod checkout;
mod ci;
mod dice;
mod forge;
mod marks;
mod oracle;
mod origin;
mod people;
mod sitting;
mod stage;
pub mod trials;

use std::collections::BTreeMap;
use std::rc::Rc;

use self::dice::Fault;
use self::stage::{Stage, Trace};

/// What a seed that passed went through.
struct Tally {
    stories: usize,
    sittings: usize,
    faults: BTreeMap<Fault, usize>,
}

#[test]
fn the_promises_hold_under_random_faults() {
    let first = trials::setting::<u64>("SIMULATION_SEED");
    let one_of_each = Fault::ALL.len() as u64;
    let count = trials::setting("SIMULATION_SEEDS").unwrap_or(first.map_or(one_of_each, |_| 1));
    let seeds = (first.unwrap_or(0)..).take(count as usize).collect();

    let (mut tallies, mut failures) = (Vec::new(), Vec::new());
    for (seed, outcome) in trials::each(seeds, |seed| (seed, simulate(seed, count == 1))) {
        match outcome {
            Ok(tally) => tallies.push(tally),
            Err(broken) => failures.push(format!("SIMULATION_SEED={seed}: {broken}")),
        }
    }
    let times = |fault| tallies.iter().filter_map(|tally| tally.faults.get(fault)).sum::<usize>();
    let faults: BTreeMap<_, _> = Fault::ALL.iter().map(|fault| (fault, times(fault))).collect();
    println!(
        "{} seeds passed: {} stories, {} starts of the loop, {} faults: {faults:?}",
        tallies.len(),
        tallies.iter().map(|tally| tally.stories).sum::<usize>(),
        tallies.iter().map(|tally| tally.sittings).sum::<usize>(),
        faults.values().sum::<usize>(),
    );
    assert!(failures.is_empty(), "{} seeds failed:\n{}", failures.len(), failures.join("\n"));
    let is_thorough = faults.values().all(|&times| times > 0);
    assert!(is_thorough || count < one_of_each, "some kind of fault never struck");
}

fn simulate(seed: u64, is_replay: bool) -> Result<Tally, String> {
    let trace = Trace::default();
    let outcome = trials::attempt(|| {
        // The clock stands still while a process runs, and processes are waited for in order.
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(true).max_blocking_threads(1).build();
        runtime.unwrap().block_on(async {
            let stage = Rc::new(Stage::new(seed, trace.clone()));
            let sittings = sitting::play(&stage).await;
            Tally { stories: stage.scenario.stories, sittings, faults: stage.dice.struck() }
        })
    });
    if is_replay || outcome.is_err() {
        println!("seed {seed}: {}", trace.borrow().join("\n"));
    }
    outcome
}
