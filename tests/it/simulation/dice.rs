//! Every random choice, keyed by the seed and by what the choice is about.
//!
//! With one shared sequence, a single extra poll would change everything after it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

macro_rules! faults {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Fault { $($(#[$doc])* $name,)* }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

faults! {
    Crash,
    Interrupt,

    /// Of the forge's API, and sometimes of git too.
    Outage,
    LostReply,
    LostPushReply,
    StaleHead,
    /// The merge reaches the base, and the pull request stays open.
    HalfMerge,
    CancelledCheck,
    FlakyTest,

    BaseMoves,
    BaseConflicts,
    PersonPushes,
    /// After the loop's last look at the checks.
    PersonPushesBeforeMerge,
    /// After the loop's last look at the branch.
    PersonPushesBeforePush,
    PersonCloses,
    PersonMerges,
    PersonEditsWorktree,

    /// Work that earns a high finding.
    Flaw,
    /// Work that fails a check.
    Bug,
    /// Work that fails only the check that is last to appear.
    LateBug,
    UsageLimit,
    Overload,
    AgentGivesUp,
    Malformed,
    ReviewerWrites,
    AgentCommits,
    AgentSwitchesBranch,
    AgentResets,
    AgentEditsBoard,
}

/// Keeps a run short enough for the next kind of fault to get its turn.
const MOST_STRIKES: usize = 3;

pub struct Dice {
    seed: u64,
    rolls: RefCell<HashMap<String, u64>>,
    struck: RefCell<BTreeMap<Fault, usize>>,
    is_calm: Cell<bool>,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { seed, rolls: RefCell::default(), struck: RefCell::default(), is_calm: false.into() }
    }

    /// The same for the whole run.
    fn fixed(&self, about: &str) -> Rng {
        let mix = |state, byte| Rng::with_seed(state ^ u64::from(byte)).u64(..);
        Rng::with_seed(about.bytes().fold(Rng::with_seed(self.seed).u64(..), mix))
    }

    /// How many times this has been counted, from 1.
    pub fn count(&self, about: &str) -> u64 {
        let mut rolls = self.rolls.borrow_mut();
        let count = rolls.entry(about.to_owned()).or_default();
        *count += 1;
        *count
    }

    fn roll(&self, about: &str) -> Rng {
        self.fixed(&format!("{about} {}", self.count(about)))
    }

    pub fn chance(&self, about: &str, percent: u32) -> bool {
        self.roll(about).u32(..100) < percent
    }

    pub fn pick<T: Copy>(&self, about: &str, choices: &[T]) -> T {
        choices[self.roll(about).usize(..choices.len())]
    }

    pub fn duration(&self, about: &str, seconds: Range<u64>) -> Duration {
        Duration::from_millis(self.roll(about).u64(seconds.start * 1000..seconds.end * 1000))
    }

    /// Each seed features one kind of fault, which takes its first chance, so that a short series
    /// of seeds has them all.
    fn featured(&self) -> &[Fault] {
        use Fault::{AgentGivesUp, Bug, PersonEditsWorktree, PersonPushesBeforePush};
        match &Fault::ALL[self.seed as usize % Fault::ALL.len()] {
            PersonPushesBeforePush => &[PersonPushesBeforePush, Bug],
            PersonEditsWorktree => &[PersonEditsWorktree, AgentGivesUp],
            fault => std::slice::from_ref(fault),
        }
    }

    /// A run has only some kinds of fault, since one kind often keeps another from mattering.
    pub fn allows(&self, fault: Fault) -> bool {
        let percent = if fault == Fault::Crash { 70 } else { 30 };
        self.featured().contains(&fault) || self.fixed(&format!("{fault:?}")).u32(..100) < percent
    }

    pub fn strikes(&self, fault: Fault, about: &str, percent: u32) -> bool {
        let times = self.struck.borrow().get(&fault).copied().unwrap_or(0);
        // The loop's very first effects are the dullest places to stop it.
        let is_eager = times == 0 && fault > Fault::Interrupt && self.featured().contains(&fault);
        let strikes = !self.is_calm.get()
            && times < MOST_STRIKES
            && self.allows(fault)
            && (self.chance(&format!("{fault:?} {about}"), percent) || is_eager);
        if strikes {
            self.struck.borrow_mut().insert(fault, times + 1);
        }
        strikes
    }

    pub fn has_struck(&self, fault: Fault) -> bool {
        self.struck.borrow().contains_key(&fault)
    }

    pub fn struck(&self) -> BTreeMap<Fault, usize> {
        self.struck.borrow().clone()
    }

    /// No fault strikes from here on.
    pub fn calm(&self) {
        self.is_calm.set(true);
    }
}
