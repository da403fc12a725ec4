//! Reads what BMAD's `bmad-build-auto` leaves behind: a spec whose frontmatter has the result.

use std::path::{Path, PathBuf};

use super::name::{StoryName, fold};
use super::story_file::frontmatter;
use super::walk::{self, Walk};
use super::yaml;
use crate::text;

/// How a run of the skill ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// With the blocking condition.
    Blocked(String),
    /// With the status at which it stopped.
    Unfinished(String),
}

/// The story's newest spec, else the result file that the skill writes when it halts before one.
pub fn find_spec(project_dir: &Path, artifacts: &Path, key: &str) -> Option<PathBuf> {
    let story = StoryName::parse(key);
    let newest = |prefixes: &[&str]| {
        let is_its = |path: &PathBuf| {
            let stem = walk::markdown_stem(path).unwrap_or_default();
            let mut slugs = prefixes.iter().filter_map(|prefix| stem.strip_prefix(prefix));
            slugs.any(|slug| is_about(&StoryName::parse(slug), &story))
        };
        let modified =
            |path: &Path| project_dir.join(path).metadata().and_then(|m| m.modified()).ok();
        // A repeated run adds `-2`, so of two files of one age the longer name is the later.
        (Walk::new(project_dir, artifacts, 1, |_| false).paths().filter(is_its))
            .max_by_key(|path| (modified(path), path.as_os_str().len(), path.clone()))
    };
    newest(&["spec-"]).or_else(|| newest(&["bmad-build-auto-result-", "bmad-dev-auto-result-"]))
}

/// `spec-5-1-1-lint` is not about story 5-1.
fn is_about(spec: &StoryName, story: &StoryName) -> bool {
    spec.whole_number() == story.whole_number()
        && format!("{}-", spec.id).starts_with(&format!("{}-", story.id))
}

pub fn outcome(spec: &[u8]) -> Outcome {
    let spec = text::decode(spec).unwrap_or_default();
    let status = frontmatter(&spec).and_then(|front| yaml::text_field(spec.get(front)?, "status"));
    match status.map(|status| fold(&status)).as_deref() {
        Some("done") => Outcome::Done,
        Some("blocked") => Outcome::Blocked(text::line(blocking_condition(&spec), 500)),
        status => Outcome::Unfinished(text::line(status.unwrap_or("no status"), 80)),
    }
}

/// Each halt appends its details, so the last ones count.
fn blocking_condition(spec: &str) -> &str {
    const LABEL: &str = "blocking condition";
    let labelled = spec.lines().rev().find_map(|line| {
        let (label, value) = line.split_once(':')?;
        let value = value.trim_matches(|c: char| c.is_whitespace() || "*`".contains(c));
        (fold(label) == fold(LABEL) && !value.is_empty()).then_some(value)
    });
    let section =
        || Some(spec.rsplit_once("## Auto Run Result")?.1.trim()).filter(|s| !s.is_empty());
    labelled.or_else(section).unwrap_or("it gave no reason")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frontmatter_gives_the_outcome() {
        assert_eq!(outcome(b"---\ntitle: a: b\nstatus: 'done' # or blocked\n---\n"), Outcome::Done);
        assert_eq!(
            outcome(b"---\nstatus: in-review\n---\n"),
            Outcome::Unfinished("in-review".into())
        );
        assert_eq!(outcome(b"Status: done\n"), Outcome::Unfinished("no status".into()));
        let halted = "---\nstatus: blocked\n---\nBlocking condition: old\n**Blocking condition:** `intent gap`";
        assert_eq!(outcome(halted.as_bytes()), Outcome::Blocked("intent gap".into()));
    }

    #[test]
    fn a_spec_belongs_to_one_story() {
        let dir = tempfile::tempdir().unwrap();
        for name in
            ["spec-4-1-a", "spec-4-10-b", "spec-4-2-1-c", "4-2-d", "bmad-build-auto-result-4-3"]
        {
            std::fs::write(dir.path().join(name).with_extension("md"), "").unwrap();
        }
        let found = ["4-1", "4-2", "4-3"].map(|key| find_spec(dir.path(), Path::new(""), key));
        assert_eq!(
            found,
            [Some("spec-4-1-a.md".into()), None, Some("bmad-build-auto-result-4-3.md".into())]
        );
    }
}
