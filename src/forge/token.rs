//! Finds a host's token where that forge's own CLI would.

use std::cell::RefCell;
use std::process::Stdio;
use std::time::Duration;

use super::locate::{Software, is_github_cloud};
use super::{ForgeError, Result};
use crate::process::Environment;

/// A locked keyring can keep `gh` waiting for good.
const GH_DEADLINE: Duration = Duration::from_secs(20);

/// One host's token. It has no `Debug`, so that it cannot be printed by accident.
pub struct Token {
    value: RefCell<String>,
    host: String,
    origin: Origin,
}

enum Origin {
    Variable(&'static str),
    Gh(Environment),
}

impl Token {
    pub async fn find(software: Software, host: String, env: &Environment) -> Result<Self> {
        let variables = variables(software, &host);
        let owner = other_owner(software, &host, env);
        let set = |name: &&'static str| {
            let value = env.get(name).map(str::trim).filter(|value| !value.is_empty())?;
            Some((value.to_owned(), Origin::Variable(name)))
        };
        let mut found = variables.iter().filter(|_| owner.is_none()).find_map(set);
        if found.is_none() && software == Software::Github {
            let env = env.without_forge_tokens();
            found = ask_gh(&host, &env).await.map(|value| (value, Origin::Gh(env)));
        }

        let variable = variables.first().copied().unwrap_or_default();
        let Some((value, origin)) = found else {
            let cause = match owner {
                Some(owner) => format!("there is no token for {host}: {owner} names another host"),
                None => format!("there is no token for {host}"),
            };
            let hint = match software {
                Software::Github => {
                    format!("run `gh auth login --hostname {host}`, or set {variable}")
                }
                Software::Gitea => format!(
                    "set {variable} to a token with write access to repositories and issues"
                ),
            };
            return Err(ForgeError::refused(cause, hint));
        };
        let sendable = value.bytes().all(|byte| byte.is_ascii_graphic());
        let token = Self { value: value.into(), host, origin };
        if sendable { Ok(token) } else { Err(token.rejected("it holds spaces or odd characters")) }
    }

    pub fn value(&self) -> String {
        self.value.borrow().clone()
    }

    /// Asks `gh` again, as its login may have been refreshed. Whether that gave another token.
    pub async fn renew(&self) -> bool {
        let Origin::Gh(env) = &self.origin else { return false };
        ask_gh(&self.host, env).await.is_some_and(|new| self.value.replace(new.clone()) != new)
    }

    pub fn rejected(&self, why: &str) -> ForgeError {
        let host = &self.host;
        let (source, hint) = match self.origin {
            Origin::Variable(name) => (name, format!("set {name} to a valid token for {host}")),
            Origin::Gh(_) => ("gh", format!("run `gh auth login --hostname {host}`")),
        };
        ForgeError::refused(format!("the token from {source} is no good for {host}: {why}"), hint)
    }
}

/// The variables that can hold this host's token, the strongest first.
fn variables(software: Software, host: &str) -> &'static [&'static str] {
    match software {
        Software::Github if is_github_cloud(host) => &["GH_TOKEN", "GITHUB_TOKEN"],
        Software::Github => &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        Software::Gitea => &["GITEA_TOKEN"],
    }
}

/// The variable which says that the environment's token belongs to another server, if one does.
fn other_owner(software: Software, host: &str, env: &Environment) -> Option<&'static str> {
    let variable = match software {
        Software::Github => "GH_HOST",
        Software::Gitea => "GITEA_INSTANCE_URL",
    };
    let named = env.get(variable)?.to_lowercase();
    let named = named.rsplit("://").next()?.split('/').next().filter(|name| !name.is_empty())?;
    let same_variables = variables(software, named) == variables(software, host);
    let elsewhere = host != "github.com" && without_port(named) != without_port(host);
    (same_variables && elsewhere).then_some(variable)
}

fn without_port(host: &str) -> &str {
    let is_port = |text: &str| text.parse::<u16>().is_ok();
    host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name)
}

/// `gh auth login` takes no port, so a login for the bare name serves too.
async fn ask_gh(host: &str, env: &Environment) -> Option<String> {
    let program = env.which("gh")?;
    let mut names = vec![host, without_port(host)];
    names.dedup();
    for name in names {
        let mut gh = tokio::process::Command::new(&program);
        gh.args(["auth", "token", "--hostname", name]).stdin(Stdio::null()).kill_on_drop(true);
        gh.env_clear()
            .envs(env.iter())
            .env("GH_TELEMETRY", "false")
            .env("GH_NO_UPDATE_NOTIFIER", "1");
        let output = tokio::time::timeout(GH_DEADLINE, gh.output()).await.ok()?.ok()?;
        let token = String::from_utf8(output.stdout).ok()?.trim().to_owned();
        if output.status.success() && !token.is_empty() {
            return Some(token);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::Software::{Gitea, Github};
    use super::*;

    async fn found(software: Software, host: &str, more: &[(&str, &str)]) -> String {
        let all =
            [("GH_TOKEN", "cloud"), ("GH_ENTERPRISE_TOKEN", "server"), ("GITEA_TOKEN", "tea")];
        let env = all.iter().chain(more).copied().collect();
        match Token::find(software, host.into(), &env).await {
            Ok(token) => token.value(),
            Err(error) => error.to_string(),
        }
    }

    #[tokio::test]
    async fn each_host_gets_its_own_token_and_no_other() {
        assert_eq!(found(Github, "github.com", &[]).await, "cloud");
        assert_eq!(found(Github, "acme.ghe.com", &[]).await, "cloud");
        assert_eq!(found(Github, "github.com.test", &[]).await, "server");
        assert_eq!(found(Gitea, "h", &[]).await, "tea");
        let no_server = [("GH_ENTERPRISE_TOKEN", ""), ("GITHUB_TOKEN", "cloud")];
        assert_eq!(found(Github, "h", &no_server).await, "there is no token for h");
    }

    #[tokio::test]
    async fn a_token_that_is_tied_to_a_host_stays_with_it() {
        let tied = [("GH_HOST", "h"), ("GITEA_INSTANCE_URL", "https://h:3000/")];
        assert_eq!(found(Github, "h:8443", &tied).await, "server");
        assert_eq!(found(Github, "github.com", &tied).await, "cloud");
        assert_eq!(found(Gitea, "h:3000", &tied).await, "tea");
        assert_eq!(
            found(Github, "x", &tied).await,
            "there is no token for x: GH_HOST names another host"
        );
        assert!(found(Gitea, "x", &tied).await.starts_with("there is no token"));
    }

    #[tokio::test]
    async fn a_malformed_token_is_refused_without_being_shown() {
        let refusal = found(Gitea, "h", &[("GITEA_TOKEN", "s3cret\nmore")]).await;
        assert!(refusal.contains("GITEA_TOKEN") && !refusal.contains("s3cret"), "{refusal}");
    }
}
