//! Someone who acts on the repository while the loop runs.

use std::sync::Arc;

use super::merging::Wish;
use super::server::Shared;
use super::state::{Place, Review, State};

pub(super) const MAINTAINER: &str = "maintainer";

/// Can be moved into a hook or a thread.
#[derive(Clone)]
pub struct Person {
    login: &'static str,
    shared: Arc<Shared>,
}

impl Person {
    pub(super) fn new(login: &'static str, shared: &Arc<Shared>) -> Self {
        Self { login, shared: shared.clone() }
    }

    /// Pushes a commit that writes one file, and returns it. A new branch starts from `main`.
    pub fn push(&self, branch: &str, path: &str, content: &str) -> String {
        let bare = self.shared.current().bare.clone();
        let tip = bare.tip(branch);
        let parent = tip.clone().or_else(|| bare.tip("main")).expect("main should exist");
        let commit = bare.commit_file(&parent, path, content, self.login);
        assert!(bare.advance(branch, &tip.unwrap_or_default(), &commit), "{branch} moved");
        commit
    }

    pub fn close(&self, number: u64) {
        self.on(number, |state, index| state.pulls[index].record.open = false);
    }

    pub fn reopen(&self, number: u64) {
        self.on(number, |state, index| state.pulls[index].record.open = true);
    }

    /// Squashes the pull request, whatever the rules say, and returns the base's new commit.
    pub fn merge(&self, number: u64) -> String {
        let wish = Wish { sha: None, method: "squash", message: None, by: self.login, admin: true };
        self.on(number, |state, index| state.merge(index, &wish)).expect("it should merge")
    }

    /// Takes the pull request out of the merge queue.
    pub fn dequeue(&self, number: u64) {
        let place = Place::Removed { reason: "manual", group: None };
        self.on(number, |state, index| state.pulls[index].queue = place);
    }

    pub fn approve(&self, number: u64) {
        self.review(number, "APPROVED", "", &[]);
    }

    /// Leaves a review that neither approves nor requests changes.
    pub fn comment(&self, number: u64, text: &str) {
        self.review(number, "COMMENTED", text, &[]);
    }

    /// Requests changes, with comments as path, line and text. Returns the review's id.
    pub fn request_changes(&self, number: u64, text: &str, lines: &[(&str, u64, &str)]) -> u64 {
        self.review(number, "CHANGES_REQUESTED", text, lines)
    }

    fn review(
        &self,
        number: u64,
        verdict: &'static str,
        text: &str,
        lines: &[(&str, u64, &str)],
    ) -> u64 {
        let comments =
            lines.iter().map(|&(path, line, text)| (path.into(), line, text.into())).collect();
        self.on(number, |state, index| {
            let id = state.ci.next_id();
            let review =
                Review { id, author: self.login, state: verdict, body: text.into(), comments };
            state.pulls[index].reviews.push(review);
            id
        })
    }

    fn on<T>(&self, number: u64, act: impl FnOnce(&mut State, usize) -> T) -> T {
        let mut state = self.shared.current();
        let index = state.index(number).expect("the pull request should exist");
        act(&mut state, index)
    }
}
