//! What must hold before the first token is spent. `doctor` shows these same checks.

use std::cell::RefCell;
use std::rc::Rc;

use futures_util::future::join_all;
use serde::Serialize;

use super::World;
use super::backoff::Backoff;
use super::crew::{Crew, Missing};
use super::halt::{Condition, Halt};
use super::herald::Herald;
use super::run::{BRIEF_TRIES, Office, Site, retry};
use super::upstream::Upstream;
use crate::agent::Unavailable;
use crate::forge::local::Local;
use crate::forge::{self, Forge, ForgeError, Location};
use crate::git::{GitError, OLDEST_VERSION, Push, Repo};
use crate::project::{DevMethod, Need};
use crate::settings::Role;
use crate::state::Home;

pub(super) const AGENT: &str = "agent";

#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    pub subject: &'static str,
    /// What was found, or what is wrong.
    pub outcome: Result<String, Problem>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub cause: String,
    pub hint: String,
}

impl Problem {
    pub(super) fn new(cause: impl ToString, hint: impl Into<String>) -> Self {
        Self { cause: cause.to_string(), hint: hint.into() }
    }
}

/// Makes every check that does not depend on one that failed.
pub async fn diagnose(world: &World) -> Vec<Diagnosis> {
    let herald = Herald::new(world);
    let crew = Crew::gather(world, &world.supervisor, &herald.secrets());
    let repo = Repo::discover(&world.project.root, &world.env, &world.supervisor).await;
    inspect(world, &herald, &crew, repo, None).await.0
}

pub(super) async fn require<'a>(
    office: &'a Office<'a>,
    repo: Result<Repo, GitError>,
    base: Option<String>,
) -> Result<(Site, &'a Crew), Halt> {
    let (diagnoses, site) = inspect(office.world, &office.herald, &office.crew, repo, base).await;
    let mut problems =
        diagnoses.into_iter().filter_map(|found| Some((found.subject, found.outcome.err()?)));
    let Some((subject, Problem { cause, hint })) = problems.next() else {
        return site
            .zip(office.crew.as_ref().ok())
            .ok_or_else(|| Condition::Preflight("see `bmad-dev-loop doctor`".into()).into());
    };
    let others: Vec<String> =
        problems.map(|(_, problem)| format!("also: {}; {}", problem.cause, problem.hint)).collect();
    let condition =
        if subject == AGENT { Condition::NoSubagents(cause) } else { Condition::Preflight(cause) };
    Err(condition.remedy(hint).evidence(others.join("\n")))
}

async fn inspect(
    world: &World,
    herald: &Herald<'_>,
    crew: &Result<Crew, Missing>,
    repo: Result<Repo, GitError>,
    base: Option<String>,
) -> (Vec<Diagnosis>, Option<Site>) {
    let list = || Checklist { world, herald, found: RefCell::default() };
    let (agents, site) = (list(), list());
    let ((), ready) = tokio::join!(agents.agents(crew), site.site(repo, base));
    ([agents.found.take(), site.found.take()].concat(), ready)
}

struct Checklist<'a> {
    world: &'a World,
    herald: &'a Herald<'a>,
    found: RefCell<Vec<Diagnosis>>,
}

