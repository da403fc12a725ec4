//! Resolves `persistent_facts`: text stays as it is, and `file:` entries are read.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::walk::Walk;
use super::{Project, ProjectError, listed};
use crate::input;

/// Facts go into every prompt, so more than this would crowd out the work.
const MAX_BYTES: usize = 256 << 10;
const ANY_DEPTH: usize = 32;

impl Project {
    /// One text for each fact. A file's starts with its path, and no file is given twice.
    pub fn facts(&self, persistent_facts: &[String]) -> Result<Vec<String>, ProjectError> {
        let mut facts = Vec::new();
        let mut seen = HashSet::new();
        let mut size = 0;
        let mut add = |fact: String, source: &Path| {
            size += fact.len();
            facts.push(fact);
            (size <= MAX_BYTES).then_some(()).ok_or_else(|| too_large(source))
        };
        for entry in persistent_facts.iter().filter(|entry| !entry.trim().is_empty()) {
            let Some(pattern) = self.fact_pattern(entry) else {
                add(entry.clone(), Path::new("the text"))?;
                continue;
            };
            for path in
                self.matching(&pattern)?.into_iter().filter(|path| seen.insert(path.clone()))
            {
                if let Some(text) = input::read(&self.root, &path)? {
                    add(format!("From {}:\n\n{}", path.display(), text.trim()), &path)?;
                }
            }
        }
        Ok(facts)
    }

    /// A notice for each file that is named outright and is not there.
    pub(super) fn missing_facts(&self, persistent_facts: &[String]) -> Vec<String> {
        let patterns = persistent_facts.iter().filter_map(|entry| self.fact_pattern(entry));
        patterns
            .filter(|path| !is_glob(path) && !self.root.join(path).is_file())
            .map(|path| format!("persistent_facts names {}, which is not a file", listed(&[path])))
            .collect()
    }

    fn fact_pattern(&self, entry: &str) -> Option<PathBuf> {
        let pattern = self.config.expand(entry.trim().strip_prefix("file:")?.trim());
        Some(self.bounds.relative(&pattern).unwrap_or(pattern))
    }

    fn matching(&self, pattern: &Path) -> Result<BTreeSet<PathBuf>, ProjectError> {
        let is_file = |path: &PathBuf| self.root.join(path).is_file();
        if !is_glob(pattern) || is_file(&pattern.into()) {
            return Ok([pattern.into()].into_iter().filter(is_file).collect());
        }
        let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
        let glob = glob.map_err(|error| ProjectError::Facts(error.to_string()))?.compile_matcher();
        let start: PathBuf = pattern.iter().take_while(|part| !is_glob(Path::new(part))).collect();
        let depth = match pattern.iter().any(|part| part == "**") {
            true => ANY_DEPTH,
            false => pattern.iter().count() - start.iter().count(),
        };
        let walk = |folder: &Path| Walk::new(&self.root, folder, depth, |_| true);
        // These files, or the folders in which they usually live, are often ignored by git.
        let own = self.own_folders().into_iter().filter(|folder| folder.starts_with(&start));
        let paths = walk(&start).without_ignored().paths();
        let paths = paths.chain(own.flat_map(|folder| walk(&folder).paths()));
        let usual = [&start, &self.artifacts, Path::new("docs")];
        let paths = paths.chain(
            usual
                .into_iter()
                .flat_map(|folder| Walk::new(&self.root, folder, 1, |_| false).paths()),
        );
        Ok(paths.filter(|path| glob.is_match(path) && is_file(path)).collect())
    }
}

fn is_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '[', '{'])
}

fn too_large(source: &Path) -> ProjectError {
    ProjectError::Facts(format!(
        "with {}, the facts pass their size limit of {} KB; name fewer or smaller files",
        listed(&[source]),
        MAX_BYTES >> 10
    ))
}
