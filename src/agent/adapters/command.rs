//! Any program: it gets the prompt on its input, and writes the result file itself.

use std::io;

use serde_json::Value;

use crate::agent::adapter::{Adapter, Handover, Profile, Record};
use crate::agent::{Meters, Task};
use crate::process::Job;
use crate::settings::{AgentKind, AgentSettings};

pub static PROFILE: Profile = Profile {
    kind: AgentKind::Command,
    meters: Meters { tokens: false, cost: false },
    handover: Handover::File,
    attaches_mentions: false,
    advice: None,
    install: "set `command` under [agent] to a program and its arguments, such as [\"./agent.sh\"]",
    login: "",
    probe: |_, _| None,
    adapter: || Box::new(Command),
};

struct Command;

impl Adapter for Command {
    fn prepare(&mut self, job: Job, task: &Task<'_>, settings: &AgentSettings) -> io::Result<Job> {
        Ok(job.args(&settings.args).env("DEV_LOOP_RESULT", task.result_file()))
    }

    fn read(&mut self, _: &Value, _: &mut Record) {}
}
