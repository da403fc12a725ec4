//! Follows one run of an agent: from lines of output to progress, a transcript and an outcome.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::adapter::{Adapter, Entry, Handover, Profile, Record};
use super::transcript::Transcript;
use super::{Conversation, Failure, Progress, TRANSCRIPT_FILE, Task, Usage, answer};
use crate::files::remove_if_present;
use crate::process::{Exit, Flow, Stream, Tail};
use crate::secrets::Secrets;
use crate::settings::AgentSettings;
use crate::text;

const ACTIVITY_CHARS: usize = 160;
const FAILURE_CHARS: usize = 600;
/// Of each tool's output, in the transcript.
const TOOL_OUTPUT_CHARS: usize = 4000;
const STDERR_BYTES: usize = 16 * 1024;
/// Plain output is reported as activity no more often than this.
const ACTIVITY_GAP: Duration = Duration::from_millis(200);

pub struct Session<'a> {
    profile: &'a Profile,
    adapter: Box<dyn Adapter>,
    secrets: &'a Secrets,
    observe: &'a dyn Fn(Progress),
    result_file: PathBuf,
    transcript: Transcript<'a>,
    stderr: Tail,
    record: Record,
    reported: (Option<Conversation>, Usage),
    last_plain_activity: Option<Instant>,
    /// The final message whose answer is in the result file.
    saved: Option<String>,
    /// Why the result file could not be written.
    unsaved: Option<io::Error>,
}

impl<'a> Session<'a> {
    pub fn new(
        profile: &'a Profile,
        adapter: Box<dyn Adapter>,
        task: &Task<'_>,
        secrets: &'a Secrets,
        observe: &'a dyn Fn(Progress),
    ) -> Self {
        let mut transcript = Transcript::open(&task.folder.join(TRANSCRIPT_FILE), secrets);
        let verb = if task.resume.is_some() { "continues" } else { "starts" };
        let now = jiff::Timestamp::now();
        transcript.line(&format!("--- {} {verb} {} at {now:.0}", profile.kind, task.role));
        Self {
            profile,
            adapter,
            secrets,
            observe,
            result_file: task.result_file(),
            transcript,
            stderr: Tail::new(STDERR_BYTES),
            record: Record::resuming(task.resume),
            reported: Default::default(),
            last_plain_activity: None,
            saved: None,
            unsaved: None,
        }
    }

    pub fn read(&mut self, stream: Stream, line: &str) -> Flow {
        let has_events = self.profile.handover != Handover::File;
        if stream == Stream::Stderr {
            self.stderr.push(line.as_bytes());
            self.stderr.push(b"\n");
        }
        if !has_events {
            self.read_plain(line);
        } else if stream == Stream::Stderr || !line.starts_with('{') {
            self.transcript.line(line);
        } else if let Ok(event) = serde_json::from_str::<Value>(line) {
            if !self.record.hopeless {
                self.adapter.read(&event, &mut self.record);
                self.publish();
            }
        } else {
            self.transcript.line("[an event that was too long or not JSON]");
        }
        if self.record.hopeless { Flow::Stop } else { Flow::Continue }
    }

    fn read_plain(&mut self, line: &str) {
        self.transcript.line(line);
        let is_due = self.last_plain_activity.is_none_or(|last| last.elapsed() >= ACTIVITY_GAP);
        if is_due && !line.trim().is_empty() {
            self.report_activity(line);
            self.last_plain_activity = Some(Instant::now());
        }
    }

    /// Whether the agent has said all that it has to say, and only has to exit.
    pub fn seems_done(&self, for_at_least: Duration) -> bool {
        if self.profile.handover == Handover::File {
            self.last_plain_activity.is_none_or(|last| last.elapsed() >= for_at_least)
                && answer::is_written(&self.result_file)
        } else {
            !self.record.is_open()
        }
    }

