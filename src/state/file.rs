//! Reading `loop-status.yaml` in either of its shapes, and writing it so that it survives a crash.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{HaltEntry, Record, RunStatus, SkippedStory, State, Summary, lenient};
use crate::files::write_durably;
use crate::text;
use crate::usage::Usage;

/// The version of the layout that this release writes.
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
}

impl StateError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Unreadable { .. } => {
                "correct the file, or start afresh with the story keys and --restart, which archives it"
            }
            Self::Unwritable { .. } => "free some disk space, or make the folder writable",
        }
    }
}

/// The frontmatter.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Front {
    #[serde(deserialize_with = "lenient::time")]
    started: Option<Timestamp>,
    #[serde(deserialize_with = "lenient::time")]
    finished: Option<Timestamp>,
    #[serde(deserialize_with = "lenient::or_default")]
    status: RunStatus,
    #[serde(skip_deserializing)]
    total_stories: usize,
    #[serde(deserialize_with = "lenient::or_default")]
    current_index: usize,
    #[serde(deserialize_with = "lenient::or_default")]
    dry_run: bool,
    blocking_condition: Option<String>,
    format: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    keys: Vec<String>,
    base: Option<String>,
    no_merge: Option<bool>,
    activation_steps_done: Option<usize>,
    instruction_usage: Option<Usage>,
}

/// What follows the frontmatter. `stories` is written apart from the rest, a record at a time.
#[serde_with::apply(
    Vec => #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::or_default")],
)]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Body {
    stories: Vec<Record>,
    set_aside: Vec<Record>,
    skipped: Vec<SkippedStory>,
    halts: Vec<HaltEntry>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    summary: Option<Summary>,
}

pub struct StateFile {
    path: PathBuf,
    /// Each story as last written, so that a transition serializes one story, not the whole run.
    written: Vec<(Record, String)>,
}

