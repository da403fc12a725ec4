//! The repository's pull requests, and how they follow its branches.

use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use serde_json::Value;

use super::Config;
use super::ci::{Ci, Push};
use super::git::Bare;

/// A pull request, for a test to examine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PullRecord {
    pub number: u64,
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub head: String,
    /// Every head that was noticed, the present one last.
    pub heads: Vec<String>,
    pub open: bool,
    pub merged: bool,
    pub draft: bool,
    pub labels: Vec<String>,
    /// People, and teams by their slug.
    pub reviewers: Vec<String>,
    /// What the product wrote in the conversation.
    pub comments: Vec<String>,
}

/// A merge, for a test to examine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergeRecord {
    pub number: u64,
    pub branch: String,
    pub head: String,
    /// Where it left the base.
    pub commit: String,
    /// `squash`, `merge` or `rebase`.
    pub method: String,
    /// [`super::LOGIN`], `queue` or a person.
    pub by: String,
    /// Whether every job on the head, late ones too, had passed or been skipped, and one passed.
    pub green: bool,
    /// Whether it took an administrator's power.
    pub bypassed: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Pull {
    pub record: PullRecord,
    pub reviews: Vec<Review>,
    pub queue: Place,
    /// The head that is still being shown, and for how many more reads.
    pub stale: (String, usize),
    pub computing_reads: usize,
    /// When the head became this pull request's, until its CI starts.
    awaits_ci: Option<SystemTime>,
}

#[derive(Clone, Debug)]
pub(super) struct Review {
    pub id: u64,
    pub author: &'static str,
    pub state: &'static str,
    pub body: String,
    /// Path, line and text.
    pub comments: Vec<(String, u64, String)>,
}

/// A pull request's place in the merge queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Place {
    #[default]
    Outside,
    /// Being tried as the commit `group`, made on top of `base`.
    Queued {
        group: String,
        base: String,
    },
    Removed {
        reason: &'static str,
        group: Option<String>,
    },
}

/// How a head stands to its base.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    pub empty: bool,
    pub behind: bool,
    pub conflict: bool,
}

pub(super) struct State {
    pub config: Config,
    pub bare: Bare,
    pub ci: Ci,
    pub pulls: Vec<Pull>,
    pub merges: Vec<MergeRecord>,
    /// The results of `merge-async` requests, by UUID.
    pub merge_results: HashMap<String, Value>,
    /// The site's URL, and that of the logs.
    pub addresses: [String; 2],
    pub charged: u64,
    /// One instant for a whole request, so that an answer agrees with itself.
    pub now: SystemTime,
    fits: HashMap<(String, String), Fit>,
    heads_seen: HashMap<String, usize>,
}

impl State {
    pub fn new(bare: &Path) -> Self {
        Self {
            config: Config::default(),
            bare: Bare::new(bare),
            ci: Ci::new(),
            pulls: Vec::new(),
            merges: Vec::new(),
            merge_results: HashMap::new(),
            addresses: Default::default(),
            charged: 0,
            now: SystemTime::now(),
            fits: HashMap::new(),
            heads_seen: HashMap::new(),
        }
    }

    pub fn index(&self, number: u64) -> Option<usize> {
        self.pulls.iter().position(|pull| pull.record.number == number)
    }

    pub fn open(&mut self, record: PullRecord, head: String) -> usize {
        let number = self.pulls.len() as u64 + 1;
        let record = PullRecord { number, open: true, ..record };
        self.pulls.push(Pull { record, ..Pull::default() });
        let index = self.pulls.len() - 1;
        self.set_head(index, head, self.now);
        self.start_ci(index);
        index
    }

    /// Notices pushes, starts their CI and moves the queue.
    pub fn catch_up(&mut self) {
        self.now = SystemTime::now();
        for index in 0..self.pulls.len() {
            let pull = &mut self.pulls[index];
            if !pull.record.open {
                continue;
            }
            match self.bare.tip(&pull.record.branch) {
                // GitHub closes a pull request whose branch is deleted.
                None => pull.record.open = false,
                Some(tip) => {
                    if tip != pull.record.head {
                        pull.stale = (pull.record.head.clone(), self.config.stale_reads);
                        let at = self.bare.pushed_at(&pull.record.branch).min(self.now);
                        self.set_head(index, tip, at);
                    }
                    self.start_ci(index);
                    self.move_queue(index);
                }
            }
        }
        if let Some(script) = &self.ci.for_base
            && let Some(tip) = self.bare.tip("main").filter(|tip| !self.ci.has_seen(tip))
        {
            let push = self.push(tip, "main");
            let jobs = script(&push);
            self.ci.start(&push, jobs, self.bare.pushed_at("main").min(self.now));
        }
    }

    fn set_head(&mut self, index: usize, head: String, at: SystemTime) {
        let pull = &mut self.pulls[index];
        *self.heads_seen.entry(pull.record.branch.clone()).or_default() += 1;
        pull.record.heads.push(head.clone());
        pull.record.head = head;
        pull.queue = Place::Outside;
        pull.computing_reads = self.config.computing_reads;
        pull.awaits_ci = Some(at);
    }

    /// As on GitHub, nothing runs for a pull request that has a conflict.
    fn start_ci(&mut self, index: usize) {
        let Some(at) = self.pulls[index].awaits_ci else { return };
        let PullRecord { head, base, branch, .. } = self.pulls[index].record.clone();
        if self.fit(&head, &base).conflict {
            return;
        }
        self.pulls[index].awaits_ci = None;
        if !self.ci.has_seen(&head) {
            self.run_ci(&self.push(head, &branch), at);
        }
    }

    pub fn run_ci(&mut self, push: &Push, at: SystemTime) {
        let jobs = (self.ci.for_pulls)(push);
        self.ci.start(push, jobs, at);
    }

    pub fn push(&self, commit: String, branch: &str) -> Push {
        let nth = self.heads_seen.get(branch).copied().unwrap_or(1);
        let (branch, bare) = (branch.to_owned(), self.bare.clone());
        Push { commit, branch, nth, attempt: 1, merge_group: false, bare }
    }

    pub fn fit(&mut self, head: &str, base_branch: &str) -> Fit {
        let base = self.bare.tip(base_branch).expect("the base should exist");
        *self.fits.entry((head.to_owned(), base.clone())).or_insert_with(|| {
            let ancestor = self.bare.merge_base(head, &base).unwrap_or_default();
            let behind = ancestor != base;
            let conflict = behind && self.bare.merged_tree(&base, head).is_none();
            Fit { empty: ancestor == head, behind, conflict }
        })
    }
}
