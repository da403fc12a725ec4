//! What the agent, the forge, the people and the oracle of one seed share.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::rc::Rc;

use bmad_dev_loop::settings::MergeStrategy;
use jiff::Timestamp;
use testkit::Sandbox;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::checkout::Checkout;
use super::ci::Ci;
use super::dice::{Dice, Fault};
use super::forge::Hub;
use super::marks::SHARED;
use super::oracle::Oracle;
use super::origin::Origin;

const EPOCH: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// Everything that happened, for reading when a seed fails.
pub type Trace = Rc<RefCell<Vec<String>>>;

/// The project and its settings.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    pub stories: usize,
    pub jobs: usize,
    /// With 1, the stories form a chain.
    pub lanes: usize,
    pub strategy: MergeStrategy,
    pub checkout: Checkout,
    /// The forge demands that a branch is up to date with the base.
    pub strict: bool,
    pub deletes_branches: bool,
    /// Otherwise only a new commit runs CI again.
    pub can_rerun: bool,
    pub resolve_conflicts: bool,
}

impl Scenario {
    fn draw(dice: &Dice) -> Self {
        use MergeStrategy::{Merge, Rebase, Squash};
        let jobs = dice.pick("jobs", &[1, 2, 3, 4]);
        Self {
            stories: jobs.max(2) + usize::from(jobs == 2 && dice.chance("queue", 50)),
            jobs,
            lanes: dice.pick("lanes", &[1, 1, 2, 3]),
            strategy: dice.pick("strategy", &[Squash, Merge, Rebase]),
            checkout: dice.pick("checkout", &Checkout::ALL),
            strict: dice.chance("strict", 40),
            deletes_branches: dice.chance("deletes branches", 30),
            can_rerun: dice.chance("can rerun", 75),
            resolve_conflicts: dice.chance("resolve conflicts", 40),
        }
    }

    fn build(self) -> Sandbox {
        let sandbox = Sandbox::empty(env!("CARGO_BIN_EXE_bmad-dev-loop"));
        date_commits(&sandbox, EPOCH);
        self.checkout.prepare(sandbox.write(SHARED, "base start sound\n"), self.stories);
        // Time costs nothing here, so the real intervals apply.
        for key in ["ci_command", "ci_poll_interval_seconds", "ci_settle_seconds"] {
            sandbox.unset(&format!("workflow.{key}"));
        }
        sandbox.set("forge.kind", "github").set("forge.repository", "acme/shop");
        sandbox.set("forge.api_url", "https://forge.invalid/api/v3");
        sandbox.set("workflow.jobs", self.jobs).set("workflow.merge_strategy", self.strategy);
        sandbox.set("workflow.resolve_conflicts", self.resolve_conflicts);
        for n in (2..=self.stories).filter(|_| self.lanes > 1) {
            let parent = (n > self.lanes).then(|| key(n - self.lanes));
            sandbox.set(&format!("dependencies.{}", key(n)), Vec::from_iter(parent));
        }
        sandbox
    }
}

pub fn key(number: usize) -> String {
    format!("4-{number}")
}

/// Makes commit ids the same in every replay.
pub fn date_commits(sandbox: &Sandbox, now: Timestamp) {
    let date = format!("{} +0000", now.as_second());
    sandbox.set_env("GIT_AUTHOR_DATE", &date).set_env("GIT_COMMITTER_DATE", date);
}

pub struct Stage {
    pub dice: Dice,
    pub scenario: Scenario,
    pub sandbox: Rc<Sandbox>,
    pub origin: Origin,
    pub hub: Hub,
    pub ci: Ci,
    pub oracle: Oracle,
    /// When the agent's usage limit resets.
    pub limited_until: Cell<Timestamp>,
    pub crash: Notify,
    pub interrupt: Notify,
    began: Instant,
    trace: Trace,
}

impl Stage {
    pub fn new(seed: u64, trace: Trace) -> Self {
        let dice = Dice::new(seed);
        let scenario = Scenario::draw(&dice);
        trace.borrow_mut().push(format!("{scenario:?}"));
        let sandbox = Rc::new(scenario.build());
        Self {
            dice,
            scenario,
            origin: Origin::new(sandbox.clone()),
            sandbox,
            hub: Hub::default(),
            ci: Ci::default(),
            oracle: Oracle::default(),
            limited_until: EPOCH.into(),
            crash: Notify::new(),
            interrupt: Notify::new(),
            began: Instant::now(),
            trace,
        }
    }

    pub fn now(&self) -> Timestamp {
        EPOCH + self.began.elapsed()
    }

    pub fn log(&self, what: impl Display) {
        let seconds = self.began.elapsed().as_secs_f64();
        self.trace.borrow_mut().push(format!("{seconds:9.1} {what}").replace('\n', " "));
    }

    pub fn strikes(&self, fault: Fault, about: &str, percent: u32) -> bool {
        let strikes = self.dice.strikes(fault, about, percent);
        if strikes {
            self.log(format_args!("FAULT {fault:?}: {about}"));
        }
        strikes
    }

    /// Perhaps ends the loop, which happens when it next waits for anything.
    pub fn may_stop(&self, about: &str, percent: u32) -> bool {
        let ways = [(Fault::Crash, &self.crash), (Fault::Interrupt, &self.interrupt)];
        let way = ways.into_iter().find(|&(fault, _)| self.strikes(fault, about, percent));
        way.inspect(|(_, stop)| stop.notify_one()).is_some()
    }

    /// A point at which the loop may be ended.
    pub async fn brink(&self, about: &str, percent: u32) {
        if self.may_stop(about, percent) {
            std::future::pending::<()>().await;
        }
    }

    /// The quality of a new piece of work.
    pub fn quality(&self, about: &str) -> &'static str {
        use super::marks::{BUG, FLAW, LATE_BUG, SOUND};
        let defects = [(Fault::Flaw, FLAW), (Fault::Bug, BUG), (Fault::LateBug, LATE_BUG)];
        let defect = defects.into_iter().find(|&(fault, _)| self.strikes(fault, about, 40));
        defect.map_or(SOUND, |(_, quality)| quality)
    }
}
