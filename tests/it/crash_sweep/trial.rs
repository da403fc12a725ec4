//! One run in a dirty checkout, struck at one point, and what must hold afterwards.

use std::fs;
use std::path::Path;

use testkit::github::{GitHub, Job, Moment, Then};
use testkit::{BOARD, Outcome, STATE, Sandbox};

use super::disk::Disk;
use crate::simulation::checkout::{Checkout, rows_done};

const EFFECT: &str = include_str!("effect.sh");
const CHECKOUT: Checkout = Checkout::Dirty;
/// Story 4-1 also takes these steps, beyond every story's dev and review.
const REWORK: [&str; 4] = ["review-fix 4-1", "review 4-1", "ci-fix 4-1", "review 4-1"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blow {
    Kill,
    FullDisk,
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub blow: Blow,
    /// On the stand-in GitHub, or else on the local forge.
    pub hosted: bool,
    pub jobs: usize,
    pub stories: usize,
}

pub struct Trial {
    setup: Setup,
    github: Option<GitHub>,
    disk: Option<Disk>,
    sandbox: Sandbox,
}

impl Trial {
    pub fn new(setup: Setup) -> Self {
        let sandbox = Sandbox::empty(env!("CARGO_BIN_EXE_bmad-dev-loop"));
        CHECKOUT.prepare(&sandbox, setup.stories);
        sandbox.set("workflow.jobs", setup.jobs);
        sandbox.set("workflow.ci_command", "grep -q ci-fix code-4-1.txt");
        let github = setup.hosted.then(|| sandbox.github());
        if let Some(github) = &github {
            github.ci(|push| match push.read("code-4-1.txt") {
                Some(code) if code.contains("ci-fix") => vec![Job::passing("test")],
                _ => vec![Job::failing("test", "error: a bad value")],
            });
        }
        fs::create_dir_all(sandbox.path("sweep/effects")).unwrap();
        sandbox.set_env("SWEEP", sandbox.path("sweep").to_str().unwrap());
        sandbox.on("*", &format!("{EFFECT}{}", include_str!("agent.sh")));
        let disk = (setup.blow == Blow::FullDisk).then(|| Disk::mount(&sandbox));
        if let Some(disk) = &disk {
            sandbox.set_env("SWEEP_DISK", disk.dir.to_str().unwrap());
        }
        Self { setup, github, disk, sandbox }
    }

    /// The effects of a run that is left alone, such as `git push 2`.
    pub fn list_effects(&self) -> Vec<String> {
        self.run_until("the end").exits(0);
        self.assert_delivered();
        assert_eq!(self.finished_steps(), self.steps_needed());
        let files = fs::read_dir(self.sandbox.path("sweep/effects")).unwrap();
        let mut effects: Vec<String> =
            files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        effects.sort();
        effects
    }

    /// Returns whether the loop reached the point, and was struck there.
    pub fn strike_and_resume(&self, point: &str) -> bool {
        let first = self.run_until(point);
        let was_struck = self.sandbox.path("sweep/struck").exists();
        if let Some(disk) = &self.disk {
            disk.free();
        }
        // The last writes can fit on a full disk.
        if first.code != Some(0) {
            let (code, status) = match self.setup.blow {
                Blow::Kill => (None, &["in_progress"][..]),
                Blow::FullDisk => (Some(1), &["in_progress", "blocked"][..]),
            };
            assert!(was_struck && first.code == code, "{}", first.text());
            CHECKOUT.assert_intact(&self.sandbox, self.setup.stories);
            if self.sandbox.repo.join(STATE).exists() {
                assert!(status.contains(&self.sandbox.state()["status"].as_str().unwrap()));
            }
            self.sandbox.run_epic().exits(0);
        }
        self.assert_delivered();
        was_struck
    }

    fn run_until(&self, point: &str) -> Outcome {
        let (sandbox, bin) = (&self.sandbox, self.sandbox.path("bin"));
        sandbox.write_script(
            sandbox.path("sweep/git"),
            &format!("{EFFECT}{}", include_str!("git.sh")),
        );
        if let Some(github) = &self.github {
            self.watch_writes(github, point);
        }
        let mut command = sandbox.command(&["epic-4", "--yes"]);
        command.env("PATH", std::env::join_paths([&sandbox.path("sweep"), &bin]).unwrap());
        command.env("SWEEP_GIT", bin.join("git")).env("SWEEP_TARGET", point);
        let running = testkit::Running::start(command);
        fs::write(sandbox.path("sweep/pid"), format!("{}\n", running.pid())).unwrap();
        let outcome = running.wait();
        if let Some(github) = &self.github {
            github.hook(|_, _| Then::Proceed);
        }
        outcome
    }

    fn watch_writes(&self, github: &GitHub, point: &str) {
        let (sweep, point, mut writes) = (self.sandbox.path("sweep"), point.to_owned(), Vec::new());
        let mut strike = self.sandbox.program("sh", &sweep);
        strike.args(["-c", &format!("{EFFECT}strike")]);
        let then = if self.setup.blow == Blow::Kill { Then::HangUp } else { Then::Proceed };
        github.hook(move |moment, request| {
            if !request.writes() {
                return Then::Proceed;
            }
            writes.extend((moment == Moment::Before).then_some(request.route));
            let count = writes.iter().filter(|&&route| route == request.route).count();
            let effect = format!("forge {:?} {count}", request.route);
            fs::write(sweep.join("effects").join(&effect), "").unwrap();
            let when = if moment == Moment::Before { "before" } else { "after" };
            if format!("{when} {effect}") != point {
                return Then::Proceed;
            }
            strike.status().unwrap();
            then
        });
    }

    fn assert_delivered(&self) {
        let (sandbox, stories) = (&self.sandbox, self.setup.stories);
        let numbers = Vec::from_iter(1..=stories);
        assert_eq!(sandbox.state()["status"], "done");
        self.assert_one_pull_each();

        // One commit for each story, in order, holding that story's code and no other.
        let log =
            sandbox.git(&["log", "--reverse", "--format=", "--name-only", "main", "--", "code-*"]);
        let files: Vec<String> = numbers.iter().map(|n| format!("code-4-{n}.txt")).collect();
        assert_eq!(log.lines().collect::<Vec<_>>(), files);
        assert_eq!(sandbox.git(&["rev-list", "--count", "main"]), (2 + stories).to_string());
        assert_eq!(rows_done(&sandbox.git(&["show", &format!("main:{BOARD}")])), numbers);
        let code = sandbox.read("code-4-1.txt");
        assert!(["dev", "review-fix", "ci-fix"].iter().all(|role| code.contains(role)), "{code}");

        // An agent can be killed between its result and its note of it, so a step may be missing.
        let mut allowed = self.steps_needed();
        for step in self.finished_steps() {
            let place = allowed.iter().position(|needed| *needed == step);
            allowed.remove(place.unwrap_or_else(|| panic!("`{step}` was repeated")));
        }

        CHECKOUT.assert_intact(sandbox, stories);
        CHECKOUT.assert_no_litter(sandbox);
        CHECKOUT.assert_advanced(sandbox, stories);
        assert_eq!(sandbox.git(&["branch", "--list", "story/*"]), "", "a branch was left behind");
        assert_no_git_lock(&sandbox.repo.join(".git"));
    }

    fn assert_one_pull_each(&self) {
        let Some(github) = &self.github else {
            let pulls = fs::read_dir(self.sandbox.repo.join(".git/bmad-dev-loop/pulls")).unwrap();
            return assert_eq!(pulls.count(), self.setup.stories, "pull requests");
        };
        let branches: Vec<String> =
            (1..=self.setup.stories).map(|n| format!("story/4-{n}-story-{n}")).collect();
        assert_eq!(
            github.pulls().into_iter().map(|pull| pull.branch).collect::<Vec<_>>(),
            branches
        );
        let green = |merge: testkit::github::MergeRecord| (merge.branch, merge.green);
        let merges: Vec<_> = github.merges().into_iter().map(green).collect();
        assert_eq!(merges, branches.into_iter().map(|branch| (branch, true)).collect::<Vec<_>>());
        let main = ["rev-parse", "main"];
        assert_eq!(self.sandbox.git(&main), self.sandbox.remote_git(&main));
    }

    fn steps_needed(&self) -> Vec<String> {
        let usual =
            (1..=self.setup.stories).flat_map(|n| [format!("dev 4-{n}"), format!("review 4-{n}")]);
        sorted(usual.chain(REWORK.map(str::to_owned)))
    }

    fn finished_steps(&self) -> Vec<String> {
        let log = fs::read_to_string(self.sandbox.path("sweep/finished")).unwrap();
        sorted(log.lines().map(str::to_owned))
    }
}

fn sorted(steps: impl Iterator<Item = String>) -> Vec<String> {
    let mut steps: Vec<String> = steps.collect();
    steps.sort();
    steps
}

/// The loop's own locks are held by the kernel, so their files may stay.
fn assert_no_git_lock(dir: &Path) {
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(path.extension().is_none_or(|end| end != "lock"), "{} is left", path.display());
        if path.is_dir() && !path.ends_with(".git/bmad-dev-loop") {
            assert_no_git_lock(&path);
        }
    }
}
