//! Works out from the settings and the remote's URL which forge a project is on.

use std::fmt;
use std::process::{Command, Stdio};

use gix_url::Scheme;
use reqwest::Url;

use super::{ForgeError, Result};
use crate::process::Environment;
use crate::settings::{ForgeKind, ForgeSettings};

/// Where a project's pull requests live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Local,
    Hosted(Hosted),
}

/// A repository on a server. It holds no credentials.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hosted {
    /// `None` until the server has been asked what it is.
    pub(super) software: Option<Software>,
    pub(super) address: Address,
    pub(super) owner: String,
    pub(super) name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Address {
    /// The root of the web site, from the remote.
    Site(Url),
    /// The root of the API, from the settings.
    Api(Url),
}

/// The forges that we can drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Software {
    Github,
    Gitea,
}

impl fmt::Display for Software {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Github => "GitHub",
            Self::Gitea => "Gitea",
        })
    }
}

impl Hosted {
    fn url(&self) -> &Url {
        let (Address::Site(url) | Address::Api(url)) = &self.address;
        url
    }

    /// The host as people and `gh` name it, with its port if that is unusual.
    pub(super) fn host(&self) -> String {
        let host = self.url().authority();
        host.strip_prefix("api.").filter(|site| is_github_cloud(site)).unwrap_or(host).to_owned()
    }

    /// The root of the API, if the server runs `software`.
    pub(super) fn api(&self, software: Software) -> Url {
        let Address::Site(site) = &self.address else { return self.url().clone() };
        let api = match software {
            Software::Github if is_github_cloud(site.authority()) => {
                Url::parse(&format!("https://api.{}", site.authority()))
            }
            Software::Github => site.join("api/v3"),
            Software::Gitea => site.join("api/v1"),
        };
        api.unwrap_or_else(|_| site.clone())
    }
}

impl fmt::Display for Hosted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(software) = self.software {
            write!(f, "{software} ")?;
        }
        write!(f, "{}/{}", self.owner, self.name)?;
        match self.host().as_str() {
            "github.com" => Ok(()),
            host => write!(f, " on {host}"),
        }
    }
}

/// Whether GitHub itself runs this host: github.com, or an enterprise's part of ghe.com.
pub(super) fn is_github_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

/// Finds the forge without using the network. No error quotes the remote, which may hold a token.
pub fn locate(
    settings: &ForgeSettings,
    remote_url: Option<&str>,
    env: &Environment,
) -> Result<Location> {
    locate_with(settings, remote_url, |alias| ssh_host_name(alias, env))
}

fn locate_with(
    settings: &ForgeSettings,
    remote_url: Option<&str>,
    resolve_alias: impl Fn(&str) -> Option<String>,
) -> Result<Location> {
    let remote_name = &settings.remote;
    let chosen = match settings.kind {
        ForgeKind::Local => return Ok(Location::Local),
        ForgeKind::Auto => None,
        ForgeKind::Github => Some(Software::Github),
        ForgeKind::Gitea => Some(Software::Gitea),
    };
    let Some(remote_url) = remote_url else {
        if chosen.is_none() && settings.api_url.is_none() {
            return Ok(Location::Local);
        }
        return Err(ForgeError::refused(
            format!("there is no remote named {remote_name} to push to"),
            format!("run `git remote add {remote_name} URL`, or set `forge.remote`"),
        ));
    };

    let remote = Remote::parse(remote_url, resolve_alias);
    let lacking = |what: &str| {
        ForgeError::refused(
            format!("the URL of the remote {remote_name} does not name {what}"),
            "set `forge.api_url` and `forge.repository`, or `forge.kind = \"local\"`",
        )
    };
    let address = match (&settings.api_url, &remote) {
        (Some(api_url), _) => Address::Api(api_root(api_url)?),
        (None, Some(remote)) => Address::Site(remote.site.clone()),
        (None, None) => return Err(lacking("a forge")),
    };
    let software = if chosen.is_some() { chosen } else { recognise(&address)? };
    let repository = settings.repository.clone().or_else(|| remote?.repository);
    let (owner, name) = repository
        .as_deref()
        .and_then(|repository| repository.split_once('/'))
        .ok_or_else(|| lacking("a repository as owner/name"))?;
    Ok(Location::Hosted(Hosted { software, address, owner: owner.into(), name: name.into() }))
}

fn api_root(setting: &str) -> Result<Url> {
    let url = Url::parse(setting).map_err(|error| {
        let hint = "give the root of the API, such as https://git.example.com/api/v1";
        ForgeError::refused(format!("`forge.api_url` is not a URL: {error}"), hint)
    })?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        let hint = "take them out; the token comes from the environment";
        return Err(ForgeError::refused("`forge.api_url` holds credentials or a query", hint));
    }
    Ok(url)
}