    /// Passes on whatever is new in the record.
    fn publish(&mut self) {
        for entry in std::mem::take(&mut self.record.entries) {
            self.log(&entry);
        }
        // Spending comes first. After a crash between the two, it is counted twice, never lost.
        if self.record.spent != self.reported.1 {
            (self.observe)(Progress::Spent(self.record.spent));
        }
        if let Some(conversation) = &self.record.conversation
            && self.record.conversation != self.reported.0
        {
            (self.observe)(Progress::Conversation(conversation.clone()));
        }
        self.reported = (self.record.conversation.clone(), self.record.spent);
        self.save_answer();
    }

    /// Keeps the result file in step with the agent, which may go back to work or answer again.
    fn save_answer(&mut self) {
        let Record { outcome, message, .. } = &self.record;
        let last = Some(message).filter(|text| *outcome == Some(Ok(())) && !text.is_empty());
        if last == self.saved.as_ref() {
            return;
        }
        self.saved = last.cloned();
        // What holds no answer is saved as it is, so that validation can say what is wrong with it.
        self.unsaved = match last.map(|text| answer::find(text).unwrap_or(text)) {
            Some(answer) => answer::save(&self.result_file, answer, self.secrets).err(),
            None => remove_if_present(&self.result_file).err(),
        };
    }

    fn log(&mut self, entry: &Entry) {
        let (prefix, body, limit) = match entry {
            Entry::Said(body) => ("", body, usize::MAX),
            Entry::Called(body) => ("> ", body, TOOL_OUTPUT_CHARS),
            Entry::Saw(body) => ("    ", body, TOOL_OUTPUT_CHARS),
            Entry::Notice(body) => ("! ", body, TOOL_OUTPUT_CHARS),
        };
        for line in text::clip(&self.clean(body), limit).trim_end().lines() {
            self.transcript.line(&format!("{prefix}{line}"));
        }
        if !matches!(entry, Entry::Saw(_)) && !body.starts_with('{') {
            self.report_activity(body);
        }
    }

    fn report_activity(&self, activity: &str) {
        (self.observe)(Progress::Activity(text::line(&self.clean(activity), ACTIVITY_CHARS)));
    }

    /// Comes before any cut, which could leave half a secret unrecognised.
    fn clean(&self, text: &str) -> String {
        self.secrets.redact(&text::plain(text)).into_owned()
    }

    /// Decides how the run ended. `lingered` says that we stopped it once it seemed done.
    pub fn conclude(
        mut self,
        exit: Exit,
        lingered: bool,
        settings: &AgentSettings,
    ) -> Result<(), Failure> {
        let stderr = self.stderr.take();
        let stderr = self.clean(&stderr);
        self.adapter.finish(exit, &stderr, &mut self.record);
        self.publish();
        if self.profile.handover == Handover::File {
            let was_stopped = lingered || matches!(exit, Exit::TimedOut | Exit::Idle);
            if exit.success() || (was_stopped && answer::is_written(&self.result_file)) {
                self.record.succeed();
                self.unsaved = answer::adopt(&self.result_file, self.secrets).err();
            }
        }
        let mut failure = match (self.record.outcome.take(), exit) {
            (Some(Ok(())), _) => match self.unsaved.take() {
                None => return Ok(()),
                Some(error) => Failure::Other(format!(
                    "could not write {}: {error}",
                    self.result_file.display()
                )),
            },
            // On being stopped, some CLIs report an error that only says so.
            (None | Some(Err(Failure::Other(_))), Exit::TimedOut) => {
                Failure::TimedOut(settings.timeout)
            }
            (None | Some(Err(Failure::Other(_))), Exit::Idle) => {
                Failure::Idle(settings.idle_timeout)
            }
            (Some(Err(failure)), _) => failure,
            (None, _) => Failure::Other(unexplained(exit, &stderr)),
        };
        if let Some(text) = failure.text_mut() {
            *text = text::line(&self.clean(text), FAILURE_CHARS);
        }
        self.transcript.line(&format!("--- failed: {failure}"));
        let _ = remove_if_present(&self.result_file);
        Err(failure)
    }
}

fn unexplained(exit: Exit, stderr: &str) -> String {
    match text::tail(stderr.trim(), FAILURE_CHARS - 100) {
        "" => format!("the agent {exit} before it had finished"),
        last_words => format!("the agent {exit}: {last_words}"),
    }
}
