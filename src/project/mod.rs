//! BMAD on disk: configuration, the board, story files and installed skills.
//!
//! The paths that this module returns are relative to the project's root.

pub mod board;
pub mod build_auto;
mod config;
mod edit;
mod facts;
mod layout;
pub(crate) mod name;
mod root;
pub mod setup;
mod skills;
mod sprint_file;
mod status;
pub mod story_file;
mod walk;
mod yaml;

use std::path::{Path, PathBuf};

use config::Config;
use root::Bounds;
pub use root::find_root;
pub use skills::{DevMethod, Need, Workflow};
pub use status::Status;

use crate::input::{self, FileError};
use crate::settings::{Settings, TEAM_FILE};
use crate::text;

/// Why a project cannot be used as it is.
#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "found no sprint-status.yaml in {}; run BMAD's sprint planning, \
         or set sprint_file under [workflow] in {TEAM_FILE}",
        listed(&[root])
    )]
    NoSprintFile { root: PathBuf },
    #[error(
        "several sprint files could be meant: {}; set sprint_file under [workflow] in {TEAM_FILE}",
        listed(.0)
    )]
    SeveralSprintFiles(Vec<PathBuf>),
    #[error("workflow.sprint_file names {}, which {cause}; correct the setting", listed(&[path]))]
    BadSetting { path: PathBuf, cause: &'static str },
    #[error("workflow.dev_method asks for {skill}, which is not installed; {remedy}")]
    NotInstalled { skill: &'static str, remedy: &'static str },
    #[error("workflow.persistent_facts: {0}")]
    Facts(String),
}

/// Paths for a message.
pub(crate) fn listed(paths: &[impl AsRef<Path>]) -> String {
    let names: Vec<_> = paths.iter().map(|path| path.as_ref().to_string_lossy()).collect();
    text::line(&names.join(", "), 1000)
}

/// The languages that BMAD is configured with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Languages {
    pub communication: Option<String>,
    pub documents: Option<String>,
}

/// A BMAD project in the user's checkout.
#[derive(Clone, Debug)]
pub struct Project {
    pub root: PathBuf,
    pub sprint_file: PathBuf,
    /// The sprint file's folder. Empty if that is the root.
    pub artifacts: PathBuf,
    /// What the user should know about how the project was read.
    pub notices: Vec<String>,
    bounds: Bounds,
    config: Config,
}

impl Project {
    /// Reads BMAD's configuration at `root` (see [`find_root`]) and chooses the sprint file.
    pub fn open(root: &Path, settings: &Settings) -> Result<Self, ProjectError> {
        let (bounds, config) = (Bounds::of(root), Config::read(root)?);
        let (sprint_file, notice) = match &settings.workflow.sprint_file {
            Some(path) => (sprint_file::named(&bounds, &config, path)?, None),
            None => sprint_file::discover(&bounds, &config)?,
        };
        let mut project = Self::at(bounds, config, sprint_file);
        project.notices.extend(notice.map(|notice| text::line(&notice, 1000)));
        project.notices.extend(project.missing_facts(&settings.workflow.persistent_facts));
        Ok(project)
    }

    /// The project as it would be with a sprint file where BMAD would put one.
    ///
    /// For commands that are of use even where [`Self::open`] fails.
    pub fn assume(root: &Path) -> Self {
        let (bounds, config) = (Bounds::of(root), Config::read(root).unwrap_or_default());
        let folder = sprint_file::configured_folders(&bounds, &config).into_iter().next();
        let folder = folder.unwrap_or_else(|| sprint_file::USUAL_FOLDERS[0].into());
        Self::at(bounds, config, folder.join(sprint_file::NAMES[0]))
    }

    fn at(bounds: Bounds, config: Config, sprint_file: PathBuf) -> Self {
        let artifacts = sprint_file.parent().map(PathBuf::from).unwrap_or_default();
        Self {
            root: bounds.root.clone(),
            sprint_file,
            artifacts,
            notices: Vec::new(),
            bounds,
            config,
        }
    }

    pub fn state_file(&self) -> PathBuf {
        self.artifacts.join("loop-status.yaml")
    }

    pub fn languages(&self) -> Languages {
        let language = |key| {
            let defined = self.config.get(key).filter(|value| !value.starts_with('{'));
            defined.map(|language| text::line(language, 100))
        };
        Languages {
            communication: language("communication_language"),
            documents: language("document_output_language"),
        }
    }

    /// The repository's pull request template, from the places where GitHub and Gitea look.
    pub fn pull_request_template(repo_root: &Path) -> Option<String> {
        const MAX_CHARS: usize = 16_000;
        let folders =
            [".github", ".gitea", ".forgejo", "", "docs"].map(|name| repo_root.join(name));
        let entries =
            folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let mut templates = entries.filter(|entry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let stem = name.strip_suffix(".md").or(name.strip_suffix(".txt")).unwrap_or(&name);
            // A link could put any file of the user's into a public pull request.
            stem == "pull_request_template" && entry.file_type().is_ok_and(|kind| kind.is_file())
        });
        let template = templates.find_map(|entry| input::read(repo_root, &entry.path()).ok()?)?;
        Some(text::clip(template.trim(), MAX_CHARS)).filter(|template| !template.is_empty())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    /// A temporary folder with these files.
    pub fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = dir.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        dir
    }
}
