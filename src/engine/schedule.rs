//! Keeps up to `jobs` stories in flight, in the order of the plan.

use std::cell::Cell;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Notify;

use super::halt::{Condition, Halt};
use super::run::Run;
use super::{phases, worktree};
use crate::state::StopRequest;

/// A HALT, and the story that it befell.
pub struct Stop {
    pub halt: Halt,
    pub story: Option<usize>,
}

impl<T: Into<Halt>> From<T> for Stop {
    fn from(halt: T) -> Self {
        Self { halt: halt.into(), story: None }
    }
}

/// When a story blocks, those before it still land. Those after it are put down where they are.
pub async fn deliver_all(run: &Run<'_>) -> Result<(), Stop> {
    let (mut next, total) =
        (run.ledger().state().current_index, run.ledger().state().stories.len());
    worktree::make_all(run, total.saturating_sub(next)).await?;
    let (end, end_moved) = (Cell::new(total), Notify::new());
    let deliver = async |index| {
        let cut_off = async {
            while index < end.get() {
                end_moved.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = cut_off => (index, Ok(())),
            outcome = phases::deliver(run, index) => (index, outcome),
        }
    };

    let (mut in_flight, mut stop) = (FuturesUnordered::new(), None);
    loop {
        while next < end.get() && in_flight.len() < run.workflow().jobs {
            in_flight.push(deliver(next));
            next += 1;
        }
        let Some((index, outcome)) = in_flight.next().await else {
            return stop.map_or(Ok(()), Err);
        };
        let is_stop_requested = || run.site.home.stop_request() == Some(StopRequest::AfterStory);
        stop = Some(match outcome {
            Err(halt) => Stop { halt, story: Some(index) },
            Ok(()) if index + 1 < end.get() && is_stop_requested() => Condition::Stopped.into(),
            Ok(()) => continue,
        });
        end.set(index);
        end_moved.notify_waiters();
    }
}
