//! Merges defaults, the team's file, the user's file and flags, by BMAD's rules.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use toml::Value;

use super::keys::{Vocabulary, keys};
use super::{AgentKind, Settings, file};
use crate::input::{self, FileError};

/// The shared settings, relative to the project's root.
pub const TEAM_FILE: &str = "_bmad/custom/bmad-dev-loop.toml";
/// One person's settings, which BMAD's own `.gitignore` keeps out of git.
pub const USER_FILE: &str = "_bmad/custom/bmad-dev-loop.user.toml";

/// Where a value came from, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Default,
    Team,
    User,
    Flag,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "default",
            Self::Team => TEAM_FILE,
            Self::User => USER_FILE,
            Self::Flag => "command line",
        })
    }
}

/// The settings that the command line can change. The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub dry_run: bool,
    pub include_backlog: bool,
    pub jobs: Option<usize>,
    pub agent: Option<AgentKind>,
}

/// One setting as it ended up.
#[derive(Clone, Debug, PartialEq)]
pub struct Effective {
    pub key: String,
    /// `None` for a setting that is unset.
    pub value: Option<Value>,
    /// The strongest layer that had a say.
    pub layer: Layer,
}

/// The merged settings, and how each came about.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub settings: Settings,
    pub effective: Vec<Effective>,
}

/// Why the settings cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("--jobs: {0}")]
    Jobs(String),
}

/// Reads the settings of the project at `root`. Absent files are fine.
pub fn load(root: &Path, flags: &Flags) -> Result<Loaded, SettingsError> {
    let keys = keys();
    let vocabulary = Vocabulary::new(&keys);
    let mut merged = Merged::default();
    for key in keys {
        merged.set(&key.name, key.default, Layer::Default);
    }
    for (layer, path) in [(Layer::Team, Path::new(TEAM_FILE)), (Layer::User, Path::new(USER_FILE))]
    {
        let text = input::read(root, path)?.unwrap_or_default();
        for (key, value) in file::parse(path, &text, &vocabulary)? {
            merged.add(&key, value, layer);
        }
    }
    merged.apply(flags);
    let values = merged.effective.iter();
    let values = values.filter_map(|one| Some((one.key.as_str(), one.value.as_ref()?)));
    // The files' values are checked by now, and of the flags only a number can be wrong.
    let settings =
        file::assemble(values).map_err(|error| SettingsError::Jobs(error.message().into()))?;
    Ok(Loaded { settings, effective: merged.effective })
}

#[derive(Default)]
struct Merged {
    effective: Vec<Effective>,
    positions: HashMap<String, usize>,
}

impl Merged {
    fn entry(&mut self, key: &str) -> &mut Effective {
        let position = *self.positions.entry(key.into()).or_insert_with(|| {
            self.effective.push(Effective { key: key.into(), value: None, layer: Layer::Default });
            self.effective.len() - 1
        });
        &mut self.effective[position]
    }

    fn set(&mut self, key: &str, value: Option<Value>, layer: Layer) {
        let entry = self.entry(key);
        (entry.value, entry.layer) = (value, layer);
    }

    /// Lists grow and other values are replaced. So is `command`: two programs make no program.
    fn add(&mut self, key: &str, value: Value, layer: Layer) {
        let value = match (self.entry(key).value.take(), value) {
            (Some(Value::Array(earlier)), Value::Array(later)) if !key.ends_with(".command") => {
                [earlier, later].concat().into()
            }
            (_, value) => value,
        };
        self.set(key, Some(value), layer);
    }

    fn apply(&mut self, flags: &Flags) {
        let jobs = flags.jobs.map(|jobs| i64::try_from(jobs).unwrap_or(i64::MAX).into());
        for (key, value) in [
            ("workflow.dry_run", flags.dry_run.then_some(true.into())),
            ("workflow.include_backlog", flags.include_backlog.then_some(true.into())),
            ("workflow.jobs", jobs),
        ] {
            if value.is_some() {
                self.set(key, value, Layer::Flag);
            }
        }
        if let Some(kind) = flags.agent {
            self.choose_agent(kind);
        }
    }

    /// Drops what the files said about the agent that `--agent` replaces.
    fn choose_agent(&mut self, kind: AgentKind) {
        let configured = self.entry("agent.kind").value.as_ref().and_then(Value::as_str);
        if ![kind, AgentKind::Auto].iter().any(|same| configured == Some(same.as_str())) {
            self.set("agent.command", Some(Value::Array(Vec::new())), Layer::Flag);
            self.set("agent.args", Some(Value::Array(Vec::new())), Layer::Flag);
            self.set("agent.model", Some("".into()), Layer::Flag);
        }
        self.set("agent.kind", Some(kind.as_str().into()), Layer::Flag);
    }
}
