//! From the words typed and the state file to the run that should happen.

use super::halt::{Condition, Halt};
use super::{Refusal, Request, World, message};
use crate::plan::{self, Plan, PlanError, PlannedStory};
use crate::process::Environment;
use crate::project::Project;
use crate::settings::{ForgeKind, Settings};
use crate::state::{Record, SkippedStory, State, StoryStatus, Work};
use crate::{git, text};

pub enum Start {
    New(State),
    Resume(State),
    Nothing(Halt),
}

impl Start {
    pub fn into_state(self) -> Result<State, Halt> {
        match self {
            Self::New(state) | Self::Resume(state) => Ok(state),
            Self::Nothing(halt) => Err(halt),
        }
    }
}

/// Also returns what the user should be told about how their words were read.
pub fn ingest(
    world: &World,
    request: &Request,
    earlier: Option<&State>,
    board_on_base: &[u8],
) -> Result<(Start, Vec<String>), Refusal> {
    let no_merge =
        request.no_merge || request.words.is_empty() && earlier.is_some_and(|state| state.no_merge);
    let unfinished = earlier.filter(|state| state.is_unfinished());
    if let Some(state) = unfinished.filter(|_| !request.restart) {
        if !request.words.is_empty() && !was_started_by(state, &plan::normalise(&request.words)) {
            let cause = format!("an unfinished run of {} is in the way", keys_of(state).join(" "));
            let resume = request.command_to_resume();
            let restart = Request { restart: true, ..request.clone() }.command_to_start();
            let hint = format!(
                "resume it with `{resume}`, or archive it and start this one with `{restart}`"
            );
            return Err(Refusal::unusable(cause, hint));
        }
        if let Some((asked, base)) =
            request.base.as_ref().zip(state.base.as_ref()).filter(|(asked, base)| asked != base)
        {
            let cause = format!("the unfinished run is onto {base}, not {asked}");
            return Err(Refusal::unusable(
                cause,
                "leave out --base to resume it, or add --restart",
            ));
        }
        let mut state = complete(world, state.clone(), |_| true)?;
        state.no_merge = no_merge;
        state.current_index = state.current_index.min(state.stories.len());
        state.stories.iter_mut().skip(state.current_index).for_each(reopen);
        return Ok((Start::Resume(state), Vec::new()));
    }

    // With no keys, a dry run is followed by the real thing, and --restart repeats the last run.
    let repeated =
        earlier.filter(|state| request.words.is_empty() && (state.dry_run || request.restart));
    let words = repeated.map_or_else(|| request.words.clone(), keys_of);
    let plan = plan::build(&world.project, &world.settings, &words, board_on_base)?;
    let state =
        State { keys: plan::normalise(&words), no_merge, ..state_of(&world.project, &plan) };
    let start = match plan.halt {
        Some(condition) => {
            let instead = plan.instead.map(|words| request.command_for(words));
            Start::Nothing(nothing_to_do(condition, &state.skipped, instead))
        }
        None => Start::New(state),
    };
    Ok((start, plan.notices))
}

/// A run of the plan, before anything has happened in it.
pub fn state_of(project: &Project, plan: &Plan) -> State {
    let skipped = plan.skipped.iter().cloned();
    State {
        stories: plan.stories.iter().map(|story| record_of(project, story.clone())).collect(),
        skipped: skipped.map(|skip| SkippedStory { key: skip.key, reason: skip.reason }).collect(),
        ..State::default()
    }
}

