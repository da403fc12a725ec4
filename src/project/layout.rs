//! Tells BMAD's folders and planning files from the project's own work.

use std::path::{Path, PathBuf};

use super::config::{BMAD_FOLDERS, DEFAULT_OUTPUT};
use super::name::{StoryName, fold};
use super::walk::{self, Walk};
use super::{Project, skills, sprint_file};

/// Folders that hold the project's own files too, even where BMAD writes into them.
const SHARED_FOLDERS: [&str; 6] = ["", "..", "docs", "doc", "documentation", "src"];
/// How the names start of what BMAD writes beside the board.
const BESIDE_BOARD: [&str; 9] = [
    "story-",
    "spec-",
    "epic",
    "tech-spec-",
    "bmad-",
    "bmm-",
    "sprint-",
    "loop-status",
    "deferred-work",
];
/// Words in the names of the documents that stories are written from.
const SOURCES: [&str; 6] = ["epic", "epics", "prd", "architecture", "ux", "context"];

impl Project {
    /// The existing folders and files that a worktree needs besides what git gives it.
    pub fn carried_folders(&self) -> Vec<PathBuf> {
        let mut carried = self.own_folders();
        carried.extend(skills::folders().map(PathBuf::from));
        for folder in self.planning_folders().iter().filter(|folder| is_shared(folder)) {
            let inside = Walk::new(&self.root, folder, 1, |_| true).paths();
            carried.extend(inside.filter(|path| self.is_planning_file(path) || is_source(path)));
        }
        carried.retain(|path| self.root.join(path).exists() && *path != self.state_file());
        carried.sort();
        carried.dedup_by(|path, outer| path.starts_with(outer));
        carried
    }

    /// True for the board, story files, and BMAD's own folders and output.
    pub fn is_planning_file(&self, path: &Path) -> bool {
        let is_skill = |folder| {
            let name = path.strip_prefix(folder).ok().and_then(|below| below.iter().next());
            name.is_some_and(|name| name.to_string_lossy().starts_with("bmad"))
        };
        path == self.sprint_file
            || self.own_folders().iter().any(|folder| path.starts_with(folder))
            || skills::folders().any(is_skill)
            || path.strip_prefix(&self.artifacts).is_ok_and(is_written_beside_board)
    }

    /// The documents that define the epics, whole or split into a folder.
    pub fn epics_documents(&self) -> Vec<PathBuf> {
        let mut folders = self.configured("planning_artifacts");
        folders.extend(self.outputs().iter().map(|output| output.join("planning-artifacts")));
        folders.extend(self.outputs().into_iter().chain([self.artifacts.clone(), "docs".into()]));
        let documents = folders.iter().map(|folder| {
            let inside = Walk::new(&self.root, folder, 3, walk::is_live).paths();
            let mut found: Vec<_> = inside.filter(|path| is_epics_document(folder, path)).collect();
            found.sort();
            found
        });
        documents.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The folders, other than the sprint file's, in which story files may be.
    pub(super) fn story_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.configured("dev_story_location");
        let beside = self.artifacts.parent().map(|parent| parent.join("stories"));
        folders.extend(beside.filter(|folder| !is_shared(folder.parent().unwrap_or(folder))));
        folders.push("docs/stories".into());
        folders
    }

    /// Where story files are left behind when a project moves its board, or kept against custom.
    pub(super) fn unlikely_story_folders(&self) -> Vec<PathBuf> {
        let planning = self.outputs().into_iter().map(|output| output.join("planning-artifacts"));
        let parents = (sprint_file::configured_folders(&self.bounds, &self.config).into_iter())
            .chain(sprint_file::USUAL_FOLDERS.map(PathBuf::from))
            .chain(self.configured("planning_artifacts"))
            .chain(planning);
        let folders = parents.flat_map(|folder| [folder.join("stories"), folder]);
        folders.chain(["stories".into()]).filter(|folder| self.root.join(folder).is_dir()).collect()
    }

    fn configured(&self, key: &str) -> Vec<PathBuf> {
        self.config.folders(key).filter_map(|folder| self.bounds.relative(&folder)).collect()
    }

    fn outputs(&self) -> Vec<PathBuf> {
        let usual = [DEFAULT_OUTPUT, "{output_folder}"].map(PathBuf::from);
        self.configured("output_folder").into_iter().chain(usual).collect()
    }

    fn planning_folders(&self) -> Vec<PathBuf> {
        let planning = self.configured("planning_artifacts");
        [self.outputs(), planning, self.story_folders(), vec![self.artifacts.clone()]].concat()
    }

    /// The folders that hold nothing but BMAD's files.
    pub(super) fn own_folders(&self) -> Vec<PathBuf> {
        let [current, older @ ..] = BMAD_FOLDERS.map(PathBuf::from);
        let older = older.into_iter().filter(|folder| self.root.join(folder).join("bmm").is_dir());
        let planning = self.planning_folders().into_iter().filter(|folder| !is_shared(folder));
        planning.chain([current]).chain(older).collect()
    }
}

pub(super) fn is_shared(folder: &Path) -> bool {
    SHARED_FOLDERS.contains(&walk::file_name(folder))
}

/// For a folder that is not BMAD's alone: whether a path in it is a story, or in a folder of them.
pub(super) fn is_written_beside_board(path: &Path) -> bool {
    let written = path.iter().next().unwrap_or_default().to_string_lossy();
    let name = written.to_lowercase();
    let extension = Path::new(&name).extension().and_then(|extension| extension.to_str());
    let is_document = extension.is_none_or(|found| ["md", "yaml", "xml", "patch"].contains(&found));
    let story = StoryName::parse(&written);
    let is_ticket = |key: String| key.contains('-') && !key.contains(char::is_lowercase);
    let is_story = story.has_epic_number() || is_ticket(story.key(2));
    is_document
        && (is_story
            || name == "stories"
            || BESIDE_BOARD.iter().any(|start| name.starts_with(start)))
}

fn is_source(path: &Path) -> bool {
    let name = walk::markdown_stem(path).unwrap_or(walk::file_name(path));
    let is_document = walk::markdown_stem(path).is_some() || SOURCES.contains(&name);
    is_document && fold(name).split('-').any(|word| SOURCES.contains(&word))
}

fn is_epics_document(folder: &Path, path: &Path) -> bool {
    const ABOUT_AN_EPIC: [&str; 5] = ["retro", "retrospective", "context", "report", "spec"];
    let Some(stem) = walk::markdown_stem(path) else { return false };
    let below = fold(&path.strip_prefix(folder).unwrap_or(path).to_string_lossy());
    below.split('-').any(|word| word == "epic" || word == "epics")
        && !fold(stem).split('-').any(|word| ABOUT_AN_EPIC.contains(&word))
        && !StoryName::parse(stem).has_epic_number()
}
