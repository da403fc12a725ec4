//! Clearing the lock files that our own git calls left when the machine, or all of our processes,
//! died under them. Any other lock may belong to something that the user is doing right now.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ignore::WalkBuilder;
use tempfile::TempPath;

use super::Repo;

/// Git takes its locks early, so one that is made this soon after a call began is that call's.
const WINDOW: Duration = Duration::from_secs(5);

impl Repo {
    /// Keeps a note in `journal` of each writing call for as long as it runs, after clearing the
    /// locks of the calls that earlier notes show were cut off. The caller must hold the loop's lock.
    pub fn with_journal(self, journal: PathBuf) -> Self {
        let notes: Vec<PathBuf> = files_in(&journal, 1).collect();
        let cut_off: Vec<SystemTime> = notes.iter().filter_map(|note| modified(note)).collect();
        if !cut_off.is_empty() {
            let everywhere = files_in(&self.common_dir, 1).chain(files_in(&self.git_dir, 1));
            for file in everywhere.chain(files_in(&self.common_dir.join("refs"), usize::MAX)) {
                let follows = |began: &SystemTime| modified(&file)?.duration_since(*began).ok();
                if is_lock(&file) && cut_off.iter().filter_map(follows).any(|after| after < WINDOW)
                {
                    let _ = fs::remove_file(file);
                }
            }
        }
        notes.iter().for_each(|note| _ = fs::remove_file(note));
        Self { journal: fs::create_dir_all(&journal).is_ok().then_some(journal), ..self }
    }

    pub(super) fn note_call(&self) -> Option<TempPath> {
        Some(tempfile::NamedTempFile::new_in(self.journal.as_ref()?).ok()?.into_temp_path())
    }

    /// Clears the locks on a worktree of the loop's own and on its branch, which nobody else writes.
    pub fn clear_own_locks(&self, branch: Option<&str>) {
        let on_branch =
            branch.map(|branch| self.common_dir.join(format!("refs/heads/{branch}.lock")));
        for lock in files_in(&self.git_dir, 1).filter(|file| is_lock(file)).chain(on_branch) {
            let _ = fs::remove_file(lock);
        }
    }
}

fn files_in(dir: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let entries =
        WalkBuilder::new(dir).standard_filters(false).max_depth(Some(depth)).build().flatten();
    entries.map(ignore::DirEntry::into_path).filter(|path| path.is_file())
}

fn is_lock(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "lock")
        || file.ends_with("packed-refs.new")
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).ok()?.modified().ok()
}