/// The base's sprint file as of the last fetch, or nothing. One quick call to git, and no network.
pub async fn last_seen_board(
    project: &Project,
    settings: &Settings,
    env: &Environment,
    base: Option<&str>,
) -> Vec<u8> {
    let (remote, is_local) = (&settings.forge.remote, settings.forge.kind == ForgeKind::Local);
    let names =
        |usual: [&'static str; 2]| base.map_or(usual.to_vec(), |base| vec![base]).into_iter();
    let fetched = names(["main", "HEAD"])
        .filter(|_| !is_local)
        .map(|name| format!("refs/remotes/{remote}/{name}"));
    let refs: Vec<String> =
        fetched.chain(names(["main", "master"]).map(|name| format!("refs/heads/{name}"))).collect();
    git::first_version(&project.root, env, &refs, &project.sprint_file).await.unwrap_or_default()
}

/// The words that stand for a run. The prompt version records none, so its stories have to do.
pub fn keys_of(state: &State) -> Vec<String> {
    if state.keys.is_empty() {
        state.stories.iter().map(|story| story.key.clone()).collect()
    } else {
        state.keys.clone()
    }
}

fn was_started_by(state: &State, words: &[String]) -> bool {
    if !state.keys.is_empty() {
        return plan::normalise(&state.keys) == words;
    }
    let covers = |word: &String, story: &Record| {
        plan::names(word, story)
            || word
                .strip_prefix("epic-")
                .is_some_and(|epic| story.key.starts_with(&format!("{epic}-")))
    };
    let mut unmerged = state.stories.iter().filter(|story| !story.is_merged());
    unmerged.all(|story| words.iter().any(|word| covers(word, story)))
        && words.iter().all(|word| state.stories.iter().any(|story| covers(word, story)))
}

/// Fills in what a person or the prompt version left out of the `wanted` stories' records.
pub fn complete(
    world: &World,
    mut state: State,
    wanted: impl Fn(&Record) -> bool,
) -> Result<State, Refusal> {
    let is_bare = |&index: &usize| {
        let story = &state.stories[index];
        story.row.is_empty() && !story.is_merged() && wanted(story)
    };
    let bare: Vec<usize> = (state.current_index..state.stories.len()).filter(is_bare).collect();
    if bare.is_empty() {
        return Ok(state);
    }
    let keys: Vec<&str> = bare.iter().map(|&index| state.stories[index].key.as_str()).collect();
    for (index, found) in bare.iter().copied().zip(plan::look_up(&world.project, &keys)?) {
        let previous = index.checked_sub(1).map(|previous| state.stories[previous].key.clone());
        let story = &mut state.stories[index];
        let Some(found) = found.map(|found| record_of(&world.project, found)) else {
            let cause =
                format!("loop-status.yaml lists story {}, which the sprint file lacks", story.key);
            return Err(Refusal::unusable(
                cause,
                format!("set it aside with `bmad-dev-loop skip {}`", story.key),
            ));
        };
        (story.row, story.path, story.depends_on) =
            (found.row, found.path, Vec::from_iter(previous));
        if story.title.is_empty() {
            story.title = found.title;
        }
    }
    Ok(state)
}

/// Readies a record for a resume. Where a person has edited its status, the status wins.
fn reopen(story: &mut Record) {
    if story.status == StoryStatus::Blocked {
        let has_pull = if story.pr_number.is_some() {
            StoryStatus::PrCreated
        } else {
            StoryStatus::DevInProgress
        };
        story.status = story.blocked_in.unwrap_or(has_pull);
    }
    story.blocked_in = None;
    let has_branch = story.work.base_commit.is_some();
    match story.status {
        StoryStatus::Pending => {
            let Record { key, title, path, row, depends_on, tokens, cost_usd, work, .. } =
                std::mem::take(story);
            // A new revision tells the stories built on the old work that it is gone.
            let work = Work { revision: work.revision + u32::from(has_branch), ..Work::default() };
            *story = Record {
                key,
                title,
                path,
                row,
                depends_on,
                tokens,
                cost_usd,
                work,
                ..Record::default()
            };
        }
        StoryStatus::DevInProgress if story.work.uncommitted.is_none() => story.dev_summary = None,
        StoryStatus::DevInProgress | StoryStatus::Merged => {}
        _ if has_branch && story.dev_summary.is_none() => {
            story.dev_summary = Some(String::new());
            (story.work.step, story.work.uncommitted) = (None, Some(message::feature(story)));
        }
        _ => {}
    }
}

fn record_of(project: &Project, story: PlannedStory) -> Record {
    let PlannedStory { key, row, title, path, depends_on, .. } = story;
    let path =
        path.unwrap_or_else(|| project.artifacts.join(format!("{}.md", git::ref_component(&row))));
    Record { key, title: text::line(&title, 200), path, row, depends_on, ..Record::default() }
}

fn nothing_to_do(
    condition: plan::Condition,
    skipped: &[SkippedStory],
    instead: Option<String>,
) -> Halt {
    let remedy = instead.map_or(plan::NO_WORK_LEFT.to_owned(), |command| {
        format!("name stories or an epic to deliver, as in `{command}`")
    });
    let skips: Vec<String> =
        skipped.iter().map(|skip| format!("{}: {}", skip.key, skip.reason)).collect();
    Condition::NothingToDo(condition).remedy(remedy).evidence(skips.join("\n"))
}

impl From<PlanError> for Refusal {
    fn from(error: PlanError) -> Self {
        // Each ends with its own remedy.
        Self::unusable(error, "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn story(key: &str, status: StoryStatus) -> Record {
        Record { key: key.into(), status, ..Record::default() }
    }

    #[test]
    fn a_run_with_no_keys_on_record_is_known_by_its_stories() {
        let stories = vec![story("4-1", StoryStatus::Merged), story("4-2", StoryStatus::Pending)];
        let state = State { stories, ..State::default() };
        let resumes = |words: &[&str]| {
            was_started_by(&state, &words.iter().map(ToString::to_string).collect::<Vec<_>>())
        };
        assert!(resumes(&["epic-4"]) && resumes(&["4-1", "4-2"]) && resumes(&["4-2"]));
        assert!(!resumes(&["epic-40"]) && !resumes(&["4-1"]) && !resumes(&["4-2", "4-3"]));
    }

    #[test]
    fn a_story_set_back_to_pending_forgets_its_progress_but_not_its_cost() {
        let mut record =
            Record { pr_number: Some(3), tokens: 9, ..story("4-1", StoryStatus::Pending) };
        reopen(&mut record);
        assert_eq!((record.pr_number, record.tokens), (None, 9));
    }
}
