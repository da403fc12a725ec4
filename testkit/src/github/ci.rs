//! Scripted CI: what a test says should run, and how far it has got.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use super::git::Bare;

/// What CI is asked to check.
#[derive(Clone, Debug)]
pub struct Push {
    pub commit: String,
    pub branch: String,
    /// Which of this branch's heads it is, from 1. A merge group has its pull request's.
    pub nth: usize,
    /// 1, and one more for each re-run.
    pub attempt: u64,
    /// Whether it is the merge queue's trial merge.
    pub merge_group: bool,
    pub(super) bare: Bare,
}

impl Push {
    /// A file as it is in the commit.
    pub fn read(&self, path: &str) -> Option<String> {
        self.bare.read(&self.commit, path)
    }
}

/// How a job ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    Fail,
    Skipped,
    Cancelled,
    /// A failure with GitHub's annotation for a lost runner.
    RunnerLost,
    /// A failure with GitHub's annotation for an unpaid bill.
    Billing,
    /// A run with no jobs, waiting for someone to approve it.
    AwaitingApproval,
    /// It never ends.
    Hang,
    /// Any other conclusion, such as `stale`.
    Other(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Actions,
    App,
    Status,
}

/// One check. By default an Actions job that is there at once and takes no time.
#[derive(Clone, Debug)]
pub struct Job {
    pub(super) name: String,
    pub(super) outcome: Outcome,
    pub(super) kind: Kind,
    pub(super) log: String,
    pub(super) filler: u64,
    delay: Duration,
    duration: Duration,
}

impl Job {
    pub fn new(name: impl Into<String>, outcome: Outcome) -> Self {
        let (name, log, zero) = (name.into(), String::new(), Duration::ZERO);
        Self { name, outcome, kind: Kind::Actions, log, filler: 0, delay: zero, duration: zero }
    }

    pub fn passing(name: impl Into<String>) -> Self {
        Self::new(name, Outcome::Pass)
    }

    /// `log` is a job's log, an app's summary or a status's description.
    pub fn failing(name: impl Into<String>, log: impl Into<String>) -> Self {
        Self { log: log.into(), ..Self::new(name, Outcome::Fail) }
    }

    pub fn taking(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Shows no trace until this long after the push; an Actions job gets a workflow of its own.
    pub fn late(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Puts this many bytes of chatter before the log, without holding them in memory.
    pub fn after_chatter(self, bytes: u64) -> Self {
        Self { filler: bytes, ..self }
    }

    /// Reports as a third-party app's check run.
    pub fn from_app(self) -> Self {
        Self { kind: Kind::App, ..self }
    }

    /// Reports as a commit status.
    pub fn as_status(self) -> Self {
        Self { kind: Kind::Status, ..self }
    }
}

/// A job that has been set going.
#[derive(Clone, Debug)]
pub(super) struct Started {
    pub id: u64,
    pub job: Job,
    /// The workflow run, for an Actions job.
    pub run: Option<u64>,
    pub appears: SystemTime,
}

impl Started {
    pub fn ends(&self) -> SystemTime {
        self.appears + self.job.duration
    }

    /// `None` while it runs.
    pub fn outcome(&self, now: SystemTime) -> Option<Outcome> {
        Some(self.job.outcome).filter(|outcome| *outcome != Outcome::Hang && self.ends() <= now)
    }

    pub fn is_fine(&self, now: SystemTime) -> bool {
        matches!(self.outcome(now), Some(Outcome::Pass | Outcome::Skipped))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Run {
    pub id: u64,
    pub workflow: u64,
    pub push: Push,
    pub started: SystemTime,
}

type Script = Box<dyn Fn(&Push) -> Vec<Job> + Send>;

pub(super) struct Ci {
    pub for_pulls: Script,
    pub for_base: Option<Script>,
    pub runs: Vec<Run>,
    /// The latest attempt of each job, by commit.
    jobs: HashMap<String, Vec<Started>>,
    last_id: u64,
}

impl Ci {
    pub fn new() -> Self {
        let for_pulls = Box::new(|_: &Push| vec![Job::passing("test")]);
        Self { for_pulls, for_base: None, runs: Vec::new(), jobs: HashMap::new(), last_id: 1000 }
    }

    pub fn has_seen(&self, commit: &str) -> bool {
        self.jobs.contains_key(commit)
    }

    pub fn start(&mut self, push: &Push, jobs: Vec<Job>, at: SystemTime) {
        let mut workflows = HashMap::new();
        let mut started = Vec::new();
        for job in jobs {
            let appears = at + job.delay;
            let run = (job.kind == Kind::Actions).then(|| {
                let workflow = workflows.len() as u64 + 1;
                *workflows.entry(job.delay).or_insert_with(|| {
                    let id = self.next_id();
                    self.runs.push(Run { id, workflow, push: push.clone(), started: appears });
                    id
                })
            });
            started.push(Started { id: self.next_id(), job, run, appears });
        }
        self.jobs.insert(push.commit.clone(), started);
    }

    /// Asks the script again, and replaces the run's jobs that did not pass.
    pub fn rerun(&mut self, id: u64, now: SystemTime) {
        let run = self.runs.iter_mut().find(|run| run.id == id).expect("the run should exist");
        run.push.attempt += 1;
        run.started = now;
        let fresh = (self.for_pulls)(&run.push);
        let jobs = self.jobs.get_mut(&run.push.commit).into_iter().flatten();
        for old in jobs.filter(|job| job.run == Some(id) && !job.is_fine(now)) {
            let job = fresh.iter().find(|job| job.name == old.job.name).unwrap_or(&old.job).clone();
            self.last_id += 1;
            *old = Started { id: self.last_id, job, run: Some(id), appears: now };
        }
    }

    /// A commit's jobs, those that are yet to appear included.
    pub fn all(&self, commit: &str) -> &[Started] {
        self.jobs.get(commit).map_or(&[], Vec::as_slice)
    }

    pub fn visible(&self, commit: &str, now: SystemTime) -> Vec<&Started> {
        self.all(commit).iter().filter(|job| job.appears <= now).collect()
    }

    pub fn of_run(&self, run: &Run) -> Vec<&Started> {
        self.all(&run.push.commit).iter().filter(|job| job.run == Some(run.id)).collect()
    }

    /// A job and its commit.
    pub fn find(&self, id: u64) -> Option<(&str, &Started)> {
        let mut commits = self.jobs.iter();
        commits.find_map(|(commit, jobs)| {
            Some((commit.as_str(), jobs.iter().find(|job| job.id == id)?))
        })
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
