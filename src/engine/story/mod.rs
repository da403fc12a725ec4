//! One story in flight: its record, its worktree, and the things that phases do with them.

mod ask;
mod commands;
mod commit;
mod foundation;
mod replay;
mod stock;

use std::cell::RefCell;
use std::path::PathBuf;

use tokio::time::Instant;

pub use self::foundation::{Foundation, is_built_on_stale_work};
use super::Event;
use super::halt::{Halt, Subject};
use super::run::Run;
use super::worktree::Worktree;
use crate::forge::{Check, Forge, ForgeError};
use crate::git::{Repo, ref_component};
use crate::state::{Activity, Record, Span, State, StoryStatus};

pub struct Story<'a> {
    pub run: &'a Run<'a>,
    pub index: usize,
    pub key: String,
    pub slot: usize,
    pub tree: Worktree,
    /// The last result of `ci_command`, whose id names the commit, and its log.
    pub own_check: RefCell<Option<(Check, String)>>,
}

impl<'a> Story<'a> {
    /// Gives the story a worktree: the one that it had, or the first that is free.
    pub async fn open(run: &'a Run<'a>, index: usize) -> Result<Self, Halt> {
        let record = run.ledger().record(index);
        let slot = record.work.worktree.unwrap_or_else(|| free_slot(&run.ledger().state()));
        run.ledger().pencil_in(|state| {
            let record = &mut state.stories[index];
            record.work.worktree = Some(slot);
            record.started_at.get_or_insert(run.now());
            let branch = branch_name(&run.workflow().branch_prefix, record);
            record.branch.get_or_insert(branch);
        });
        let tree = Worktree::open(run, &slot.to_string()).await?;
        Ok(Self { run, index, key: record.key, slot, tree, own_check: RefCell::default() })
    }

    pub fn record(&self) -> Record {
        self.run.ledger().record(self.index)
    }

    /// Changes the record durably, and announces a new status.
    pub fn update(&self, change: impl FnOnce(&mut Record)) -> Result<(), Halt> {
        let before = self.record();
        let mut after = before.clone();
        change(&mut after);
        if after == before {
            return Ok(());
        }
        let status = after.status;
        self.run.ledger().update(|state| state.stories[self.index] = after)?;
        if status != before.status {
            self.run.emit(Event::Status { key: self.key.clone(), status });
        }
        Ok(())
    }

    /// Changes something in the record that a crash may lose.
    pub fn pencil_in(&self, change: impl FnOnce(&mut Record)) {
        self.run.ledger().pencil_in(|state| change(&mut state.stories[self.index]));
    }

    pub fn reach(&self, status: StoryStatus) -> Result<(), Halt> {
        self.update(|record| record.reach(status))
    }

    /// The tip of the story's branch.
    pub fn head(&self) -> String {
        self.record().commit.unwrap_or_default()
    }

    pub fn base_commit(&self) -> String {
        self.record().work.base_commit.unwrap_or_default()
    }

    pub fn branch(&self) -> String {
        self.record().branch.unwrap_or_default()
    }

    /// The story's file within the repository.
    pub fn file(&self) -> PathBuf {
        self.run.in_repo(&self.record().path)
    }

    pub fn subject(&self) -> Subject {
        Subject { key: self.key.clone(), pull: self.record().pr_number }
    }

    /// For objects and refs, which all working trees share.
    pub fn repo(&self) -> &Repo {
        &self.run.site.repo
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.run.office.herald.notice(Some(&self.key), text);
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.run.office.herald.warn(Some(&self.key), text);
    }

    /// Calls the forge, sitting out any outage. The call must be safe to repeat.
    pub async fn forge<T>(
        &self,
        call: impl AsyncFn(&dyn Forge) -> Result<T, ForgeError>,
    ) -> Result<T, Halt> {
        self.run.persist(&self.key, async || call(&*self.run.site.forge).await).await
    }

    /// Fetches the base and the story's published branch, and returns the base's tip.
    pub async fn fetch(&self) -> Result<String, Halt> {
        let branch = self.branch();
        self.run
            .persist(&self.key, async || self.run.site.upstream.fetch(Some(&branch)).await)
            .await
    }

    /// Puts the time from now until the result is dropped on the story's timeline.
    pub fn clock_in(&self, activity: Activity) -> Stint<'_> {
        let (started, usage) = (self.run.now(), self.record().usage());
        let span = Span {
            activity,
            started,
            seconds: 0.0,
            tokens: usage.tokens,
            cost_usd: usage.cost_usd,
        };
        Stint { story: self, span, began: Instant::now() }
    }
}

/// Time being spent on one activity. It counts even if the work is cancelled.
pub struct Stint<'a> {
    story: &'a Story<'a>,
    /// Holds the story's usage at the start.
    span: Span,
    began: Instant,
}

impl Stint<'_> {
    pub fn announce(&self, detail: String) {
        let (key, activity) = (self.story.key.clone(), self.span.activity);
        self.story.run.emit(Event::StepStarted { key, activity, detail });
    }

    pub fn finish(self, summary: String) {
        let (key, activity) = (self.story.key.clone(), self.span.activity);
        self.story.run.emit(Event::StepFinished {
            key,
            activity,
            seconds: self.seconds(),
            summary,
        });
    }

    fn seconds(&self) -> f64 {
        self.began.elapsed().as_millis() as f64 / 1000.0
    }
}

impl Drop for Stint<'_> {
    fn drop(&mut self) {
        let mut span = Span { seconds: self.seconds(), ..self.span.clone() };
        self.story.pencil_in(|record| {
            let is_agent = matches!(span.activity, Activity::Agent(_));
            let cost = record.cost_usd.map(|now| now - span.cost_usd.unwrap_or(0.0));
            span.cost_usd = cost.filter(|&cost| is_agent && cost > 0.0);
            span.tokens = if is_agent { record.tokens.saturating_sub(span.tokens) } else { 0 };
            let is_ci = span.activity == Activity::Ci;
            record.timeline.push(span);
            if is_ci {
                let ci = record.timeline.iter().filter(|span| span.activity == Activity::Ci);
                record.ci_total_seconds =
                    Some(ci.map(|span| span.seconds).sum::<f64>().round() as u64);
            }
        });
    }
}

fn free_slot(state: &State) -> usize {
    let taken: Vec<usize> = state.stories.iter().filter_map(|story| story.work.worktree).collect();
    (1..).find(|slot| !taken.contains(slot)).unwrap_or_default()
}

pub fn branch_name(prefix: &str, record: &Record) -> String {
    let Record { key, title, .. } = record;
    let name = if title == key { key.clone() } else { format!("{key}-{title}") };
    format!("{prefix}{}", ref_component(&name))
}
