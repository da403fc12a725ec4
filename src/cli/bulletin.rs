//! What a running loop posts for other terminals to read. It is no state: a run never reads it.

use std::collections::BTreeMap;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::files;
use crate::report::live::Live;
use crate::state::Home;

const FILE: &str = "live.json";

#[derive(Serialize, Deserialize)]
pub struct Bulletin {
    pub pid: u32,
    /// The command that resumes the run with its flags.
    pub resume: String,
    pub stories: BTreeMap<String, Live>,
}

impl Default for Bulletin {
    fn default() -> Self {
        Self { pid: 0, resume: "bmad-dev-loop".into(), stories: BTreeMap::new() }
    }
}

impl Bulletin {
    /// The latest one, which may be a dead loop's.
    pub fn read(home: Option<&Home>) -> Self {
        let posted = home.and_then(|home| fs::read(home.dir().join(FILE)).ok());
        serde_json::from_slice(&posted.unwrap_or_default()).unwrap_or_default()
    }

    /// Whole, but not synced: it changes several times a second, and a crash may lose it.
    pub fn post(&self, home: &Home) -> io::Result<()> {
        let json = serde_json::to_vec(self)?;
        files::replace(&home.dir().join(FILE), |scratch| fs::write(scratch, json))
    }
}