/// What an address alone says about the server.
fn recognise(address: &Address) -> Result<Option<Software>> {
    let (Address::Site(url) | Address::Api(url)) = address;
    let (host, path) = (url.host_str().unwrap_or_default(), url.path().trim_end_matches('/'));
    let under = |domain: &str| host.strip_suffix(domain).is_some_and(|sub| sub.ends_with('.'));
    match host {
        "gitlab.com" => Err(unsupported(host, "GitLab")),
        "bitbucket.org" => Err(unsupported(host, "Bitbucket")),
        "git.sr.ht" => Err(unsupported(host, "SourceHut")),
        _ if host == "dev.azure.com" || under("dev.azure.com") || under("visualstudio.com") => {
            Err(unsupported(host, "Azure DevOps"))
        }
        _ if path.ends_with("/api/v4") => Err(unsupported(host, "GitLab")),
        "gitea.com" | "codeberg.org" => Ok(Some(Software::Gitea)),
        _ if path.ends_with("/api/v1") => Ok(Some(Software::Gitea)),
        _ if path.ends_with("/api/v3") => Ok(Some(Software::Github)),
        _ if host == "api.github.com" || is_github_cloud(host) => Ok(Some(Software::Github)),
        _ => Ok(None),
    }
}

pub(super) fn unsupported(host: &str, software: &str) -> ForgeError {
    ForgeError::refused(
        format!("{host} is {software}, which is not supported"),
        "use GitHub, Gitea or Forgejo, or set `forge.kind = \"local\"` to merge locally",
    )
}

/// What a remote's URL says, less its credentials.
struct Remote {
    site: Url,
    repository: Option<String>,
}

impl Remote {
    /// `None` for a path, a remote helper or nonsense.
    fn parse(text: &str, resolve_alias: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let url = gix_url::parse(text.trim()).ok()?;
        let path = url.path_query_fragment().path.to_string();
        // An unescaped slash in a password leaves part of it in the host and part in the path.
        if path.contains('@') {
            return None;
        }
        let segments: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
        let (prefix, repository) = match segments.as_slice() {
            [prefix @ .., owner, name] => {
                let repository = format!("{owner}/{}", name.strip_suffix(".git").unwrap_or(name));
                (prefix, Some(repository).filter(|text| !text.contains(char::is_control)))
            }
            _ => (&[][..], None),
        };

        let host = url.host_argument_safe()?.to_lowercase();
        let site = match url.scheme {
            Scheme::Http | Scheme::Https => {
                let port = url.port.map(|port| format!(":{port}")).unwrap_or_default();
                let prefix: String = prefix.iter().map(|part| format!("{part}/")).collect();
                format!("{}://{}{port}/{prefix}", url.scheme.as_str(), site_host(&host))
            }
            // SSH's port and path say nothing about the web site's.
            Scheme::Ssh | Scheme::Git => {
                let is_alias = url.scheme == Scheme::Ssh && !is_github_cloud(&host);
                let real = if is_alias { resolve_alias(as_written(&host, text)) } else { None };
                format!("https://{}/", site_host(real.as_ref().unwrap_or(&host)))
            }
            _ => return None,
        };
        Some(Self { site: Url::parse(&site).ok()?, repository })
    }
}

/// SSH matches an alias in the case that it is written in, which parsing the URL loses.
fn as_written<'a>(host: &'a str, url: &'a str) -> &'a str {
    let rest = url.split_once('@').or(url.split_once("://")).map_or(url.trim(), |(_, rest)| rest);
    rest.get(..host.len()).filter(|written| written.eq_ignore_ascii_case(host)).unwrap_or(host)
}

fn site_host(host: &str) -> String {
    match host.trim_matches(['[', ']']) {
        "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
        ipv6 if ipv6.contains(':') => format!("[{ipv6}]"),
        host => host.to_owned(),
    }
}

/// The host that the user's SSH configuration means by `alias`. `ssh -G` connects to nothing.
fn ssh_host_name(alias: &str, env: &Environment) -> Option<String> {
    let mut ssh = Command::new(env.which("ssh")?);
    ssh.args(["-G", alias]).env_clear().envs(env.without_forge_tokens().iter());
    let output = ssh.stdin(Stdio::null()).output().ok()?;
    let configuration = String::from_utf8(output.stdout).ok()?;
    configuration.lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_lowercase)
}

#[cfg(test)]
mod tests;
