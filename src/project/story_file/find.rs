//! Finds a row's story file, wherever it is kept, and never takes a report about it for it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{head, status};
use crate::project::board::Board;
use crate::project::name::{Name, StoryName, fold};
use crate::project::walk::{self, Walk};
use crate::project::{Project, Status, edit, layout, yaml};

const DEPTH: usize = 4;
/// Words that mark a document as being about a story.
const REPORT_WORDS: [&str; 24] = [
    "review",
    "reviews",
    "validation",
    "validations",
    "report",
    "reports",
    "retro",
    "retrospective",
    "context",
    "checklist",
    "summary",
    "notes",
    "findings",
    "atdd",
    "qa",
    "test",
    "tests",
    "traceability",
    "verification",
    "assessment",
    "assessments",
    "completion",
    "plan",
    "results",
];

/// What a search for a story file came to.
pub(crate) enum Located {
    Nowhere,
    At(PathBuf),
    Several(Vec<PathBuf>),
}

/// Looks for the files of one board's stories. The folders are listed at most once.
pub(crate) struct Finder<'a> {
    project: &'a Project,
    board: &'a Board<'a>,
    index: OnceCell<Index>,
    far_off: OnceCell<Vec<PathBuf>>,
}

#[derive(Default)]
struct Index {
    files: Vec<Candidate>,
    by_id: HashMap<String, Vec<usize>>,
    by_number: HashMap<String, Vec<usize>>,
}

struct Candidate {
    path: PathBuf,
    name: StoryName,
    is_spec: bool,
    /// Which of the searched folders holds it; the board's own is the first.
    folder: usize,
}

/// What speaks for a file, strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Name,
    Number,
    /// Its name or title could be a report's, but it reads like an open story.
    Content,
}

/// Lower is likelier.
type Rank = (bool, Evidence, usize);

impl Candidate {
    fn rank(&self, evidence: Evidence) -> Rank {
        (self.is_spec, evidence, self.folder)
    }
}

impl<'a> Finder<'a> {
    pub fn new(project: &'a Project, board: &'a Board<'a>) -> Self {
        Self { project, board, index: OnceCell::new(), far_off: OnceCell::new() }
    }

    /// By the path that the row gives, else by its name, else by its number.
    pub fn locate(&self, at: usize) -> Located {
        let row = &self.board.rows[at];
        let Some(story) = row.story() else { return Located::Nowhere };
        let given = row.details.file.as_deref().and_then(|file| self.given(file));
        if let Some(path) = given.or_else(|| self.named_in(&self.project.artifacts, &row.written)) {
            return Located::At(path);
        }
        let found = self.candidates(at, story);
        let best = found.iter().map(|(rank, _)| *rank).min();
        let likeliest = found.into_iter().filter(|(rank, _)| Some(*rank) == best);
        let mut paths: Vec<PathBuf> = likeliest.map(|(_, file)| file.path.clone()).collect();
        paths.sort();
        paths.dedup();
        match paths.as_slice() {
            [] => self.far_off(&row.written).map_or(Located::Nowhere, Located::At),
            [only] => Located::At(only.clone()),
            _ => Located::Several(paths),
        }
    }

    fn candidates(&self, at: usize, story: &StoryName) -> Vec<(Rank, &Candidate)> {
        let index = self.index.get_or_init(|| self.list());
        let title = self.board.rows[at].details.title.as_deref();
        let titled = title.map(|title| format!("{}-{}", story.id, fold(title)));
        let is_file = |file: &&Candidate| self.project.root.join(&file.path).is_file();
        let ranked = |file, evidence| (Candidate::rank(file, evidence), file);

        let named = titled.iter().chain([&story.id]).flat_map(|id| index.under(&index.by_id, id));
        let mut found: Vec<_> =
            named.filter(is_file).map(|file| ranked(file, Evidence::Name)).collect();
        if found.iter().all(|(_, file)| file.is_spec) {
            let numbers = story.depths().map(|depth| story.number(depth));
            let own_numbers = numbers.filter(|number| self.board.bearers(number) == [at]);
            let numbered = own_numbers.flat_map(|number| index.under(&index.by_number, &number));
            let unclaimed = numbered.filter(|file| self.board.position(&file.name.id).is_none());
            let subject = titled.as_ref().unwrap_or(&story.id);
            let judged = |file| Some(ranked(file, self.judge(file, subject)?));
            found.extend(unclaimed.filter(is_file).filter_map(judged));
        }
        found
    }

    fn given(&self, file: &str) -> Option<PathBuf> {
        let Project { artifacts, config, bounds, root, .. } = self.project;
        let file = config.expand(file);
        let places = [artifacts.join(&file), file.clone(), artifacts.join("stories").join(&file)];
        places
            .iter()
            .filter_map(|path| bounds.relative(path))
            .find(|path| root.join(path).is_file())
    }

    fn named_in(&self, folder: &Path, row: &str) -> Option<PathBuf> {
        let path = folder.join(format!("{row}.md"));
        (!row.contains('/') && self.project.root.join(&path).is_file()).then_some(path)
    }

