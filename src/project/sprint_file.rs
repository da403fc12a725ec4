//! Chooses the sprint file: the one set, the one configured, or the only one that there is.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::ProjectError;
use super::config::{BMAD_FOLDERS, Config, SPRINT_FOLDER_KEYS};
use super::root::Bounds;
use super::walk::{self, Walk};

pub const NAMES: [&str; 2] = ["sprint-status.yaml", "sprint-status.yml"];

/// Where the versions of BMAD put it by default, newest first.
pub const USUAL_FOLDERS: [&str; 9] = [
    "_bmad-output/implementation-artifacts",
    // Some installers leave the placeholder undefined, and create a folder of this very name.
    "{output_folder}/implementation-artifacts",
    "_bmad-output",
    "docs/implementation-artifacts",
    "docs/sprint-artifacts",
    "docs/stories",
    "docs",
    ".bmad-ephemeral",
    ".bmad/sprint-artifacts",
];
const SEARCH_DEPTH: usize = 5;

pub fn is_in_usual_folder(root: &Path) -> bool {
    !present_in(root, USUAL_FOLDERS.map(PathBuf::from)).is_empty()
}

/// The folders that BMAD's configuration names for the sprint file, strongest first.
pub fn configured_folders(bounds: &Bounds, config: &Config) -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        SPRINT_FOLDER_KEYS.iter().flat_map(|key| config.folders(key)).collect();
    if folders.is_empty() && config.get("dev_story_location").is_some() {
        folders.extend(config.folders("output_folder"));
    }
    folders.iter().filter_map(|folder| bounds.relative(folder)).collect()
}

/// The file that `workflow.sprint_file` names.
pub fn named(bounds: &Bounds, config: &Config, setting: &Path) -> Result<PathBuf, ProjectError> {
    let fault = |cause| ProjectError::BadSetting { path: setting.into(), cause };
    let path = bounds.relative(&config.expand(&setting.to_string_lossy()));
    let path = path.ok_or_else(|| fault("is outside the repository"))?;
    Some(path).filter(|path| bounds.root.join(path).is_file()).ok_or_else(|| fault("is not a file"))
}

/// The project's sprint file, and a notice if the choice could surprise.
pub fn discover(
    bounds: &Bounds,
    config: &Config,
) -> Result<(PathBuf, Option<String>), ProjectError> {
    let root = &bounds.root;
    let configured = configured_folders(bounds, config);
    let in_configured = present_in(root, configured.clone());
    let candidates = match in_configured.first() {
        Some(strongest) => present_in(root, strongest.parent().map(PathBuf::from)),
        None => elsewhere(bounds, config),
    };
    let chosen = match candidates.as_slice() {
        [] => return Err(ProjectError::NoSprintFile { root: root.clone() }),
        [only] => only.clone(),
        _ => return Err(ProjectError::SeveralSprintFiles(candidates)),
    };
    let used = chosen.display();
    let notice = match (configured.first(), in_configured.get(1)) {
        (Some(folder), _) if chosen.parent() != Some(folder) => Some(format!(
            "the configured folder {} has no sprint file, so {used} is used",
            folder.display()
        )),
        (_, Some(other)) => {
            Some(format!("BMAD's configuration also points to {}; {used} is used", other.display()))
        }
        _ => None,
    };
    Ok((chosen, notice))
}

fn elsewhere(bounds: &Bounds, config: &Config) -> Vec<PathBuf> {
    let outputs = config.folders("output_folder").filter_map(|folder| bounds.relative(&folder));
    let usual = outputs.flat_map(|output| [output.join("implementation-artifacts"), output]);
    let usual = usual.chain(USUAL_FOLDERS.map(PathBuf::from)).chain([PathBuf::new()]);
    let found = present_in(&bounds.root, usual);
    if !found.is_empty() {
        return found;
    }
    let enter = |name: &str| {
        walk::is_live(name) && !BMAD_FOLDERS.contains(&name) && !["test", "tests"].contains(&name)
    };
    let walk = |folder: &str| Walk::new(&bounds.root, Path::new(folder), SEARCH_DEPTH, enter);
    let everything = walk("").without_ignored().paths().chain(walk("_bmad-output").paths());
    let boards = everything.filter(|path| NAMES.contains(&walk::file_name(path)));
    let mut folders: Vec<PathBuf> = boards.filter_map(|path| Some(path.parent()?.into())).collect();
    folders.sort();
    present_in(&bounds.root, folders)
}

/// The sprint files in these folders. One that can be reached in two ways counts once.
fn present_in(root: &Path, folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let files = folders.into_iter().flat_map(|folder| NAMES.map(|name| folder.join(name)));
    files
        .filter(|file| root.join(file).is_file())
        .filter(|file| root.join(file).canonicalize().is_ok_and(|real| seen.insert(real)))
        .collect()
}
