//! The HALT protocol, and the only way for a run to end: record it, then follow `on_complete`.

use std::fs;
use std::pin::Pin;

use super::halt::{Condition, Halt};
use super::run::{Office, Run};
use super::schedule::Stop;
use super::story::Story;
use super::worktree::Worktree;
use super::{Ending, Event, Request, World, instruction};
use crate::state::{HaltEntry, Record, RunStatus, State, StateFile, StoryStatus};
use crate::text;

const MAX_CONDITION_CHARS: usize = 600;
const MAX_EVIDENCE_BYTES: usize = 4000;

/// Leaves each unfinished story's worktree fit for a person to work in, with its changes also saved
/// to a ref, and removes the worktrees that the next run will not need.
pub async fn park(run: &Run<'_>) {
    let in_flight: Vec<(usize, Record)> = {
        let state = run.ledger().state();
        let stories = state.stories.iter().cloned().enumerate();
        stories.filter(|(_, story)| story.work.worktree.is_some()).collect()
    };
    for (index, record) in
        in_flight.iter().filter(|(_, story)| !story.is_merged() && story.work.base_commit.is_some())
    {
        let put_down = async {
            let story = Story::open(run, *index).await?;
            if !story.tree.was_moving() {
                story.rein_in().await?;
                story.tree.save_changes(&story.key, "unfinished").await?;
            }
            Ok::<(), Halt>(())
        };
        if let Err(halt) = put_down.await {
            run.office.herald.warn(Some(&record.key), halt.condition.to_string());
        }
    }
    for entry in fs::read_dir(&run.worktrees).into_iter().flatten().flatten() {
        let slot = entry.file_name().to_str().and_then(|name| name.parse::<usize>().ok());
        let is_spare = slot > Some(run.workflow().jobs)
            && in_flight.iter().all(|(_, story)| story.work.worktree != slot);
        if is_spare
            && let Some(spare) = Worktree::existing(&run.site.repo, &entry.path()).await
            && spare.save_changes("worktree", "uncommitted").await.is_ok()
        {
            let _ = run.site.repo.remove_worktree(&entry.path()).await;
        }
    }
}

pub async fn conclude(
    office: &Office<'_>,
    request: &Request,
    run: Option<&Run<'_>>,
    outcome: Result<(), Stop>,
    interrupt: Pin<&mut impl Future<Output = i32>>,
) -> Ending {
    let (world, ledger) = (office.world, &office.ledger);
    let workflow = &world.settings.workflow;
    let condition = outcome.as_ref().err().map(|stop| (*stop.halt.condition).clone());
    let mut entry = HaltEntry { at: world.now(), ..HaltEntry::default() };
    entry.status = match outcome {
        Ok(()) if workflow.dry_run => {
            let command = request.command_to_start();
            entry.next = Some(format!("with `dry_run` off, `{command}` does it for real"));
            RunStatus::HaltedDryRun
        }
        Ok(()) => RunStatus::Done,
        Err(stop) => {
            explain(&mut entry, office, request, run, stop);
            RunStatus::Blocked
        }
    };
    let is_recorded = ledger.has_begun() || !workflow.dry_run && has_no_earlier_run(world);
    if is_recorded && let Err(halt) = ledger.update(|state| record(state, &entry)) {
        office.herald.warn(None, format!("this ending was not recorded: {}", halt.condition));
    }

    if !workflow.on_complete.trim().is_empty() {
        let agent_may_work =
            !workflow.dry_run && condition.as_ref().is_none_or(Condition::leaves_agents_usable);
        let done = agent_may_work
            && tokio::select! {
                done = instruction::on_complete(office, &workflow.on_complete, &entry) => done,
                _ = interrupt => false,
            };
        office.supervisor.quiet().await;
        if !done {
            office.herald.emit(Event::Instruction { text: workflow.on_complete.clone() });
        } else if is_recorded {
            // Writes what the instruction cost.
            let _ = ledger.update(|_| ());
        }
    }

    let state = ledger.state().clone();
    let passed_over =
        state.stories.iter().take(state.current_index).filter(|story| !story.is_merged());
    let ending = Ending {
        halt: entry,
        signal: condition.and_then(|condition| match condition {
            Condition::Interrupted { signal } => Some(signal),
            _ => None,
        }),
        summary: run.map(|_| state.summary()),
        set_aside: state
            .set_aside
            .iter()
            .chain(passed_over)
            .map(|story| story.key.clone())
            .collect(),
    };
    office.herald.close(Event::Halted(ending.clone().into())).await;
    ending
}

