//! What must hold before the first token is spent. `doctor` shows these same checks.

mod agents;
mod site;

use std::cell::RefCell;
use std::fmt;

use serde::Serialize;

pub(super) use self::site::{NO_CI, lacks_ci, local_ci, locate};
use super::World;
use super::crew::{Crew, Missing};
use super::halt::{Condition, Halt};
use super::herald::Herald;
use super::run::{Office, Site};
use crate::agent::Unavailable;
use crate::forge::ForgeError;
use crate::git::{GitError, Repo};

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

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.cause, self.hint)
    }
}

impl Problem {
    pub(super) fn new(cause: impl ToString, hint: impl Into<String>) -> Self {
        Self { cause: cause.to_string(), hint: hint.into() }
    }
}

/// Makes every check that does not depend on one that failed.
pub async fn diagnose(world: &World, base: Option<String>) -> Vec<Diagnosis> {
    let herald = Herald::new(world);
    let crew = Crew::gather(world, &world.supervisor, &herald.secrets);
    let repo = Repo::discover(&world.project.root, &world.env, &world.supervisor).await;
    inspect(world, &herald, &crew, repo, base).await.0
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
    let others: Vec<String> = problems.map(|(_, problem)| format!("also: {problem}")).collect();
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
