//! Checks on the repository, the remote and the forge.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use super::{Checklist, Problem};
use crate::engine::World;
use crate::engine::backoff::Backoff;
use crate::engine::run::{BRIEF_TRIES, Site, retry};
use crate::engine::upstream::Upstream;
use crate::forge::local::Local;
use crate::forge::{self, Forge, ForgeError, Location};
use crate::git::{GitError, OLDEST_VERSION, Push, Repo};
use crate::settings::{ForgeKind, Workflow};
use crate::state::Home;

impl Checklist<'_> {
    pub(super) async fn site(
        &self,
        repo: Result<Repo, GitError>,
        base: Option<String>,
    ) -> Option<Site> {
        let repo = self.note("repository", repository(repo).await)?;
        let home = Home::new(repo.common_dir(), repo.prefix());
        let can_commit = self.check("commits", can_commit(&repo).await);
        let (forge, remote) = self.note("forge", self.forge(&repo, &home).await)?;
        let (upstream, tip) = self.note("base", self.base(&repo, remote, base).await)?;
        let (rules, can_push, is_pushed) = tokio::join!(
            self.rules(&*forge, &upstream),
            self.can_push(&repo, &upstream, &tip),
            self.is_pushed(&repo, &upstream, &tip)
        );
        let rules = self.note("merging", rules);
        if upstream.remote().is_some() {
            self.check("pushing", can_push).and(self.check("local base", is_pushed))?;
        }
        can_commit.and(Some(Site { repo, home, upstream, forge, rules: rules? }))
    }

    async fn forge(
        &self,
        repo: &Repo,
        home: &Home,
    ) -> Result<((Rc<dyn Forge>, Option<String>), String), Problem> {
        let World { settings, env, parts, project, .. } = self.world;
        let (forge, remote): (Rc<dyn Forge>, _) = match locate(self.world, repo).await? {
            Location::Local => {
                let board = repo.locate(&project.sprint_file);
                (Rc::new(Local::new(repo.clone(), home.dir().join("pulls"), board)), None)
            }
            Location::Hosted(hosted) => {
                let connection = self.briefly(async || parts.forge(&hosted, env).await).await?;
                self.herald.secrets.add(&connection.token);
                (connection.forge, Some(settings.forge.remote.clone()))
            }
        };
        let name = forge.name();
        Ok(((forge, remote), name))
    }

    async fn base(
        &self,
        repo: &Repo,
        remote: Option<String>,
        chosen: Option<String>,
    ) -> Result<((Upstream, String), String), Problem> {
        let unreachable = |error: &dyn ToString| {
            Problem::new(
                error.to_string(),
                "check that `git fetch` works here with no prompt, and that the base exists (see --base)",
            )
        };
        let base = match (chosen, &remote) {
            (Some(base), _) => Some(base),
            (None, Some(remote)) => {
                repo.remote_base(remote).await.map_err(|error| unreachable(&error))?
            }
            (None, None) => repo.local_base().await?,
        };
        let base = base.ok_or_else(|| {
            Problem::new(
                "there is no branch `main`",
                "commit to one and publish it, or name the base with --base",
            )
        })?;
        if !repo.is_branch_name(&base).await? {
            return Err(Problem::new(
                format!("`{base}` is not a branch's name"),
                "give --base a branch",
            ));
        }
        let upstream = Upstream::new(repo.clone(), remote, base.clone());
        let tip = upstream.fetch(None).await.map_err(|error| match error {
            ForgeError::Transient { .. } => unreachable(&error),
            refusal => refusal.into(),
        })?;
        let found = format!("{base} at {tip:.10}");
        Ok(((upstream, tip), found))
    }

    async fn rules(
        &self,
        forge: &dyn Forge,
        upstream: &Upstream,
    ) -> Result<(forge::Repository, String), Problem> {
        let workflow = &self.world.settings.workflow;
        if upstream.remote().is_none() {
            local_ci(self.world)?;
        }
        let rules = self
            .briefly(async || forge.inspect(&upstream.base, workflow.merge_strategy).await)
            .await?;
        let caveat =
            if lacks_ci(workflow, &rules) { format!(", but {NO_CI}") } else { String::new() };
        Ok((rules, format!("{} is allowed{caveat}", workflow.merge_strategy)))
    }

    async fn can_push(
        &self,
        repo: &Repo,
        upstream: &Upstream,
        tip: &str,
    ) -> Result<String, Problem> {
        let Some(remote) = upstream.remote() else { return Ok(String::new()) };
        let branch = format!("{}preflight", self.world.settings.workflow.branch_prefix);
        let cause = match repo.try_push(remote, &branch, tip).await {
            Ok(Push::Done | Push::Stale) => return Ok(format!("{remote} accepts pushes")),
            Ok(Push::Refused(output)) => output,
            Err(error) => error.to_string(),
        };
        let hint =
            "make `git push` work with no prompt, as `gh auth setup-git` or an SSH agent does";
        Err(Problem::new(format!("cannot push to {remote}: {}", cause.trim()), hint))
    }

    /// Stories are cut from the remote's base, so they would be built without unpushed code.
    async fn is_pushed(
        &self,
        repo: &Repo,
        upstream: &Upstream,
        tip: &str,
    ) -> Result<String, Problem> {
        let (base, project) = (&upstream.base, &self.world.project);
        let Some((local, _)) = repo.branch(base).await?.filter(|(local, _)| local != tip) else {
            return Ok("nothing unpushed".to_owned());
        };
        let changed = repo.changed_paths(&repo.merge_base(&local, tip).await?, &local).await?;
        let carried = project.carried_folders();
        let is_carried = |path: &Path| {
            project.is_planning_file(path) || carried.iter().any(|folder| path.starts_with(folder))
        };
        let Some(code) =
            changed.iter().find(|path| !path.strip_prefix(repo.prefix()).is_ok_and(is_carried))
        else {
            return Ok("no unpushed code".to_owned());
        };
        let cause = format!(
            "your {base} has unpushed commits that change code, such as {}",
            code.display()
        );
        Err(Problem::new(
            cause,
            format!(
                "push them with `git push {} {base}`, or move them to another branch",
                upstream.remote().unwrap_or_default()
            ),
        ))
    }

    async fn briefly<T>(
        &self,
        call: impl AsyncFnMut() -> Result<T, ForgeError>,
    ) -> Result<T, Problem> {
        let backoff =
            Backoff::for_forge(self.world.settings.workflow.ci_poll_interval, BRIEF_TRIES);
        let announce = |cause: &str, pause: Duration| {
            self.herald.warn(None, format!("{cause}; trying again in {} s", pause.as_secs()));
        };
        Ok(retry(backoff, announce, call).await?)
    }
}

