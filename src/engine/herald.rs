//! The one way out for events: secrets are redacted, and `notify_command` hears of the big ones.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::Notify;

use super::{Event, World};
use crate::process::Job;
use crate::secrets::Secrets;
use crate::text;

/// A wait that is worth telling someone about.
const LONG_WAIT: jiff::SignedDuration = jiff::SignedDuration::from_mins(5);
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Herald<'a> {
    world: &'a World,
    pub secrets: Secrets,
    unsent: RefCell<VecDeque<Event>>,
    queued: Notify,
}

impl<'a> Herald<'a> {
    pub fn new(world: &'a World) -> Self {
        let secrets = Secrets::from_env(&world.env);
        Self { world, secrets, unsent: RefCell::default(), queued: Notify::new() }
    }

    /// Outside text, made fit for a prompt, a log or the state file.
    pub fn clean(&self, text: &str) -> String {
        self.secrets.redact(&text::plain(text)).into_owned()
    }

    pub fn emit(&self, mut event: Event) {
        if let Event::Notice { text, .. }
        | Event::Warning { text, .. }
        | Event::Waiting { reason: text, .. } = &mut event
        {
            *text = self.clean(text);
        }
        if self.is_news(&event) {
            self.unsent.borrow_mut().push_back(event.clone());
            self.queued.notify_one();
        }
        (self.world.events)(event);
    }

    pub fn notice(&self, key: Option<&str>, text: impl Into<String>) {
        self.emit(Event::Notice { key: key.map(str::to_owned), text: text.into() });
    }

    pub fn warn(&self, key: Option<&str>, text: impl Into<String>) {
        self.emit(Event::Warning { key: key.map(str::to_owned), text: text.into() });
    }

    /// Does `work`, sending notifications beside it so that a slow one holds nothing up.
    pub async fn alongside<T>(&self, work: impl Future<Output = T>) -> T {
        let finished = Notify::new();
        let work = async {
            let outcome = work.await;
            finished.notify_one();
            outcome
        };
        let send = async {
            loop {
                tokio::select! {
                    biased;
                    () = self.queued.notified() => self.send_unsent().await,
                    () = finished.notified() => return,
                }
            }
        };
        tokio::join!(work, send).0
    }

    /// Sends the last event of a run, after any warning that notifying of it may cause.
    pub async fn close(&self, event: Event) {
        if self.is_news(&event) {
            self.unsent.borrow_mut().push_back(event.clone());
        }
        self.send_unsent().await;
        (self.world.events)(event);
    }

    fn is_news(&self, event: &Event) -> bool {
        let workflow = &self.world.settings.workflow;
        let is_big = match event {
            Event::Merged { .. } | Event::Halted(_) => true,
            Event::Waiting { until: Some(until), .. } => {
                until.duration_since(self.world.now()) >= LONG_WAIT
            }
            _ => false,
        };
        is_big && !workflow.notify_command.is_empty() && !workflow.dry_run
    }

    async fn send_unsent(&self) {
        let World { project, settings, env, supervisor, .. } = self.world;
        while let Some(event) = self.next_unsent() {
            let json = serde_json::to_string(&event).unwrap_or_default() + "\n";
            let job = Job::shell(&settings.workflow.notify_command, &project.root, env.clone());
            let failure = match supervisor.capture(job.stdin(json).timeout(NOTIFY_TIMEOUT)).await {
                Ok(sent) if sent.exit.success() => continue,
                Ok(sent) => format!("{} {}", sent.exit, text::tail(&self.clean(&sent.tail), 300)),
                Err(error) => error.to_string(),
            };
            self.warn(None, format!("notify_command failed: {}", text::line(&failure, 400)));
        }
    }

    fn next_unsent(&self) -> Option<Event> {
        self.unsent.borrow_mut().pop_front()
    }
}
