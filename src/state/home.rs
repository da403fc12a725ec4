//! The loop's folder under the git common directory: the lock, logs and archived state files.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, thread};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::files::write_durably;

/// How long the logs of earlier runs are kept.
const RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone, Debug)]
pub struct Home {
    dir: PathBuf,
}

/// The process that is running the loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub pid: u32,
    pub since: Timestamp,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {}, since {:.0}", self.pid, self.since)
    }
}

/// The right to change the project's state. The kernel releases it however the process ends.
pub struct Lock {
    run: File,
    /// Guardians keep this locked until they have cleaned up, which may be after we have died.
    pub cleanup: Rc<File>,
}

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("another loop is running in this project{}", .0.map_or(String::new(), |owner| format!(" ({owner})")))]
    Held(Option<Owner>),
    #[error("cannot take the project's lock: {0}")]
    Io(#[from] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopRequest {
    /// Written just before a SIGTERM, so that the run ends as `stopped`, not `interrupted`.
    Now,
    AfterStory,
}

impl Home {
    /// `project` is the project's folder within its repository, empty at the top.
    pub fn new(git_common_dir: &Path, project: &Path) -> Self {
        let dir = git_common_dir.join("bmad-dev-loop");
        let at_top = project.as_os_str().is_empty();
        Self { dir: if at_top { dir } else { dir.join("projects").join(project) } }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Holds a folder for each story.
    pub fn logs(&self) -> PathBuf {
        self.dir.join("logs")
    }

    /// Holds a folder for each of the story's steps, named like `03-review-fix`.
    pub fn story_logs(&self, key: &str) -> PathBuf {
        self.logs().join(key.replace('/', "-").trim_start_matches('.'))
    }

    /// Makes the log folder of a story's next step and returns its name.
    pub fn new_step_log(&self, key: &str, step: impl fmt::Display) -> io::Result<String> {
        let logs = self.story_logs(key);
        fs::create_dir_all(&logs)?;
        let name = format!("{:02}-{step}", fs::read_dir(&logs)?.count() + 1);
        fs::create_dir_all(logs.join(&name))?;
        Ok(name)
    }

    /// Takes the lock, first waiting for a dead run's processes to be cleaned up.
    pub fn lock(&self, owner: Owner) -> Result<Lock, LockError> {
        fs::create_dir_all(&self.dir)?;
        let open = |name| File::options().append(true).create(true).open(self.dir.join(name));
        let mut run = open("run.lock")?;
        while !acquired(run.try_lock())? {
            // A shared holder is only `status` taking a look.
            if !acquired(run.try_lock_shared())? {
                return Err(LockError::Held(self.recorded_owner()));
            }
            run.unlock()?;
            thread::yield_now();
        }
        run.set_len(0)?;
        run.write_all(&serde_json::to_vec(&owner).map_err(io::Error::other)?)?;
        let _ = fs::remove_file(self.stop_file());

        let cleanup = open("cleanup.lock")?;
        cleanup.lock()?;
        Ok(Lock { run, cleanup: Rc::new(cleanup) })
    }

    /// The loop that is running now, if any.
    pub fn owner(&self) -> Option<Owner> {
        let lock = File::open(self.dir.join("run.lock")).ok()?;
        let free = acquired(lock.try_lock_shared()).ok()?;
        if free { None } else { self.recorded_owner() }
    }

    fn recorded_owner(&self) -> Option<Owner> {
        serde_json::from_slice(&fs::read(self.dir.join("run.lock")).ok()?).ok()
    }

    pub fn request_stop(&self, request: StopRequest) -> io::Result<()> {
        write_durably(&self.stop_file(), &serde_json::to_vec(&request)?)
    }

    pub fn stop_request(&self) -> Option<StopRequest> {
        serde_json::from_slice(&fs::read(self.stop_file()).ok()?).ok()
    }

    fn stop_file(&self) -> PathBuf {
        self.dir.join("stop")
    }

    /// Keeps a copy of a state file that is about to be replaced, and returns where.
    pub fn archive(&self, state_file: &Path, now: Timestamp) -> io::Result<PathBuf> {
        let archive = self.dir.join("archive");
        fs::create_dir_all(&archive)?;
        let copy = archive.join(format!("loop-status-{}.yaml", now.strftime("%Y%m%dT%H%M%S%.3f")));
        write_durably(&copy, &fs::read(state_file)?)?;
        Ok(copy)
    }

    /// Removes the logs that have outlived [`RETENTION`], except those of the stories in `keep`.
    pub fn prune_logs<'a>(&self, keep: impl Iterator<Item = &'a str>) {
        let keep: Vec<PathBuf> = keep.map(|key| self.story_logs(key)).collect();
        for story in fs::read_dir(self.logs()).into_iter().flatten().flatten() {
            let age = story.metadata().ok().and_then(|meta| meta.modified().ok()?.elapsed().ok());
            if age > Some(RETENTION) && !keep.contains(&story.path()) {
                let _ = fs::remove_dir_all(story.path());
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would leave it held by a child that has forked and not yet called exec.
        let _ = self.run.unlock();
    }
}

fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_loop_is_told_of_the_first() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::new(dir.path(), Path::new(""));
        let owner = |pid| Owner { pid, since: Timestamp::UNIX_EPOCH };
        let first = home.lock(owner(1)).unwrap();
        assert_eq!(home.owner(), Some(owner(1)));
        assert!(matches!(home.lock(owner(2)), Err(LockError::Held(Some(Owner { pid: 1, .. })))));
        drop(first);
        assert!(home.lock(owner(2)).is_ok());
    }

    #[test]
    fn only_old_logs_of_other_runs_are_pruned() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::new(dir.path(), Path::new(""));
        for key in ["old", "old-but-unmerged", "new"] {
            assert_eq!(home.new_step_log(key, "dev").unwrap(), "01-dev");
        }
        for key in ["old", "old-but-unmerged"] {
            File::open(home.story_logs(key)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        }
        home.prune_logs(["old-but-unmerged"].into_iter());
        let kept = ["old", "old-but-unmerged", "new"].map(|key| home.story_logs(key).exists());
        assert_eq!(kept, [false, true, true]);
    }
}