impl Checklist<'_> {
    /// Notes a check's outcome, and hands on what it found.
    fn note<T>(&self, subject: &'static str, outcome: Result<(T, String), Problem>) -> Option<T> {
        let (value, outcome) = match outcome {
            Ok((value, found)) => (Some(value), Ok(found)),
            Err(Problem { cause, hint }) => {
                (None, Err(Problem { cause: self.herald.clean(&cause), hint }))
            }
        };
        self.found.borrow_mut().push(Diagnosis { subject, outcome });
        value
    }

    fn check(&self, subject: &'static str, outcome: Result<String, Problem>) -> Option<()> {
        self.note(subject, outcome.map(|found| ((), found)))
    }

    async fn agents(&self, crew: &Result<Crew, Missing>) {
        let crew = match crew {
            Ok(crew) => crew,
            Err(missing) => {
                self.check(missing.subject, Err(missing.problem.clone()));
                return;
            }
        };
        let check = async |role| {
            let checked = crew.agent(role).check().await.map_err(Problem::from);
            checked.map(|()| format!("{} is ready", crew.agent(role).kind()))
        };
        for outcome in join_all(crew.distinct().map(check)).await {
            self.check(AGENT, outcome);
        }
        self.check("dev method", self.dev_method(crew));
        let workflow = &self.world.settings.workflow;
        if workflow.max_cost_usd.is_some() || workflow.max_tokens.is_some() {
            self.check("budget", self.budget(crew));
        }
    }

    fn dev_method(&self, crew: &Crew) -> Result<String, Problem> {
        if let DevMethod::BuildAuto(skill) = &crew.dev_method {
            let World { project, env, .. } = self.world;
            for need in project.build_auto_needs(skill) {
                let (what, remedy) = match need {
                    Need::Program(program) if env.which(program).is_some() => continue,
                    Need::Program(program) => (program, format!("install {program}")),
                    Need::Missing { what, remedy } => (what, remedy.to_owned()),
                };
                return Err(Problem::new(format!("bmad-build-auto needs {what}"), remedy));
            }
        }
        Ok(crew.dev_method.to_string())
    }

    /// A cap that nothing reports on would never be reached.
    fn budget(&self, crew: &Crew) -> Result<String, Problem> {
        let workflow = &self.world.settings.workflow;
        for agent in Role::ALL.map(|role| crew.agent(role)) {
            let (unreported, setting) = match agent.meters() {
                meters if workflow.max_cost_usd.is_some() && !meters.cost => {
                    ("cost", "max_cost_usd")
                }
                meters if workflow.max_tokens.is_some() && !meters.tokens => {
                    ("tokens", "max_tokens")
                }
                _ => continue,
            };
            let cause = format!(
                "`{setting}` is set, but the {} agent does not report {unreported}",
                agent.kind()
            );
            return Err(Problem::new(
                cause,
                format!("remove `{setting}`, or choose an agent that does"),
            ));
        }
        Ok("every agent reports what the caps need".to_owned())
    }

    async fn site(&self, repo: Result<Repo, GitError>, base: Option<String>) -> Option<Site> {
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
                self.herald.add_secret(&connection.token);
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
        if upstream.remote().is_none() && workflow.ci_command.trim().is_empty() {
            let hint = "set `ci_command` to the command that tests the project; `bmad-dev-loop init` proposes one";
            return Err(Problem::new(
                "the local forge has no CI, and nothing merges unchecked",
                hint,
            ));
        }
        let rules = self
            .briefly(async || forge.inspect(&upstream.base, workflow.merge_strategy).await)
            .await?;
        Ok((rules, format!("{} is allowed", workflow.merge_strategy)))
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
        let is_carried = |path: &std::path::Path| {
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
        let announce = |cause: &str, pause: std::time::Duration| {
            self.herald.warn(None, format!("{cause}; trying again in {} s", pause.as_secs()));
        };
        Ok(retry(backoff, announce, call).await?)
    }
}

/// Works out the forge from the settings and the remote, without the network.
pub(super) async fn locate(world: &World, repo: &Repo) -> Result<Location, Problem> {
    let settings = &world.settings.forge;
    let url = repo.remote_url(&settings.remote).await?;
    if url.is_none() && settings.kind != crate::settings::ForgeKind::Local {
        // Merging locally would be a surprise in a project that does have a remote.
        if let Some(other) = repo.remotes().await?.first() {
            let hint = format!("set `remote = \"{other}\"` or `kind = \"local\"` under [forge]");
            return Err(Problem::new(format!("there is no remote `{}`", settings.remote), hint));
        }
    }
    Ok(forge::locate(settings, url.as_deref(), &world.env)?)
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

impl From<Unavailable> for Problem {
    fn from(Unavailable { cause, hint }: Unavailable) -> Self {
        Self { cause, hint }
    }
}

impl From<GitError> for Problem {
    fn from(error: GitError) -> Self {
        Self::new(error, "correct what git reports")
    }
}

impl From<ForgeError> for Problem {
    fn from(error: ForgeError) -> Self {
        match error {
            ForgeError::Refused { cause, hint } => Self { cause, hint },
            ForgeError::Transient { cause, .. } => {
                Self::new(cause, "check the network, and the forge's status")
            }
        }
    }
}
