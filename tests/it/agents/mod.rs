//! The agent runner, with shell scripts standing in for the programs.

mod captures;
mod runner;

use std::cell::RefCell;
use std::fs;
use std::rc::Rc;

use bmad_dev_loop::agent::{self, Agent, Failure, Progress, Task, Usage};
use bmad_dev_loop::process::Environment;
use bmad_dev_loop::secrets::Secrets;
use bmad_dev_loop::settings::{AgentKind, AgentSettings, Role};
use tempfile::TempDir;

use crate::process::{bare_environment, supervisor};

const TOKEN: &str = "an-invented-token";

/// A script that is run as an agent of some kind, in a folder that is also its step's.
struct StandIn {
    settings: AgentSettings,
    env: Environment,
    dir: TempDir,
    progress: RefCell<Vec<Progress>>,
}

impl StandIn {
    fn new(kind: AgentKind, script: &str) -> Self {
        let (command, dir) =
            (["sh", "-c", script, "sh"].map(String::from).into(), TempDir::new().unwrap());
        Self {
            settings: AgentSettings { kind, command, ..AgentSettings::default() },
            env: bare_environment().with("GH_TOKEN", TOKEN).with("HOME", dir.path()),
            dir,
            progress: RefCell::default(),
        }
    }

    fn agent(&self) -> Rc<dyn Agent> {
        agent::connect(&self.settings, &[], &self.env, &supervisor(), &Secrets::from_env(&self.env))
            .unwrap()
    }

    async fn run(&self, role: Role, prompt: &str) -> Result<(), Failure> {
        let task = Task {
            role,
            story: "4-1",
            story_file: "stories/4-1.md".as_ref(),
            dir: self.dir.path(),
            slot: 2,
            prompt,
            resume: None,
            folder: self.dir.path(),
            cost_left_usd: None,
        };
        self.agent().run(&task, &|progress| self.progress.borrow_mut().push(progress)).await
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.dir.path().join(name)).ok()
    }

    fn spent(&self) -> Usage {
        let latest = self.progress.borrow().iter().rev().find_map(|progress| match progress {
            Progress::Spent(usage) => Some(*usage),
            _ => None,
        });
        latest.unwrap_or_default()
    }
}
