//! A run's state file and lock, for the commands that only look.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::bulletin::Bulletin;
use super::exit::Failure;
use super::site::Host;
use crate::project::Project;
use crate::report::status::Status;
use crate::settings::Flags;
use crate::state::{Home, Owner, State, StateFile};

/// How often `--watch` and `--follow` look.
pub const POLL: Duration = Duration::from_millis(250);

pub struct Records {
    pub root: PathBuf,
    pub home: Option<Home>,
    file: StateFile,
    latest: Option<(Version, Rc<State>)>,
}

/// The file's inode, size and time of change.
type Version = (u64, u64, i64, i64);

impl Records {
    pub async fn find(host: Host) -> Result<Self, Failure> {
        let (root, home) = (host.root.clone(), host.home().await);
        let path = match host.open(&Flags::default()) {
            Ok(site) => root.join(site.project.state_file()),
            // A slip in the settings is no reason to hide a run that can be found without them.
            Err(fault) => {
                let usual = Project::open(&root, &Default::default());
                let path = root.join(usual.unwrap_or_else(|_| Project::assume(&root)).state_file());
                if path.exists() { path } else { return Err(fault) }
            }
        };
        Ok(Self { root, home, file: StateFile::new(path), latest: None })
    }

    pub fn owner(&self) -> Option<Owner> {
        self.home.as_ref()?.owner()
    }

    pub fn status(&mut self) -> Result<Status, Failure> {
        // In this order, a loop that ends between the reads is not taken for dead.
        let (owner, state) = (self.owner(), self.state()?);
        let Bulletin { pid, resume, mut stories } = Bulletin::read(self.home.as_ref());
        if owner.is_none_or(|owner| owner.pid != pid) {
            stories.clear();
        }
        let stop = self.home.as_ref().and_then(Home::stop_request);
        Ok(Status::new(state, owner, stop, stories, resume))
    }

    /// Parsed again only when the file has changed. With no file, the state is empty.
    pub fn state(&mut self) -> Result<Rc<State>, Failure> {
        let version = fs::metadata(self.file.path())
            .map(|file| (file.ino(), file.size(), file.mtime(), file.mtime_nsec()))
            .unwrap_or_default();
        let state = match self.latest.take() {
            Some((known, state)) if known == version => state,
            _ => Rc::new(self.file.load()?.unwrap_or_default()),
        };
        self.latest = Some((version, Rc::clone(&state)));
        Ok(state)
    }
}
