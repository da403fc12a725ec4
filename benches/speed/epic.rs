//! Twelve stories with `--jobs 4`, against the spec's serial loop and against the critical path.

use std::thread;
use std::time::Duration;

use testkit::Sandbox;
use testkit::github::Job;

use crate::BINARY;
use crate::measure::{Report, deliver, median};

const STORIES: usize = 12;
const JOBS: usize = 4;
/// Scripted seconds to one real second. Our own overhead is magnified as many times.
const SCALE: f64 = 50.0;
const REVIEW_FIX: f64 = 80.0;
const SECOND_REVIEW: f64 = 50.0;
const CI_FIX: f64 = 60.0;
const SPEC_POLL: f64 = 30.0;

/// One story's scripted times, in seconds.
#[derive(Clone)]
struct Times {
    dev: f64,
    review: f64,
    needs_review_fix: bool,
    /// Two runs, if the first fails.
    ci: Vec<f64>,
}

impl Times {
    fn until_approved(&self) -> f64 {
        self.review + if self.needs_review_fix { REVIEW_FIX + SECOND_REVIEW } else { 0.0 }
    }

    fn landing(&self, noticed: impl Fn(f64) -> f64) -> f64 {
        self.ci.iter().copied().map(noticed).sum::<f64>() + CI_FIX * (self.ci.len() - 1) as f64
    }
}

pub fn both_workloads(report: &mut Report) {
    for (name, lanes, at_most) in [("a chain", 1, 5.0), ("three lanes", 3, 8.0)] {
        let mut runs = Vec::new();
        // The runs mostly sleep, and sharing the machine can only count against us.
        for seeds in [[1, 2, 3], [4, 5, 6], [7, 8, 9]] {
            let started = seeds.map(|seed| thread::spawn(move || run(&draw(seed), lanes)));
            runs.extend(started.map(|run| run.join().unwrap()));
        }
        let of = |figure: fn(&[f64; 3]) -> f64| median(runs.iter().map(figure));
        report.figure(&format!("{name}: the spec's loop"), of(|[serial, ..]| *serial), "s", None);
        report.figure("  this loop", of(|[.., ours]| *ours), "s", None);
        report.figure("  speed-up", of(|[serial, _, ours]| serial / ours), "x", None);
        report.figure("  best possible", of(|[serial, best, _]| serial / best), "x", None);
        report.figure(
            "  above the critical path",
            of(|[_, best, ours]| (ours / best - 1.0) * 100.0),
            "%",
            Some(at_most),
        );
    }
}

fn draw(seed: u64) -> Vec<Times> {
    let mut random = fastrand::Rng::with_seed(seed);
    let [review_fixes, ci_fixes] =
        [(); 2].map(|()| random.choose_multiple(0..STORIES, STORIES / 4));
    let mut around = |seconds: f64| seconds * (0.6 + 0.8 * random.f64());
    let times = |story| Times {
        dev: around(320.0),
        review: around(110.0),
        needs_review_fix: review_fixes.contains(&story),
        ci: (0..1 + usize::from(ci_fixes.contains(&story))).map(|_| around(200.0)).collect(),
    };
    (0..STORIES).map(times).collect()
}

/// The sum of the steps, with CI rounded up to whole polls.
fn serial(stories: &[Times]) -> f64 {
    let polled = |ci: f64| (ci / SPEC_POLL).ceil() * SPEC_POLL;
    stories.iter().map(|story| story.dev + story.until_approved() + story.landing(polled)).sum()
}

/// The same schedule as ours, with no overhead and with CI noticed the moment that it ends.
fn critical_path(stories: &[Times], lanes: usize) -> f64 {
    let (mut developed, mut merged) = (Vec::new(), Vec::new());
    let back =
        |ends: &[f64], by: usize| ends.len().checked_sub(by).map_or(0.0, |index| ends[index]);
    for story in stories {
        let dev_end = back(&developed, lanes).max(back(&merged, JOBS)) + story.dev;
        developed.push(dev_end);
        merged.push(
            (dev_end + story.until_approved()).max(back(&merged, 1)) + story.landing(|ci| ci),
        );
    }
    back(&merged, 1)
}

/// The spec's time, the critical path and our own time, in scripted seconds.
fn run(stories: &[Times], lanes: usize) -> [f64; 3] {
    let sandbox = Sandbox::new(BINARY, STORIES);
    let github = sandbox.github();
    sandbox.set("workflow.jobs", JOBS).set("workflow.ci_poll_interval_seconds", 30.0 / SCALE);
    sandbox.set("workflow.ci_settle_seconds", 60.0 / SCALE);
    let taking = |seconds: f64, then: &str| format!("sleep {:.3}; {then}", seconds / SCALE);
    sandbox.on("review", &taking(SECOND_REVIEW, "usual"));
    sandbox.on("review-fix", &taking(REVIEW_FIX, "usual")).on("ci-fix", &taking(CI_FIX, "usual"));
    for (number, story) in (1..).zip(stories) {
        let verdict = if story.needs_review_fix { "finding high Wrong" } else { "approve" };
        sandbox.on(&format!("dev 4-{number}"), &taking(story.dev, "usual"));
        sandbox.on(&format!("review 4-{number} 1"), &taking(story.review, verdict));
        if lanes > 1 {
            let before = (number > lanes).then(|| format!("4-{}", number - lanes));
            sandbox.set(&format!("dependencies.4-{number}"), before.as_slice());
        }
    }
    let script = stories.to_vec();
    github.ci(move |push| {
        let number: usize = push.branch.rsplit('-').next().unwrap().parse().unwrap();
        let runs = &script[number - 1].ci;
        let job = if push.nth < runs.len() {
            Job::failing("test", "error")
        } else {
            Job::passing("test")
        };
        vec![job.taking(Duration::from_secs_f64(runs[push.nth - 1] / SCALE))]
    });
    [serial(stories), critical_path(stories, lanes), deliver(&sandbox).seconds * SCALE]
}
