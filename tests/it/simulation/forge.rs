//! A forge in memory, over the real bare repository. It protects nothing: whatever the loop asks
//! for happens, and the oracle judges it.

use std::cell::{Cell, RefCell};

use async_trait::async_trait;
use bmad_dev_loop::forge::{
    Check, Forge, ForgeError, Merge, MergeOutcome, NewPull, Pull, PullState, Readiness, Repository,
    Result, Reviews,
};
use bmad_dev_loop::settings::MergeStrategy;
use tokio::time::{Instant, sleep};

use super::dice::Fault;
use super::people;
use super::stage::Stage;

/// What a failed check's log says before the check's id.
pub const FAILED: &str = "error in run ";

#[derive(Default)]
pub struct Hub {
    /// A pull request's number is its place here, from 1.
    pub pulls: RefCell<Vec<PullRecord>>,
    down_until: Cell<Option<Instant>>,
}

#[derive(Clone)]
pub struct PullRecord {
    pub story: String,
    pub pull: Pull,
    /// The head that is shown instead of the real one, and until when.
    stale: Option<(String, Instant)>,
}

impl Stage {
    /// Notices pushes, and the end of an outage.
    pub fn catch_up(&self) {
        if self.hub.down_until.get().is_some_and(|until| until <= Instant::now()) {
            self.hub.down_until.set(None);
            self.origin.set_reachable(true);
        }
        for PullRecord { story, pull, stale } in self.hub.pulls.borrow_mut().iter_mut() {
            let Some(tip) = self.origin.tip(&pull.branch) else { continue };
            if pull.state != PullState::Merged && tip != pull.head {
                self.ci.start(self, story, &tip);
                let lag = self
                    .strikes(Fault::StaleHead, story, 50)
                    .then(|| self.dice.duration("lag", 1..90));
                let old = std::mem::replace(&mut pull.head, tip);
                *stale = lag.map(|lag| (old, Instant::now() + lag));
            }
        }
    }

    pub fn record(&self, number: u64) -> PullRecord {
        self.hub.pulls.borrow()[number as usize - 1].clone()
    }

    pub fn set_state(&self, number: u64, state: PullState) {
        self.log(format_args!("forge: #{number} is {state:?}"));
        let record = &mut self.hub.pulls.borrow_mut()[number as usize - 1];
        (record.pull.state, record.stale) = (state, None);
        if state == PullState::Merged && self.scenario.deletes_branches {
            self.origin.delete(&record.pull.branch);
        }
    }

    fn show(&self, number: u64) -> Pull {
        let PullRecord { mut pull, stale, .. } = self.record(number);
        if let Some((old, _)) = stale.filter(|&(_, until)| Instant::now() < until) {
            pull.head = old;
        }
        if pull.state == PullState::Open {
            pull.readiness = self.readiness(&pull.head);
        }
        pull
    }

    fn readiness(&self, head: &str) -> Readiness {
        let base = self.origin.base();
        if self.origin.is_ancestor(&base, head) {
            Readiness::Ready
        } else if self.origin.merged_tree(&base, head).is_none() {
            Readiness::Conflict
        } else if self.scenario.strict {
            Readiness::Behind
        } else {
            Readiness::Ready
        }
    }

    /// One request, with all that can happen before, during and after it.
    async fn call<T>(&self, name: &str, effect: impl FnOnce() -> Result<T>) -> Result<T> {
        let about = format!("{name} after {} merges", self.oracle.merges());
        let is_write = matches!(name, "open" | "update" | "rerun" | "merge" | "close");
        let percent = match name {
            "pull" | "checks" => 1,
            "open" | "merge" => 20,
            _ => 8,
        };
        self.catch_up();
        sleep(self.dice.duration(&about, 0..1)).await;
        self.brink(&format!("before {about}"), percent).await;
        self.refuse_if_down(&about, percent)?;
        let answer = effect();
        people::meddle(self, &about, percent);
        self.brink(&format!("after {about}"), percent).await;
        if is_write && self.strikes(Fault::LostReply, &about, 40) {
            return Err(ForgeError::transient("the connection was closed"));
        }
        answer
    }

    fn refuse_if_down(&self, about: &str, percent: u32) -> Result<()> {
        self.catch_up();
        if self.hub.down_until.get().is_none() {
            if !self.strikes(Fault::Outage, about, percent) {
                return Ok(());
            }
            // The longest outlasts the loop's patience.
            let longest = self.dice.pick("outage", &[5, 60, 600, 9000]);
            self.hub
                .down_until
                .set(Some(Instant::now() + self.dice.duration("outage", 0..longest)));
            self.origin.set_reachable(self.dice.chance("git stays up", 50));
        }
        let retry_after = self.dice.chance("limit", 20).then(|| self.dice.duration("limit", 1..90));
        Err(ForgeError::Transient { cause: "HTTP 503".into(), retry_after })
    }