/// Only then may a HALT that comes before the run has begun take the state file.
fn has_no_earlier_run(world: &World) -> bool {
    let earlier = StateFile::new(world.project.root.join(world.project.state_file())).load();
    let is_empty = |state: State| state.stories.is_empty() && state.set_aside.is_empty();
    earlier.is_ok_and(|earlier| earlier.is_none_or(is_empty))
}

/// Says what happened, the evidence, where the work is, and how to go on.
fn explain(
    entry: &mut HaltEntry,
    office: &Office<'_>,
    request: &Request,
    run: Option<&Run<'_>>,
    stop: Stop,
) {
    let Halt { condition, evidence, remedy } = stop.halt;
    let clean = |text: &str| office.herald.clean(text);
    entry.blocking_condition =
        Some(text::line(&clean(&condition.to_string()), MAX_CONDITION_CHARS));
    entry.evidence = evidence.map(|evidence| abridge(clean(&evidence).trim()));
    let command =
        if run.is_some() { request.command_to_resume() } else { request.command_to_start() };
    entry.next = Some(match (remedy, *condition) {
        (Some(remedy), Condition::NothingToDo(_)) => remedy,
        (Some(remedy), _) => format!("{}, then run `{command}`", clean(&remedy)),
        (None, _) => format!("run `{command}` to go on"),
    });

    let Some(run) = run else { return };
    let state = office.ledger.state();
    let current = || {
        state.resume_index().filter(|&index| state.stories[index].status != StoryStatus::Pending)
    };
    let Some(story) = stop.story.or_else(current).map(|index| &state.stories[index]) else {
        return;
    };
    entry.story = Some(story.key.clone());
    if let (Some(slot), Some(branch), Some(_)) =
        (story.work.worktree, &story.branch, &story.work.base_commit)
    {
        entry.work.push(format!("worktree {}", run.worktrees.join(slot.to_string()).display()));
        entry.work.push(format!("branch {branch}"));
    }
    entry.work.extend(story.pr_url.iter().map(|url| format!("pull request {url}")));
}

fn record(state: &mut State, entry: &HaltEntry) {
    state.status = entry.status;
    state.started.get_or_insert(entry.at);
    state.finished = (entry.status == RunStatus::Done).then_some(entry.at);
    state.blocking_condition.clone_from(&entry.blocking_condition);
    if let Some(story) =
        state.stories.iter_mut().find(|story| Some(&story.key) == entry.story.as_ref())
    {
        story.reach(StoryStatus::Blocked);
    }
    state.halts.push(entry.clone());
}

impl Request {
    /// The command that makes this request again.
    pub fn command_to_start(&self) -> String {
        let base = self.base.iter().flat_map(|base| ["--base", base]);
        let words = self.words.iter().map(String::as_str).chain(base);
        let flags = self.flags.iter().map(String::as_str);
        command_line(words.chain(self.restart.then_some("--restart")).chain(flags))
    }

    /// The command that goes on with the run, once that has begun.
    pub fn command_to_resume(&self) -> String {
        command_line(self.unconfirmed_flags())
    }

    /// The same command for other stories, to which nobody has agreed yet.
    pub(super) fn command_for(&self, words: Vec<String>) -> String {
        let flags = self.unconfirmed_flags().map(str::to_owned).collect();
        Self { words, flags, ..self.clone() }.command_to_start()
    }

    fn unconfirmed_flags(&self) -> impl Iterator<Item = &str> {
        self.flags.iter().map(String::as_str).filter(|&flag| flag != "--yes")
    }
}

fn command_line<'a>(arguments: impl Iterator<Item = &'a str>) -> String {
    let words: Vec<&str> = ["bmad-dev-loop"].into_iter().chain(arguments).collect();
    shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" "))
}

/// The first line says what the evidence is, and a log says most at its end.
fn abridge(evidence: &str) -> String {
    if evidence.len() <= MAX_EVIDENCE_BYTES {
        return evidence.to_owned();
    }
    let first = text::clip(evidence.lines().next().unwrap_or_default(), 200);
    format!("{first}\n…{}", text::tail(evidence, MAX_EVIDENCE_BYTES))
}
