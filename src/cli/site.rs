//! From the process's surroundings to the world that the engine is handed.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fs};

use jiff::Timestamp;

use super::exit::{Failure, Remedy};
use crate::engine::{Event, Installed, World};
use crate::git::{GitError, Repo};
use crate::process::{Environment, Supervisor};
use crate::project::{self, Project};
use crate::settings::{self, Flags, Settings};
use crate::state::Home;

const WORKTREES_KEY: &str = "bmad-dev-loop.worktrees";

/// Where we were started, and with what.
pub struct Host {
    /// The project's root.
    pub root: PathBuf,
    /// The folder after `-C`, in full, so that a command for going on works from anywhere.
    pub directory: Option<PathBuf>,
    pub env: Environment,
    pub program: PathBuf,
}

/// A project with its settings, ready for the engine.
pub struct Site {
    pub host: Host,
    pub project: Project,
    pub settings: Settings,
}

impl Host {
    pub fn at(directory: Option<&Path>) -> Result<Self, Failure> {
        let dir = directory.unwrap_or(Path::new("."));
        // The trailing dot makes a file an error.
        let dir = fs::canonicalize(dir.join("."))
            .or_fail(format!("cannot go to {}", dir.display()), "name a folder that exists")?;
        Ok(Self {
            root: project::find_root(&dir),
            directory: directory.map(|_| dir),
            env: env::vars_os().collect(),
            program: env::current_exe()
                .or_fail("cannot find our own program", "install it again")?,
        })
    }

    pub fn supervisor(&self) -> Supervisor {
        Supervisor::new(self.program.clone())
    }

    pub fn open(self, flags: &Flags) -> Result<Site, Failure> {
        let settings = settings::load(&self.root, flags)?.settings;
        Ok(Site { project: Project::open(&self.root, &settings)?, host: self, settings })
    }

    pub async fn repo(&self) -> Result<Repo, GitError> {
        Repo::discover(&self.root, &self.env, &self.supervisor()).await
    }

    /// The folder of the lock and the logs. There is none outside a repository.
    pub async fn home(&self) -> Option<Home> {
        self.repo().await.ok().map(|repo| Home::new(repo.common_dir(), repo.prefix()))
    }

    /// The repository can name a folder of its own, so that every run there finds the same one.
    async fn worktrees(&self) -> Result<PathBuf, Failure> {
        if let Ok(repo) = self.repo().await
            && let Ok(Some(folder)) = repo.config(WORKTREES_KEY, "path").await
        {
            let path = PathBuf::from(&folder);
            if path.is_relative() || path.starts_with(repo.top()) {
                let hint = "set it to a folder outside the checkout, by its full path";
                return Err(Failure::new(format!("git's {WORKTREES_KEY} is `{folder}`"), hint));
            }
            return Ok(path);
        }
        let data = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        let data = data.or_else(|| Some(env::home_dir()?.join(".local/share")));
        let homeless =
            || Failure::new("there is nowhere to keep worktrees", "set HOME or XDG_DATA_HOME");
        Ok(data.ok_or_else(homeless)?.join("bmad-dev-loop/worktrees"))
    }
}

impl Site {
    pub async fn into_world(self, events: Rc<dyn Fn(Event)>) -> Result<World, Failure> {
        let worktrees = self.host.worktrees().await?;
        Ok(World { worktrees, events, ..self.into_idle_world() })
    }

    /// For a command that makes no worktree and hears no events. It costs no call to git.
    pub fn into_idle_world(self) -> World {
        World {
            project: self.project,
            settings: self.settings,
            supervisor: self.host.supervisor(),
            env: self.host.env,
            worktrees: PathBuf::new(),
            clock: Rc::new(Timestamp::now),
            parts: Rc::new(Installed),
            events: Rc::new(drop),
        }
    }
}
