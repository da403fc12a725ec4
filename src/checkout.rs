//! Fast-forwarding the user's base branch, which is usually checked out and dirty.

use std::fs;
use std::path::{Path, PathBuf};

use crate::files::write_durably;
use crate::git::{Change, GitError, Repo, Result};
use crate::project::board;

/// Refs to the versions of story files that were carried into a worktree. Such a version lives on
/// in its story, so the merged file may replace it.
pub const CARRIED: &str = "refs/bmad-dev-loop/carried/";

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("it has commits of its own; `git pull --rebase` will bring it up to date")]
    Diverged,
    #[error("uncommitted changes are in the way: {}", .0.join(", "))]
    Files(Vec<String>),
    #[error("a rebase or merge is under way in the checkout")]
    Busy,
    #[error("{0}")]
    Refused(String),
}

/// Moves `branch` forward to `to`, together with its files if it is checked out. The user's edits
/// of the sprint file `board` are kept row by row. Any other edit in the way leaves all as it was.
pub async fn advance(
    repo: &Repo,
    branch: &str,
    to: &str,
    board: &Path,
) -> Result<Result<(), Obstacle>> {
    let Some((tip, place)) = repo.branch(branch).await? else { return Ok(Ok(())) };
    if tip == to {
        return Ok(Ok(()));
    }
    if !repo.is_ancestor(&tip, to).await? {
        return Ok(Err(Obstacle::Diverged));
    }
    match place {
        // A rebase detaches `HEAD`, and would move the branch back when it ends.
        _ if repo.is_rebasing(branch) => Ok(Err(Obstacle::Busy)),
        None => repo.move_ref(&format!("refs/heads/{branch}"), &tip, to).await.map(Ok),
        Some(place) if place == repo.top() => fast_forward(repo, &tip, to, board).await,
        Some(place) => fast_forward(&repo.at(&place).await?, &tip, to, board).await,
    }
}

/// No file is ever taken away, so a crash at any point leaves a checkout that this can finish.
async fn fast_forward(
    repo: &Repo,
    from: &str,
    to: &str,
    board: &Path,
) -> Result<Result<(), Obstacle>> {
    if repo.is_mid_operation() {
        return Ok(Err(Obstacle::Busy));
    }
    let (incoming, mut in_the_way) =
        tokio::try_join!(repo.changed_paths(from, to), repo.changes(&[]))?;
    let incoming: std::collections::HashSet<_> = incoming.into_iter().collect();
    in_the_way.retain(|change| incoming.contains(&change.path));

    let (mut theirs, mut blocked, mut merged_board) = (Vec::new(), Vec::new(), None);
    for Change { path, partly_staged, .. } in &in_the_way {
        let Ok(blob) = repo.store_file(path).await else {
            blocked.push(path.display().to_string());
            continue;
        };
        let arriving = repo.resolve(&format!("{to}:{}", path.display())).await?;
        let can_yield =
            if arriving.is_none() || *partly_staged && !repo.is_staged_from(to, path).await? {
                false
            } else if path == board {
                merged_board = merge_board(repo, from, to, board).await?;
                merged_board.is_some()
            } else {
                arriving.as_ref() == Some(&blob) || repo.has_ref_to(CARRIED, &blob).await?
            };
        if can_yield {
            theirs.push((path.as_path(), blob));
        } else {
            blocked.push(path.display().to_string());
        }
    }
    if !blocked.is_empty() {
        return Ok(Err(Obstacle::Files(blocked)));
    }

    let paths: Vec<PathBuf> = theirs.iter().map(|(path, _)| path.to_path_buf()).collect();
    let outcome = async {
        if !theirs.is_empty() {
            let tree = repo.tree_with(None, &theirs).await?;
            let saved = repo
                .private_commit(&tree, None, "Uncommitted files, before a fast-forward")
                .await?;
            repo.save("checkout", "uncommitted", &saved).await?;
            // Where the index already holds what is arriving, git leaves the file itself alone.
            repo.stage_from(to, &paths).await?;
        }
        let stories: Vec<PathBuf> = paths.iter().filter(|path| *path != board).cloned().collect();
        if !stories.is_empty() {
            repo.restore_from(to, &stories).await?;
        }
        if let Some(merged) = merged_board {
            write_durably(&repo.top().join(board), &merged)?;
        }
        repo.fast_forward(to).await
    };
    match outcome.await {
        Err(GitError::Failed { output, .. }) => {
            if !paths.is_empty() {
                let _ = repo.stage_from(from, &paths).await;
            }
            Ok(Err(Obstacle::Refused(format!("git refused: {}", output.trim()))))
        }
        other => other.map(Ok),
    }
}

/// The arriving sprint file with the user's edits put back, unless that would lose one of them.
async fn merge_board(repo: &Repo, from: &str, to: &str, path: &Path) -> Result<Option<Vec<u8>>> {
    let (ancestor, arriving) =
        tokio::try_join!(repo.file_as_checked_out(from, path), repo.file_as_checked_out(to, path))?;
    Ok(board::merge_rows(&ancestor, &fs::read(repo.top().join(path))?, &arriving).ok())
}
