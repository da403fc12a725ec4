//! From an `[agent]` table to an agent.

use std::path::Path;
use std::rc::Rc;

use super::adapter::Profile;
use super::adapters::{CLIS, COMMAND};
use super::runner::Runner;
use super::{Agent, Unavailable};
use crate::process::{Environment, Supervisor};
use crate::secrets::Secrets;
use crate::settings::{AgentKind, AgentSettings};

/// Copilot's login is a GitHub token, which no other agent has any use for.
const COPILOT_TOKEN: &str = "COPILOT_GITHUB_TOKEN";

/// Resolves `auto`, preferring the agents that BMAD is `installed_for`. Starts nothing.
pub fn connect(
    settings: &AgentSettings,
    installed_for: &[AgentKind],
    env: &Environment,
    supervisor: &Supervisor,
    secrets: &Secrets,
) -> Result<Rc<dyn Agent>, Unavailable> {
    let profile = choose(settings, installed_for, |program| env.which(program).is_some())?;
    let mut env = env.without_forge_tokens().without_repository();
    if profile.kind != AgentKind::Copilot {
        env = env.without(COPILOT_TOKEN);
    }
    Ok(Rc::new(Runner {
        profile,
        program: settings.command.first().cloned().unwrap_or_else(|| profile.kind.to_string()),
        settings: settings.clone(),
        env,
        supervisor: supervisor.clone(),
        secrets: secrets.clone(),
    }))
}

fn choose(
    settings: &AgentSettings,
    installed_for: &[AgentKind],
    is_on_path: impl Fn(&str) -> bool,
) -> Result<&'static Profile, Unavailable> {
    let cli = |name: &str| CLIS.into_iter().find(|cli| cli.kind.as_str() == name);
    match (settings.kind, settings.command.first()) {
        (AgentKind::Command, None) => Err(Unavailable {
            cause: "the agent's kind is `command`, but no command is set".into(),
            hint: COMMAND.install.into(),
        }),
        (AgentKind::Auto, None) => CLIS
            .into_iter()
            .filter(|cli| is_on_path(cli.kind.as_str()))
            .min_by_key(|cli| !installed_for.contains(&cli.kind))
            .ok_or_else(|| Unavailable {
                cause: format!(
                    "none of {} is on PATH",
                    CLIS.map(|cli| cli.kind.as_str()).join(", ")
                ),
                hint: "install one and log in to it, or set `kind` and `command` under [agent]"
                    .into(),
            }),
        (AgentKind::Auto, Some(program)) => {
            let name = Path::new(program).file_name().unwrap_or_default();
            Ok(cli(&name.to_string_lossy()).unwrap_or(&COMMAND))
        }
        (kind, _) => Ok(cli(kind.as_str()).unwrap_or(&COMMAND)),
    }
}

#[cfg(test)]
mod tests {
    use super::AgentKind::*;
    use super::*;

    fn chosen(kind: AgentKind, command: &[&str], installed_for: &[AgentKind]) -> Option<AgentKind> {
        let command = command.iter().map(|&word| word.to_owned()).collect();
        let settings = AgentSettings { kind, command, ..AgentSettings::default() };
        let on_path = |program: &str| ["codex", "gemini"].contains(&program);
        choose(&settings, installed_for, on_path).ok().map(|profile| profile.kind)
    }

    #[test]
    fn auto_prefers_what_bmad_was_installed_for_if_it_is_there() {
        assert_eq!(chosen(Auto, &[], &[Claude, Gemini]), Some(Gemini));
        assert_eq!(chosen(Auto, &[], &[Claude]), Some(Codex));
        assert!(choose(&AgentSettings::default(), &[Claude], |_| false).is_err());
    }

    #[test]
    fn auto_goes_by_the_command_when_there_is_one() {
        assert_eq!(chosen(Auto, &["/opt/bin/claude"], &[]), Some(Claude));
        assert_eq!(chosen(Auto, &["./my-agent"], &[]), Some(Command));
    }

    #[test]
    fn a_named_kind_is_taken_at_its_word() {
        assert_eq!(chosen(Copilot, &["wrapper"], &[Codex]), Some(Copilot));
        assert_eq!(chosen(Command, &["claude"], &[]), Some(Command));
        assert_eq!(chosen(Command, &[], &[]), None);
    }
}
