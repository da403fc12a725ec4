//! Runs any kind of agent as a supervised process.

use std::cell::{Cell, RefCell};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use super::adapter::{Adapter, Profile};
use super::session::Session;
use super::{Agent, Failure, Meters, PROMPT_FILE, Progress, Task, Unavailable, answer};
use crate::files::remove_if_present;
use crate::process::{Captured, Environment, Job, Supervisor};
use crate::secrets::Secrets;
use crate::settings::{AgentKind, AgentSettings};

/// How many seconds an agent may take to exit once it has given its result.
const LINGER_SECONDS: u32 = 10;
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Runner {
    pub profile: &'static Profile,
    /// As the user wrote it; `settings.command` has its first arguments.
    pub program: String,
    pub settings: AgentSettings,
    pub env: Environment,
    pub supervisor: Supervisor,
    pub secrets: Secrets,
}

#[async_trait(?Send)]
impl Agent for Runner {
    fn kind(&self) -> AgentKind {
        self.profile.kind
    }

    fn meters(&self) -> Meters {
        self.profile.meters
    }

    async fn check(&self) -> Result<(), Unavailable> {
        let unusable = |cause| Unavailable { cause, hint: self.profile.install.to_owned() };
        if self.env.which(&self.program).is_none() {
            return Err(unusable(format!(
                "`{}` was not found, or is not executable",
                self.program
            )));
        }
        let Some(probe) = (self.profile.probe)(&self.env, &self.settings) else { return Ok(()) };
        let job = self.job(Path::new(".")).args(&probe.args).timeout(PROBE_TIMEOUT);
        let reply =
            self.supervisor.capture(job).await.map_err(|error| unusable(error.to_string()))?;
        probe.judge(
            self.profile,
            &Captured { tail: self.secrets.redact(&reply.tail).into(), ..reply },
        )
    }

    async fn run(&self, task: &Task<'_>, observe: &dyn Fn(Progress)) -> Result<(), Failure> {
        let mut adapter = (self.profile.adapter)();
        let job = self.prepare(adapter.as_mut(), task).map_err(|error| {
            Failure::Other(format!(
                "could not prepare the agent in {}: {error}",
                task.folder.display()
            ))
        })?;
        let session =
            RefCell::new(Session::new(self.profile, adapter, task, &self.secrets, observe));
        let lingered = Cell::new(false);
        let linger = async {
            until_lingering(&session).await;
            lingered.set(true);
        };
        let mut on_line = |stream, line: &str| session.borrow_mut().read(stream, line);
        let exit = self.supervisor.run_until(job, &mut on_line, linger).await.map_err(|error| {
            let _ = remove_if_present(&task.result_file());
            Failure::Other(error.to_string())
        })?;
        session.into_inner().conclude(exit, lingered.get(), &self.settings)
    }
}

impl Runner {
    fn job(&self, dir: &Path) -> Job {
        let program = self.env.which(&self.program).unwrap_or_else(|| self.program.clone().into());
        Job::new(program, dir, self.env.clone()).args(self.settings.command.iter().skip(1))
    }

    fn full_prompt(&self, task: &Task<'_>) -> String {
        let mut prompt = self.secrets.redact(task.prompt).trim_end().to_owned();
        if self.profile.attaches_mentions && prompt.contains('@') {
            prompt = prompt.replace('@', r"\@");
            prompt.push_str("\n\nAbove, a backslash was put before each at sign. Read past it.");
        }
        let instructions = answer::instructions(self.profile.handover, task.role);
        let sections = [Some(prompt.as_str()), self.profile.advice, Some(&instructions)];
        sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }

    fn prepare(&self, adapter: &mut dyn Adapter, task: &Task<'_>) -> io::Result<Job> {
        fs::create_dir_all(task.folder)?;
        remove_if_present(&task.result_file())?;
        let prompt = self.full_prompt(task);
        let mut log =
            OpenOptions::new().create(true).append(true).open(task.folder.join(PROMPT_FILE))?;
        let divider = if log.metadata()?.len() > 0 { "\n---\n\n" } else { "" };
        write!(log, "{divider}{prompt}")?;

        let job = self
            .job(task.dir)
            .stdin(prompt)
            .timeout(self.settings.timeout)
            .idle_timeout(self.settings.idle_timeout)
            .env("DEV_LOOP_ROLE", task.role.as_str())
            .env("DEV_LOOP_STORY", task.story)
            .env("DEV_LOOP_STORY_FILE", task.story_file)
            .env("DEV_LOOP_MODEL", &self.settings.model)
            .env("DEV_LOOP_SLOT", task.slot.to_string());
        adapter.prepare(job, task, &self.settings)
    }
}

/// Completes once the agent has seemed done for a while and still has not exited.
async fn until_lingering(session: &RefCell<Session<'_>>) {
    let second = Duration::from_secs(1);
    let mut seconds_done = 0;
    while seconds_done < LINGER_SECONDS {
        tokio::time::sleep(second).await;
        seconds_done = if session.borrow().seems_done(second) { seconds_done + 1 } else { 0 };
    }
}
