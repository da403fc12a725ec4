//! Where each story stands, gathered from a run's events or from its state file.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::live::Live;
use super::units::seconds_between;
use crate::engine::{Event, ProposedStory};
use crate::state::{Record, State, StoryStatus};

#[derive(Clone, Debug, Default)]
pub struct Board {
    pub rows: Vec<Row>,
    pub started: Option<Timestamp>,
    /// When the clocks stopped, if no loop is running.
    pub ended: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub key: String,
    pub title: String,
    pub status: StoryStatus,
    pub started: Option<Timestamp>,
    pub merged: Option<Timestamp>,
    pub pr_number: Option<u64>,
    pub pr_url: Option<String>,
    pub live: Live,
}

impl Board {
    pub fn of(state: &State, running: bool, live: &BTreeMap<String, Live>) -> Self {
        let rows = state.stories.iter().map(|story| Row::recorded(story, live)).collect();
        Self { rows, started: state.started, ended: last_sign_of_life(state).filter(|_| !running) }
    }

    /// What each story in flight is doing.
    pub fn live(&self) -> BTreeMap<String, Live> {
        let in_flight = self.rows.iter().filter(|row| row.in_flight());
        in_flight.map(|row| (row.key.clone(), row.live.clone())).collect()
    }

    pub fn row(&self, key: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.key == key)
    }

    pub fn apply(&mut self, event: &Event, now: Timestamp) {
        match event {
            Event::Planned(plan) => self.rows = plan.stories.iter().map(Row::proposed).collect(),
            Event::Started => self.started = Some(now),
            Event::Halted(ending) => {
                self.ended = Some(now);
                if let Some(row) = self.row_mut(ending.halt.story.as_deref())
                    && row.status.may_become(StoryStatus::Blocked)
                {
                    row.status = StoryStatus::Blocked;
                }
            }
            _ => {
                if let Some(row) = self.row_mut(story_of(event)) {
                    row.apply(event, now);
                }
            }
        }
    }

    fn row_mut(&mut self, key: Option<&str>) -> Option<&mut Row> {
        self.rows.iter_mut().find(|row| Some(row.key.as_str()) == key)
    }

    pub fn merged(&self) -> usize {
        self.rows.iter().filter(|row| row.status == StoryStatus::Merged).count()
    }

    /// Assumes that stories go on merging at their median pace, which allows both for stories
    /// that overlap and for one that sat blocked overnight. Unknown before the first merge.
    pub fn seconds_left(&self, now: Timestamp) -> Option<f64> {
        let mut last_merge = Timestamp::MIN;
        let mut gaps = Vec::new();
        for (started, merged) in self.rows.iter().filter_map(|row| row.started.zip(row.merged)) {
            gaps.push(seconds_between(started.max(last_merge), merged));
            last_merge = merged;
        }
        gaps.sort_by(f64::total_cmp);
        let pace = *gaps.get(gaps.len().checked_sub(1)? / 2)?;
        let after_next = (self.rows.len() - self.merged()).checked_sub(1)?;
        // An overdue story is still not done.
        let next = (pace - seconds_between(last_merge, now)).max(pace / 10.0);
        Some(next + pace * after_next as f64)
    }
}

impl Row {
    fn proposed(story: &ProposedStory) -> Self {
        Self {
            key: story.key.clone(),
            title: story.title.clone(),
            status: story.status,
            pr_url: story.pr_url.clone(),
            pr_number: story.pr_number,
            live: Live { usage: story.usage, ..Live::default() },
            ..Self::default()
        }
    }

    fn recorded(story: &Record, live: &BTreeMap<String, Live>) -> Self {
        let at_rest = || Live { usage: story.usage(), ..Live::default() };
        Self {
            key: story.key.clone(),
            title: story.title.clone(),
            status: story.status,
            started: story.started_at,
            merged: story.merged_at,
            pr_number: story.pr_number,
            pr_url: story.pr_url.clone(),
            live: live.get(&story.key).cloned().unwrap_or_else(at_rest),
        }
    }

    fn apply(&mut self, event: &Event, now: Timestamp) {
        self.started.get_or_insert(now);
        self.live.apply(event);
        match event {
            Event::Status { status, .. } => self.status = *status,
            Event::PullRequest { number, url, .. } => {
                (self.pr_number, self.pr_url) = (Some(*number), Some(url.clone()));
            }
            Event::Merged { number, .. } => {
                (self.status, self.merged) = (StoryStatus::Merged, Some(now));
                self.pr_number = number.or(self.pr_number);
            }
            _ => {}
        }
    }

    pub fn in_flight(&self) -> bool {
        match self.status {
            StoryStatus::Merged | StoryStatus::Blocked => false,
            StoryStatus::Pending => self.live.step.is_some() || self.live.waiting.is_some(),
            _ => true,
        }
    }
}

/// The story whose progress an event reports.
fn story_of(event: &Event) -> Option<&str> {
    match event {
        Event::Status { key, .. }
        | Event::StepStarted { key, .. }
        | Event::AgentActivity { key, .. }
        | Event::StepFinished { key, .. }
        | Event::Spent { key, .. }
        | Event::Reviewed { key, .. }
        | Event::PullRequest { key, .. }
        | Event::Checks { key, .. }
        | Event::Waiting { key, .. }
        | Event::Merged { key, .. } => Some(key),
        _ => None,
    }
}

/// The latest moment on record. A loop that was killed wrote no ending.
pub fn last_sign_of_life(state: &State) -> Option<Timestamp> {
    let stories = state.stories.iter().flat_map(|story| {
        let worked = story.timeline.iter().map(super::timeline::end_of).max();
        [story.started_at, story.merged_at, worked]
    });
    let run = [state.started, state.finished, state.halts.last().map(|halt| halt.at)];
    stories.chain(run).flatten().max()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::page::tests::at;

    fn board(merged: &[(i64, i64)], pending: usize) -> Board {
        let done = merged.iter().map(|&(started, merged)| Row {
            status: StoryStatus::Merged,
            started: Some(at(started)),
            merged: Some(at(merged)),
            ..Row::default()
        });
        let rows = done.chain(std::iter::repeat_n(Row::default(), pending)).collect();
        Board { rows, ..Board::default() }
    }

    #[test]
    fn the_estimate_follows_the_pace_of_merges() {
        assert_eq!(board(&[], 3).seconds_left(at(50)), None);
        assert_eq!(board(&[(0, 600)], 2).seconds_left(at(700)), Some(1100.0));
        assert_eq!(board(&[(0, 600)], 1).seconds_left(at(9000)), Some(60.0));
        assert_eq!(board(&[(0, 600)], 0).seconds_left(at(600)), None);
        let overlapping = [(0, 600), (300, 900), (600, 1200)];
        assert_eq!(board(&overlapping, 2).seconds_left(at(1200)), Some(600.0));
    }
}
