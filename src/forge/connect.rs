//! From a located repository to a forge that can be called.

use std::rc::Rc;

use serde_json::Value;

use super::gitea::Gitea;
use super::github::Github;
use super::http::{Api, Call, Reply, Transport};
use super::locate::{Software, unsupported};
use super::token::Token;
use super::{Forge, ForgeError, Hosted, Result, gitea, github};
use crate::process::Environment;

/// A forge, and the token that it uses, which the caller keeps out of logs and commits.
pub struct Connection {
    pub forge: Rc<dyn Forge>,
    pub token: String,
}

/// Finds the token for a repository's host. A host that could be anything is first asked what it
/// is, without a token, so that one forge's token never goes to another.
pub async fn connect(hosted: &Hosted, env: &Environment) -> Result<Connection> {
    let software = match hosted.software {
        Some(software) => software,
        None => identify(hosted).await?,
    };
    let token = Token::find(software, hosted.host(), env).await?;
    let value = token.value();

    let name = Hosted { software: Some(software), ..hosted.clone() }.to_string();
    let root = hosted.api(software);
    let repository = Call::get("repos").segment(&hosted.owner).segment(&hosted.name).url(&root);
    let forge: Rc<dyn Forge> = match software {
        Software::Github => {
            let api = Api::new(repository, github::PAGING, token, hosted.host() == "github.com");
            Rc::new(Github::new(name, api, &root, hosted))
        }
        Software::Gitea => {
            Rc::new(Gitea::new(name, Api::new(repository, gitea::PAGING, token, false), root))
        }
    };
    Ok(Connection { forge, token: value })
}

async fn identify(hosted: &Hosted) -> Result<Software> {
    let transport = Transport::default();
    let ask = async |software, path: &str| {
        transport.probe(&Call::get(path).url(&hosted.api(software))).await
    };

    let version = ask(Software::Gitea, "version").await?;
    if is_gitea(&version) {
        return Ok(Software::Gitea);
    }
    let meta = ask(Software::Github, "meta").await?;
    if is_github(&meta) {
        return Ok(Software::Github);
    }
    let host = hosted.host();
    if [&version, &meta].iter().any(|reply| reply.header("x-gitlab-meta").is_some()) {
        return Err(unsupported(&host, "GitLab"));
    }
    if let Some(outage) = [&version, &meta].into_iter().find(|reply| reply.is_outage()) {
        return Err(ForgeError::transient(outage.summary()));
    }
    Err(ForgeError::refused(
        format!("{host} is not a supported forge: it answers as neither GitHub nor Gitea"),
        "if it is one of them, set `forge.kind`, and `forge.api_url` if need be; \
         otherwise `forge.kind = \"local\"` merges locally",
    ))
}

fn is_gitea(version: &Reply) -> bool {
    version.json::<Value>().is_ok_and(|body| body["version"].is_string())
        || version.message().starts_with("Only signed in user")
}

/// An Enterprise Server in private mode refuses, but still signs its answer.
fn is_github(meta: &Reply) -> bool {
    ["x-github-request-id", "x-github-enterprise-version"].iter().any(|h| meta.header(h).is_some())
        || meta
            .json::<Value>()
            .is_ok_and(|body| body["verifiable_password_authentication"].is_boolean())
}