impl StateFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, written: Vec::new() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` if no run has written the file yet.
    pub fn load(&self) -> Result<Option<State>, StateError> {
        let unreadable = |cause: String| StateError::Unreadable { path: self.path.clone(), cause };
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Ok(file) if file.len() > MAX_BYTES => {
                return Err(unreadable(format!("it is larger than {} MB", MAX_BYTES >> 20)));
            }
            _ => {}
        }
        let bytes = fs::read(&self.path).map_err(|error| unreadable(error.to_string()))?;
        let text = text::decode(&bytes).map_err(|error| unreadable(error.to_string()))?;
        parse(&text).map(Some).map_err(unreadable)
    }

    pub fn save(&mut self, state: &State) -> Result<(), StateError> {
        self.render(state)
            .map_err(io::Error::other)
            .and_then(|text| write_durably(&self.path, text.as_bytes()))
            .map_err(|cause| StateError::Unwritable { path: self.path.clone(), cause })
    }

    fn render(&mut self, state: &State) -> Result<String, serde_saphyr::SerializeError> {
        self.written.resize_with(state.stories.len(), Default::default);
        for (story, (written, text)) in iter::zip(&state.stories, &mut self.written) {
            if story != written {
                let item = to_yaml(&[story])?;
                *text = item.split_inclusive('\n').flat_map(|line| ["  ", line]).collect();
                written.clone_from(story);
            }
        }
        let front = to_yaml(&Front {
            started: state.started,
            finished: state.finished,
            status: state.status,
            total_stories: state.stories.len(),
            current_index: state.current_index,
            dry_run: state.dry_run,
            blocking_condition: state.blocking_condition.clone(),
            format: Some(FORMAT),
            keys: state.keys.clone(),
            base: state.base.clone(),
            no_merge: state.no_merge.then_some(true),
            activation_steps_done: Some(state.activation_steps_done).filter(|&done| done > 0),
            instruction_usage: Some(state.instruction_usage).filter(|used| used.tokens > 0),
        })?;
        let rest = to_yaml(&Body {
            stories: Vec::new(),
            set_aside: state.set_aside.clone(),
            skipped: state.skipped.clone(),
            halts: state.halts.clone(),
            summary: (state.status == RunStatus::Done).then(|| state.summary()),
        })?;

        let marker = if state.dry_run { "# DRY RUN\n" } else { "" };
        let none = if state.stories.is_empty() { " []" } else { "" };
        let mut file = format!("---\n# Loop Status\n{marker}{front}---\n\nstories:{none}\n");
        file.extend(self.written.iter().map(|(_, text)| text.as_str()));
        if rest.trim() != "{}" {
            file.extend(["\n", &rest]);
        }
        Ok(file)
    }
}

fn to_yaml(value: &impl Serialize) -> Result<String, serde_saphyr::SerializeError> {
    // One line to a value keeps the file easy to search and edit.
    let options =
        serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    serde_saphyr::to_string_with_options(value, options)
}

/// The prompt version writes one document and the schema two, so the frontmatter is whichever
/// document comes first, and the stories are in whichever has them.
fn parse(text: &str) -> Result<State, String> {
    let front: Front = documents(text)?.into_iter().next().unwrap_or_default();
    if let Some(format) = front.format.filter(|&format| format > FORMAT) {
        return Err(format!(
            "it has format {format}, from a newer bmad-dev-loop; upgrade this one"
        ));
    }
    let mut bodies: Vec<Body> = documents(text)?;
    let with_stories = bodies.iter().position(|body| !body.stories.is_empty());
    bodies.truncate(with_stories.map_or(bodies.len(), |index| index + 1));
    let body = bodies.pop().unwrap_or_default();

    let mut keys = HashSet::new();
    for (place, story) in iter::zip(1.., &body.stories) {
        if story.key.is_empty() {
            return Err(format!("story {place} in the list has no `key`"));
        } else if !keys.insert(&story.key) {
            return Err(format!("story {} is listed twice", story.key));
        }
    }
    Ok(State {
        started: front.started,
        finished: front.finished,
        status: front.status,
        current_index: front.current_index,
        dry_run: front.dry_run,
        blocking_condition: front.blocking_condition,
        keys: front.keys,
        base: front.base,
        no_merge: front.no_merge.unwrap_or(false),
        activation_steps_done: front.activation_steps_done.unwrap_or(0),
        instruction_usage: front.instruction_usage.unwrap_or_default(),
        stories: body.stories,
        set_aside: body.set_aside,
        skipped: body.skipped,
        halts: body.halts,
    })
}

fn documents<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    // The size limit bounds the nodes; only aliases could multiply them.
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: usize::MAX, max_events: usize::MAX },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 10_000 },
    };
    serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::settings::Role;
    use crate::state::{Activity, CiFailure, FilesChanged, Span, StoryStatus};

    fn render(state: &State) -> String {
        StateFile::new(PathBuf::new()).render(state).unwrap()
    }

    #[test]
    fn the_prompt_versions_single_document_is_read() {
        let state = parse(
            "# Loop Status\nstarted: \"2026-07-19\"\ntotal_stories: 2\nstories:\n\
             - {key: 4.10, status: in-progress, files_changed: 3, pr_number: '#7', commit: 1234e56}\n\
             - {key: 4-2, title: , path: , status: , pr_number: null, ci_failures: , ci_attempts: , notes: x}\n",
        )
        .unwrap();
        assert_eq!(state.started, "2026-07-19T00:00:00Z".parse().ok());
        let story = &state.stories[0];
        assert_eq!((story.key.as_str(), story.status), ("4.10", StoryStatus::DevInProgress));
        assert_eq!((story.files_changed.count(), story.pr_number), (3, Some(7)));
        assert_eq!(story.commit.as_deref(), Some("1234e56"));
        assert!(state.is_unfinished());
    }

    #[test]
    fn faults_are_named() {
        let fault = |text| parse(text).unwrap_err();
        assert!(fault("stories:\n  - key: a\n    status: marged\n").contains("`marged`"));
        assert!(fault("status: done\nstories: [\n").contains("line"));
        assert!(fault("stories: [{key: a}, {key: a}]").contains("listed twice"));
        assert!(fault("stories: [{status: pending}]").contains("no `key`"));
        assert!(fault("format: 2").contains("newer"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_survives_a_round_trip(text in r#"(---|\.\.\.|null|[-:#&*!|>'"%@ \n\t\[\]{}01e.a搜])+"#) {
            let span = |activity| Span {
                activity, started: Timestamp::UNIX_EPOCH, seconds: 1.5, tokens: 3, cost_usd: None,
            };
            let story = Record {
                key: text.clone(),
                dev_summary: Some(text.clone()),
                files_changed: FilesChanged::Paths(vec![text.clone()]),
                ci_failures: vec![CiFailure { cause: text.clone(), ..CiFailure::default() }],
                timeline: vec![span(Activity::Ci), span(Activity::Agent(Role::CiFix))],
                ..Record::default()
            };
            let state = State {
                blocking_condition: Some(text.clone()),
                stories: vec![story],
                halts: vec![HaltEntry { evidence: Some(text), ..HaltEntry::default() }],
                ..State::default()
            };
            prop_assert_eq!(parse(&render(&state)), Ok(state));
        }
    }
}
