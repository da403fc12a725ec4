//! A run as seen from another terminal.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Serialize;

use super::board::Board;
use super::live::Live;
use super::{Page, Tone, Viewport, ending};
use crate::state::{Owner, RunStatus, State, StopRequest, Summary};

/// The state file, and what only the loop and its lock can tell. Also the shape of `status --json`.
#[derive(Serialize)]
pub struct Status {
    pub running: bool,
    /// The state says `in_progress`, but no loop is alive.
    dead: bool,
    process: Option<Owner>,
    stop_requested: Option<StopRequest>,
    /// What each story in flight is doing.
    live: BTreeMap<String, Live>,
    #[serde(skip)]
    resume: String,
    #[serde(flatten)]
    state: Rc<State>,
    summary: Summary,
}

impl Status {
    pub fn new(
        state: Rc<State>,
        process: Option<Owner>,
        stop: Option<StopRequest>,
        live: BTreeMap<String, Live>,
        resume: String,
    ) -> Self {
        Self {
            running: process.is_some(),
            dead: process.is_none() && state.status == RunStatus::InProgress,
            process,
            stop_requested: process.and(stop),
            live,
            resume,
            summary: state.summary(),
            state,
        }
    }

    /// Whether this differs from `earlier` in more than an agent's latest words and tokens.
    pub fn is_news_since(&self, earlier: &Self) -> bool {
        let outline = |status: &Self| -> Vec<_> {
            let of = |live: &Live| {
                let activity = live.step.as_ref().map(|step| step.activity);
                (activity, live.waiting.clone(), live.checks.clone())
            };
            status.live.values().map(of).collect()
        };
        (self.process, self.stop_requested, &self.state, outline(self))
            != (earlier.process, earlier.stop_requested, &earlier.state, outline(earlier))
    }

    /// The stories take at most `height` lines.
    pub fn render(&self, view: &Viewport, height: usize) -> Page {
        let mut page = view.page();
        let state = &*self.state;
        if !state.stories.is_empty() {
            Board::of(state, self.running, &self.live).draw(&mut page, view, height);
            page.gap();
        }
        if !state.set_aside.is_empty() {
            let keys: Vec<&str> = state.set_aside.iter().map(|story| story.key.as_str()).collect();
            page.hang(Tone::Caution.of("set aside: "), Tone::Plain, keys.join(", "));
        }
        let halt = state.halts.last().filter(|halt| halt.status == RunStatus::Blocked);
        if let Some(halt) = halt.filter(|_| !self.running && state.status == RunStatus::Blocked) {
            ending::recall(&mut page, halt);
        } else {
            let (tone, label, text) = self.verdict(view);
            page.hang(tone.of(format!("{label}: ")), Tone::Plain, text);
        }
        page
    }

    fn verdict(&self, view: &Viewport) -> (Tone, &'static str, String) {
        let resume = format!("`{}` resumes it", self.resume);
        if let Some(Owner { pid, since }) = self.process {
            let stop = match self.stop_requested {
                Some(StopRequest::AfterStory) => "; stopping after the current story",
                Some(StopRequest::Now) => "; stopping",
                None => "",
            };
            return (
                Tone::Accent,
                "running",
                format!("process {pid}, since {}{stop}", view.time(since)),
            );
        }
        match self.state.status {
            RunStatus::InProgress => {
                (Tone::Bad, "not running", format!("the loop died in mid-run; {resume}"))
            }
            RunStatus::Blocked => {
                let cause =
                    self.state.blocking_condition.as_deref().unwrap_or("no cause is on record");
                (Tone::Bad, "blocked", format!("{cause}; {resume}"))
            }
            RunStatus::Done => {
                let at = self.state.finished.map(|end| format!(" at {}", view.time(end)));
                let text = format!(
                    "finished{}; `bmad-dev-loop report` has the details",
                    at.unwrap_or_default()
                );
                (Tone::Good, "done", text)
            }
            RunStatus::HaltedDryRun => (Tone::Good, "halted_dry_run", "nothing was started".into()),
            RunStatus::Pending if self.state.stories.is_empty() => (
                Tone::Strong,
                "no run yet",
                "start one with story keys, like `bmad-dev-loop epic-1`".into(),
            ),
            RunStatus::Pending => (Tone::Caution, "not running", resume),
        }
    }
}
