//! Moving a story's own commits onto other commits, and what to do when they conflict.

use std::fs;
use std::path::PathBuf;

use super::{Foundation, Story};
use crate::agent::prompt::Brief;
use crate::engine::halt::{Condition, Halt};
use crate::engine::message;
use crate::engine::run::Run;
use crate::git::MergedTree;
use crate::project::board;
use crate::settings::Role;

/// A conflict with other people's changes, which no agent has been allowed to resolve.
pub struct Conflict {
    files: Vec<PathBuf>,
}

enum Replayed {
    Clean(String),
    Conflicted(MergedTree),
}

impl Story<'_> {
    /// Puts the story on a new foundation. A clean move keeps its review, and a resolved conflict
    /// does not.
    pub async fn rebase(&self, onto: Foundation) -> Result<Result<(), Conflict>, Halt> {
        let (old_base, head) = (self.base_commit(), self.head());
        let Foundation { commit: new_base, built_on } = onto;
        if new_base == old_base {
            return self.update(|record| record.work.built_on = built_on).map(Ok);
        }
        let replayed = self.replay(&old_base, &head, &new_base).await?;
        if let Replayed::Conflicted(merged) = &replayed
            && !self.run.workflow().resolve_conflicts
            && self.others_changed(&merged.conflicts).await?
        {
            return Ok(Err(Conflict { files: merged.conflicts.clone() }));
        }
        self.repo().save(&self.key, "before-rebase", &head).await?;
        let stand_on_it = |record: &mut crate::state::Record| {
            (record.work.base_commit, record.work.built_on) = (Some(new_base.clone()), built_on);
        };
        match replayed {
            Replayed::Clean(commit) => self.move_to_equivalent(&commit, stand_on_it).await?,
            Replayed::Conflicted(MergedTree { tree, conflicts }) => {
                let message = "Unresolved conflicts";
                let marked = self.repo().private_commit(&tree, Some(&new_base), message).await?;
                self.move_to(&marked, |record| {
                    stand_on_it(record);
                    record.work.reviewed_commit = None;
                    record.work.conflicts =
                        conflicts.iter().map(|path| path.display().to_string()).collect();
                })
                .await?;
                self.resolve_conflicts().await?;
            }
        }
        Ok(Ok(()))
    }

    /// Has an agent resolve the conflicts on record, and makes the result the story's one commit.
    pub async fn resolve_conflicts(&self) -> Result<(), Halt> {
        let work = self.record().work;
        if work.conflicts.is_empty() {
            return Ok(());
        }
        if work.uncommitted.is_none() {
            self.ask_to_resolve(&work.conflicts).await?;
        }
        // The commit with the markers leaves the history, and its resolved files stay.
        let base = self.base_commit();
        self.tree.git.reattach(&self.branch(), &base).await?;
        self.update(|record| (record.commit, record.work.conflicts) = (Some(base), Vec::new()))?;
        self.settle().await
    }

    async fn ask_to_resolve(&self, files: &[String]) -> Result<(), Halt> {
        let top = self.tree.git.top();
        let paths = files.iter().map(|file| top.join(file).display().to_string()).collect();
        self.ask_for_work(&Brief::ConflictFix { files: paths }).await?;
        let unresolved = files.iter().find(|file| fs::read(top.join(file)).is_ok_and(has_markers));
        self.update(|record| {
            record.work.step = None;
            record.work.uncommitted = unresolved.is_none().then(|| message::feature(record));
        })?;
        let Some(file) = unresolved else { return Ok(()) };
        let cause = format!("the agent left conflict markers in {file}");
        Err(self.failure(Role::ConflictFix, cause).remedy("resolve them in the story's worktree"))
    }

    /// Puts our unpushed commits, `from` up to the head, on top of someone else's push.
    pub async fn replay_onto_theirs(
        &self,
        from: &str,
        theirs: &str,
    ) -> Result<Option<String>, Halt> {
        match self.replay(from, &self.head(), theirs).await? {
            Replayed::Clean(commit) => Ok(Some(commit)),
            Replayed::Conflicted(_) => Ok(None),
        }
    }

    pub fn halt_on(&self, conflict: &Conflict) -> Halt {
        let upstream = &self.run.site.upstream;
        let files: Vec<_> = conflict.files.iter().map(|file| file.display().to_string()).collect();
        let cause = format!("conflict with {} in {}", upstream.base, files.join(", "));
        let rebase =
            format!("git rebase --onto {} {:.12}", upstream.base_ref(), self.base_commit());
        let remedy = format!(
            "run `{rebase}` in the story's worktree and resolve it, or set `resolve_conflicts = true`"
        );
        Condition::MergeFailed(self.subject(), cause).remedy(remedy).evidence(files.join("\n"))
    }

    /// Commit by commit where that works, and otherwise as one change.
    async fn replay(&self, from: &str, to: &str, onto: &str) -> Result<Replayed, Halt> {
        let repo = self.repo();
        let (mut original, mut tip, mut tree) = (from.to_owned(), onto.to_owned(), None);
        let mut is_linear = true;
        for commit in repo.commits(from, to, &[]).await? {
            is_linear &= commit.first_parent == original;
            let merged = apply(self.run, &commit.first_parent, &commit.id, &tip).await?;
            if !merged.conflicts.is_empty() {
                tree = None;
                break;
            }
            tip = repo.recommit(&commit, &merged.tree, &tip).await?;
            (original, tree) = (commit.id, Some(merged.tree));
        }
        if is_linear && original == to {
            return Ok(Replayed::Clean(tip));
        }
        // A merge commit may hold changes of its own, which only the whole change shows.
        let whole = apply(self.run, from, to, onto).await?;
        if !whole.conflicts.is_empty() {
            return Ok(Replayed::Conflicted(whole));
        }
        if tree.as_ref() != Some(&whole.tree) {
            tip = repo.commit_tree(&whole.tree, &[onto], &message::feature(&self.record())).await?;
        }
        Ok(Replayed::Clean(tip))
    }

    /// Whether anyone but this run's stories has changed these files on the base.
    async fn others_changed(&self, files: &[PathBuf]) -> Result<bool, Halt> {
        let upstream = &self.run.site.upstream;
        let base = upstream.base_ref();
        let commits = self.repo().commits(&self.base_commit(), &base, files).await?;
        let state = self.run.ledger().state();
        let is_ours =
            |text: &str| state.stories.iter().any(|story| message::is_about(text, &story.key));
        Ok(!commits.iter().all(|commit| is_ours(&commit.message)))
    }
}

/// Applies a change, resolving a conflict in the sprint file row by row.
pub async fn apply(run: &Run<'_>, from: &str, to: &str, onto: &str) -> Result<MergedTree, Halt> {
    let (repo, path) = (&run.site.repo, run.board());
    let mut merged = repo.apply_change(from, to, onto).await?;
    if merged.conflicts.contains(&path) {
        let version = async |commit| repo.file(commit, &path).await.map(Option::unwrap_or_default);
        let (ancestor, edited, target) =
            tokio::try_join!(version(from), version(to), version(onto))?;
        if let Ok(rows) = board::merge_rows(&ancestor, &edited, &target) {
            let blob = repo.store_blob(rows).await?;
            merged.tree = repo.tree_with(Some(&merged.tree), &[(&path, blob)]).await?;
            merged.conflicts.retain(|conflict| *conflict != path);
        }
    }
    Ok(merged)
}

fn has_markers(bytes: Vec<u8>) -> bool {
    let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
    bytes.split(|&byte| byte == b'\n').any(is_marker)
}