    /// These folders may hold the stories of an earlier plan, so only the row's very name counts.
    fn far_off(&self, row: &str) -> Option<PathBuf> {
        let has_slug = !StoryName::parse(row).slug().is_empty();
        let folders = self.far_off.get_or_init(|| self.project.unlikely_story_folders());
        folders.iter().filter(|_| has_slug).find_map(|folder| self.named_in(folder, row))
    }

    fn list(&self) -> Index {
        let Project { artifacts, config, bounds, root, .. } = self.project;
        let sections = yaml::sections(self.board.source);
        let hint = sections.iter().find(|section| section.key == "story_location");
        let hint = hint.and_then(yaml::Section::path_or_text);
        let hint = hint.and_then(|folder| bounds.relative(&config.expand(&folder)));
        let folders =
            [artifacts.clone()].into_iter().chain(hint).chain(self.project.story_folders());
        let mut index = Index::default();
        let mut listed: Vec<PathBuf> = Vec::new();
        for folder in folders {
            if listed.contains(&folder) {
                continue;
            }
            let enter =
                if folder.as_os_str().is_empty() { holds_stories } else { may_hold_stories };
            Walk::new(root, &folder, DEPTH, enter)
                .paths()
                .for_each(|path| index.add(path, listed.len()));
            listed.push(folder);
        }
        index
    }

    /// Judges a file that shares only its number with the row, whose own words are in `subject`.
    fn judge(&self, file: &Candidate, subject: &str) -> Option<Evidence> {
        let is_foreign = |word: &&str| !subject.split('-').any(|own| own == *word);
        let is_report_word = |word: &str| REPORT_WORDS.contains(&word);
        let slug = fold(file.name.slug());
        let new_words: Vec<&str> = slug.split_terminator('-').filter(is_foreign).collect();
        let text = head(&self.project.root.join(&file.path), |_| true).unwrap_or_default();
        let headings = || edit::bare_lines(&text).filter(|line| line.starts_with('#')).map(fold);
        let title = headings().next().unwrap_or_default();
        let has_criteria = || headings().any(|heading| heading.contains("acceptance"));
        let status = || status::status(&text);

        if new_words.iter().copied().chain(title.split('-').filter(is_foreign)).any(is_report_word)
        {
            // `4-1-review-queue` may be a renamed story; `4-1-code-review` never is.
            let is_subject =
                |word: &&str| !is_report_word(word) && !["code", "story"].contains(word);
            let only_report_words = !new_words.is_empty() && !new_words.iter().any(is_subject);
            let is_open = matches!(
                status(),
                Some(Status::Backlog | Status::ReadyForDev | Status::InProgress)
            );
            return (is_open && has_criteria() && !only_report_words).then_some(Evidence::Content);
        }
        let has_status = || status().is_some_and(|status| status.is_known());
        (title.starts_with("story") || has_status() || has_criteria()).then_some(Evidence::Number)
    }
}

impl Index {
    fn add(&mut self, path: PathBuf, folder: usize) {
        let Some(stem) = walk::markdown_stem(&path) else { return };
        let names_its_folder =
            ["story", "index", "readme"].iter().any(|n| stem.eq_ignore_ascii_case(n));
        let stem = if names_its_folder { path.parent().map_or("", walk::file_name) } else { stem };
        let stem = stem.strip_suffix(".story").unwrap_or(stem);
        let name = numbered_within_epic(&path, stem).unwrap_or_else(|| StoryName::parse(stem));
        let is_spec = stem.starts_with("spec-");
        let position = self.files.len();
        let unlabelled = name.id.strip_prefix("story-").map(String::from);
        for id in unlabelled.into_iter().chain([name.id.clone()]) {
            self.by_id.entry(id).or_default().push(position);
        }
        if let Some(number) = name.whole_number() {
            self.by_number.entry(number).or_default().push(position);
        }
        self.files.push(Candidate { path, name, is_spec, folder });
    }

    fn under<'i>(&'i self, map: &'i HashMap<String, Vec<usize>>, key: &str) -> Vec<&'i Candidate> {
        map.get(key).into_iter().flatten().map(|&position| &self.files[position]).collect()
    }
}

/// Story 4.2 as `epic-4/story-2-login.md` or `epic-4/stories/02-login.md`.
fn numbered_within_epic(path: &Path, stem: &str) -> Option<StoryName> {
    let rest = stem.strip_prefix("story-").unwrap_or(stem);
    if !rest.starts_with(|c: char| c.is_ascii_digit()) || StoryName::parse(rest).has_epic_number() {
        return None;
    }
    path.ancestors().skip(1).find_map(|folder| match Name::parse(walk::file_name(folder)) {
        Name::Epic(id) => Some(StoryName::parse(&format!("{id}-{rest}"))),
        _ => None,
    })
}

fn may_hold_stories(folder: &str) -> bool {
    let name = fold(folder);
    let is_for_reports = name.rsplit('-').next().is_some_and(|word| REPORT_WORDS.contains(&word));
    walk::is_live(folder) && (!is_for_reports || name.contains(|c: char| c.is_ascii_digit()))
}

/// With the board at the project's root, most folders are source code.
fn holds_stories(folder: &str) -> bool {
    layout::is_written_beside_board(Path::new(folder))
}