/// Works out the forge from the settings and the remote, without the network.
pub async fn locate(world: &World, repo: &Repo) -> Result<Location, Problem> {
    let settings = &world.settings.forge;
    let url = repo.remote_url(&settings.remote).await?;
    if url.is_none() && settings.kind != ForgeKind::Local {
        // Merging locally would be a surprise in a project that does have a remote.
        if let Some(other) = repo.remotes().await?.first() {
            let hint = format!("set `remote = \"{other}\"` or `kind = \"local\"` under [forge]");
            return Err(Problem::new(format!("there is no remote `{}`", settings.remote), hint));
        }
    }
    Ok(forge::locate(settings, url.as_deref(), &world.env)?)
}

pub const NO_CI: &str =
    "the forge shows no sign of CI, and nothing merges unchecked; add CI or set `ci_command`";

/// No reason to refuse a run, since a story may bring the CI.
pub fn lacks_ci(workflow: &Workflow, rules: &forge::Repository) -> bool {
    !rules.has_ci && !workflow.has_ci_command() && workflow.required_checks.is_empty()
}

/// With no forge to run checks, `ci_command` is all the CI that there is.
pub fn local_ci(world: &World) -> Result<(), Problem> {
    if world.settings.workflow.has_ci_command() {
        return Ok(());
    }
    let hint =
        "set `ci_command` to the command that tests the project, as `bmad-dev-loop init` proposes";
    Err(Problem::new("the local forge has no CI, and nothing merges unchecked", hint))
}

async fn repository(found: Result<Repo, GitError>) -> Result<(Repo, String), Problem> {
    let repo = found.map_err(|error| match error {
        GitError::Io(_) => Problem::new(error, "install git"),
        GitError::Failed { output, .. } => Problem::new(
            format!("no usable git repository: {output}"),
            "make one with `git init` and a first commit",
        ),
    })?;
    let ((major, minor), (least_major, least_minor)) = (repo.version().await?, OLDEST_VERSION);
    if (major, minor) < OLDEST_VERSION {
        return Err(Problem::new(
            format!("git {major}.{minor} is too old"),
            format!("install git {least_major}.{least_minor} or newer"),
        ));
    }
    let found = format!("{} (git {major}.{minor})", repo.top().display());
    Ok((repo, found))
}

/// Makes a commit that nothing refers to, signed if the user signs.
async fn can_commit(repo: &Repo) -> Result<String, Problem> {
    let tree = repo.tree_with(None, &[]).await?;
    if repo.private_commit(&tree, None, "preflight").await.is_err() {
        let hint = "set `git config --global user.name` and `git config --global user.email`";
        return Err(Problem::new("git cannot commit, as it does not know who you are", hint));
    }
    let signed = repo.commit_tree(&tree, &[], "preflight").await;
    let hint = "unlock your signing key in its agent, or set `git config commit.gpgSign false`";
    signed.map_err(|error| Problem::new(format!("git cannot sign commits: {error}"), hint))?;
    Ok("git can commit".to_owned())
}
