//! CI: three checks for each commit, which pass or fail by what the commit holds.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use bmad_dev_loop::forge::{Check, CheckState};
use tokio::time::Instant;

use super::dice::Fault;
use super::marks::{self, BUG, LATE_BUG};
use super::stage::Stage;

pub struct Job {
    pub name: &'static str,
    /// The defect that fails it.
    pub finds: Option<&'static str>,
    /// In seconds.
    appears: Range<u64>,
    takes: Range<u64>,
}

/// `late` often appears after the others have passed, though within the loop's settling time.
pub const JOBS: [Job; 3] = [
    Job { name: "lint", finds: None, appears: 0..3, takes: 1..20 },
    Job { name: "test", finds: Some(BUG), appears: 0..3, takes: 5..70 },
    Job { name: "late", finds: Some(LATE_BUG), appears: 30..55, takes: 1..90 },
];

#[derive(Default)]
pub struct Ci {
    /// By commit, the latest run of each job.
    runs: RefCell<HashMap<String, Vec<JobRun>>>,
}

struct JobRun {
    story: String,
    /// As it will end.
    check: Check,
    appears: Instant,
    ends: Instant,
}

impl Ci {
    /// Starts CI for a commit, unless it has had it.
    pub fn start(&self, stage: &Stage, story: &str, commit: &str) {
        let start_all = || (0..JOBS.len()).map(|job| run(stage, story, commit, job)).collect();
        self.runs.borrow_mut().entry(commit.to_owned()).or_insert_with(start_all);
    }

    /// Does nothing for a result that has already been replaced.
    pub fn rerun(&self, stage: &Stage, id: &str) {
        for (commit, runs) in self.runs.borrow_mut().iter_mut() {
            if let Some(job) = runs.iter().position(|run| run.check.id == id) {
                let again = run(stage, &runs[job].story, commit, job);
                runs[job] = JobRun { appears: Instant::now(), ..again };
            }
        }
    }

    pub fn checks(&self, commit: &str) -> Vec<Check> {
        let (runs, now) = (self.runs.borrow(), Instant::now());
        let visible = runs.get(commit).into_iter().flatten().filter(|run| run.appears <= now);
        let report = |run: &JobRun| {
            let state = if run.ends <= now { run.check.state.clone() } else { CheckState::Pending };
            Check { state, ..run.check.clone() }
        };
        visible.map(report).collect()
    }

    /// Whether every job has passed, those that the loop cannot see yet included.
    pub fn is_green(&self, commit: &str) -> bool {
        let passed =
            self.checks(commit).into_iter().filter(|check| check.state == CheckState::Passed);
        passed.count() == JOBS.len()
    }
}

fn run(stage: &Stage, story: &str, commit: &str, job: usize) -> JobRun {
    let Job { name, finds, appears, takes } = &JOBS[job];
    let about = format!("{story}/{name}");
    let work = marks::of(story, &stage.origin.marks(commit));
    let is_defective = finds.is_some_and(|defect| !marks::unmended(&work, defect).is_empty());
    let state = if stage.strikes(Fault::CancelledCheck, &about, 15) {
        CheckState::Interrupted("cancelled".into())
    } else if is_defective || stage.strikes(Fault::FlakyTest, &about, 15) {
        CheckState::Failed
    } else {
        CheckState::Passed
    };
    let id = format!("{about}/{}", stage.dice.count(&about));
    let appears = Instant::now() + stage.dice.duration(&format!("{id} appears"), appears.clone());
    let ends = appears + stage.dice.duration(&format!("{id} ends"), takes.clone());
    stage.log(format_args!("ci: {id} on {commit:.7} will end {state:?}"));
    JobRun { story: story.to_owned(), check: Check::new(id, *name, state), appears, ends }
}
