//! Finds the project's root from any folder inside it, and keeps paths within its repository.

use std::path::{Component, Path, PathBuf};

use super::config::BMAD_FOLDERS;
use super::sprint_file;
use super::walk::{self, Walk};

/// How far below a repository's top a project is looked for.
const PROJECT_DEPTH: usize = 3;

/// The root of the project that the absolute path `dir` belongs to.
///
/// With no sign of BMAD, that is the top of the repository, or else `dir` itself.
pub fn find_root(dir: &Path) -> PathBuf {
    let found = match repository_top(dir) {
        Some(top) => {
            let upward = || dir.ancestors().take_while(|folder| folder.starts_with(top));
            let near = upward().find(|folder| has_bmad(folder));
            let near =
                near.or_else(|| upward().find(|folder| sprint_file::is_in_usual_folder(folder)));
            near.map(Path::to_path_buf).or_else(|| only_project_in(top)).or(Some(top.into()))
        }
        // With no repository to bound the search, an install in the home folder must not win.
        None => (dir.ancestors())
            .find(|folder| has_bmad(folder) || sprint_file::is_in_usual_folder(folder))
            .map(Path::to_path_buf),
    };
    found.unwrap_or_else(|| dir.into())
}

fn has_bmad(folder: &Path) -> bool {
    let [current, older @ ..] = BMAD_FOLDERS;
    folder.join(current).is_dir() || older.iter().any(|name| folder.join(name).join("bmm").is_dir())
}

fn only_project_in(top: &Path) -> Option<PathBuf> {
    let below =
        Walk::new(top, Path::new(""), PROJECT_DEPTH, walk::is_live).without_ignored().paths();
    let mut projects = below.map(|path| top.join(path)).filter(|path| has_bmad(path));
    projects.next().filter(|_| projects.next().is_none())
}

/// The nearest folder with a `.git`, passing over submodules that are no project themselves.
fn repository_top(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|folder| {
        let git = folder.join(".git");
        git.exists()
            && (!is_submodule(&git) || has_bmad(folder) || sprint_file::is_in_usual_folder(folder))
    })
}

fn is_submodule(git: &Path) -> bool {
    let link = crate::input::read(Path::new(""), git).ok().flatten().unwrap_or_default();
    link.contains(".git/modules/") && !link.contains("/worktrees/")
}

/// Turns the paths that files name into plain paths from the project's root.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub root: PathBuf,
    top: PathBuf,
}

impl Bounds {
    pub fn of(root: &Path) -> Self {
        Self { root: root.into(), top: repository_top(root).unwrap_or(root).into() }
    }

    /// `None` for a path that leaves the repository, where no worktree could follow it.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        let mut absolute = PathBuf::new();
        for part in self.root.join(path).components() {
            match part {
                Component::ParentDir => drop(absolute.pop()),
                Component::CurDir => {}
                _ => absolute.push(part),
            }
        }
        let mut above = self.root.ancestors().take_while(|folder| folder.starts_with(&self.top));
        let mut ups = PathBuf::new();
        above.find_map(|folder| {
            let found =
                absolute.strip_prefix(folder).ok().map(|below| ups.iter().chain(below).collect());
            ups.push("..");
            found
        })
    }
}
