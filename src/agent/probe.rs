//! Asks a CLI whether it is ready for work, without calling a model.

use super::Unavailable;
use super::adapter::Profile;
use crate::process::{Captured, Exit};
use crate::text;

pub struct Probe {
    pub args: Vec<String>,
    /// The exit code that means yes.
    pub ready: i32,
    /// The one that means that it lacks a login.
    pub logged_out: Option<i32>,
    /// A model that must be among the lines printed.
    pub model: Option<String>,
}

impl Probe {
    /// For a CLI that cannot be asked about its login: shows only that it starts.
    pub fn version() -> Self {
        Self { args: vec!["--version".into()], ready: 0, logged_out: None, model: None }
    }

    /// A command that exits with 1 when there is no login.
    pub fn login(args: &[&str]) -> Self {
        let args = args.iter().map(|&arg| arg.to_owned()).collect();
        Self { args, logged_out: Some(1), ..Self::version() }
    }

    pub fn judge(&self, profile: &Profile, reply: &Captured) -> Result<(), Unavailable> {
        let command = format!("`{} {}`", profile.kind, self.args.join(" "));
        let is_listed = |model: &&String| reply.tail.lines().any(|line| line.trim() == *model);
        let (cause, hint) = match reply.exit {
            Exit::Code(code) if code == self.ready => {
                let Some(model) = self.model.as_ref().filter(|model| !is_listed(model)) else {
                    return Ok(());
                };
                let cause = format!("{} does not know the model `{model}`", profile.kind);
                (cause, format!("set `model` to one that {command} lists"))
            }
            Exit::Code(code) if Some(code) == self.logged_out => {
                (format!("{} is not logged in", profile.kind), profile.login.to_owned())
            }
            exit => {
                let output = text::line(text::tail(&reply.tail, 300), 300);
                (format!("{command} {exit}: {output}"), profile.install.to_owned())
            }
        };
        Err(Unavailable { cause, hint })
    }
}