    fn find(&self, branch: &str) -> Option<Pull> {
        let place = self.hub.pulls.borrow().iter().rposition(|record| record.pull.branch == branch);
        place.map(|place| self.show(place as u64 + 1))
    }

    fn open(&self, new: &NewPull) -> Result<Pull> {
        if let Some(open) = self.find(&new.branch).filter(|pull| pull.state == PullState::Open) {
            return Ok(open);
        }
        let NewPull { branch, base, body, draft, .. } = new.clone();
        let head =
            self.origin.tip(&branch).ok_or_else(|| ForgeError::refused("no such branch", ""))?;
        let story = branch.trim_start_matches("story/").split("-story").next().unwrap().to_owned();
        self.oracle.pull_opens(self, &story);
        self.ci.start(self, &story, &head);
        let number = self.hub.pulls.borrow().len() as u64 + 1;
        let (url, state) = (format!("https://forge.invalid/pull/{number}"), PullState::Open);
        let pull = Pull {
            number,
            url,
            body,
            head,
            branch,
            base,
            state,
            draft,
            readiness: Readiness::Ready,
        };
        self.hub.pulls.borrow_mut().push(PullRecord { story, pull, stale: None });
        Ok(self.show(number))
    }

    fn merge_as_asked(&self, merge: &Merge) -> Result<MergeOutcome> {
        let PullRecord { story, pull, .. } = self.record(merge.number);
        self.log(format_args!("forge: asked to merge #{} at {:.7}", pull.number, merge.head));
        match pull.state {
            _ if pull.head != merge.head => return Ok(MergeOutcome::HeadMoved),
            PullState::Merged => return Ok(MergeOutcome::Merged),
            PullState::Closed => return Ok(MergeOutcome::Refused("it is closed".into())),
            PullState::Open if self.readiness(&pull.head) == Readiness::Behind => {
                return Ok(MergeOutcome::Behind);
            }
            PullState::Open => {}
        }
        let message = format!("{}\n\n{}", merge.title, merge.message);
        let Some(commit) = self.origin.merge(merge.strategy, &pull.head, &message) else {
            return Ok(MergeOutcome::Conflict);
        };
        self.oracle.loop_merges(self, &story, &pull.head, &commit);
        self.origin.set_tip("main", &commit);
        if self.strikes(Fault::HalfMerge, &story, 50) {
            return Err(ForgeError::transient("HTTP 502"));
        }
        self.set_state(pull.number, PullState::Merged);
        Ok(MergeOutcome::Merged)
    }
}

#[async_trait(?Send)]
impl Forge for Stage {
    fn name(&self) -> String {
        "the simulated forge".into()
    }

    async fn inspect(&self, _: &str, _: MergeStrategy) -> Result<Repository> {
        self.call("inspect", || Ok(Repository { has_ci: true, ..Repository::default() })).await
    }

    async fn find_pull(&self, branch: &str, _: &str) -> Result<Option<Pull>> {
        self.call("find", || Ok(self.find(branch))).await
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let pull = self.call("pull", || Ok(self.show(number))).await?;
        people::race_the_push(self);
        Ok(pull)
    }

    async fn open_pull(&self, pull: &NewPull) -> Result<Pull> {
        self.call("open", || self.open(pull)).await
    }

    async fn update_pull(&self, number: u64, _: &str, body: &str) -> Result<()> {
        let update = || {
            body.clone_into(&mut self.hub.pulls.borrow_mut()[number as usize - 1].pull.body);
            Ok(())
        };
        self.call("update", update).await
    }

    async fn assign(&self, _: u64, _: &[String], _: &[String]) -> Result<()> {
        panic!("no labels or reviewers are configured")
    }

    async fn mark_ready(&self, _: &Pull) -> Result<()> {
        panic!("no pull request is a draft")
    }

    async fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        self.call("checks", || Ok(self.ci.checks(commit))).await
    }

    async fn failure_log(&self, check: &Check) -> Result<String> {
        self.call("log", || Ok(format!("{FAILED}{}", check.id))).await
    }

    async fn rerun(&self, checks: &[Check]) -> Result<bool> {
        let rerun = || {
            for check in checks.iter().filter(|_| self.scenario.can_rerun) {
                self.ci.rerun(self, &check.id);
            }
            Ok(self.scenario.can_rerun)
        };
        self.call("rerun", rerun).await
    }

    async fn reviews(&self, _: u64) -> Result<Reviews> {
        let reviews = self.call("reviews", || Ok(Reviews::default())).await?;
        people::race_the_merge(self);
        Ok(reviews)
    }

    async fn merge(&self, merge: &Merge) -> Result<MergeOutcome> {
        self.call("merge", || self.merge_as_asked(merge)).await
    }

    async fn close_landed(&self, number: u64, _: &str) -> Result<()> {
        let close = || {
            self.oracle.claims_merged(&self.record(number).story);
            self.set_state(number, PullState::Closed);
            Ok(())
        };
        self.call("close", close).await
    }
}
