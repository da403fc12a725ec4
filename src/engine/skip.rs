//! Setting a story aside, on the record, with its work kept.

use serde::Serialize;

use super::halt::Halt;
use super::worktree::{self, Worktree};
use super::{Refusal, World, ingest, sitting};
use crate::git::Repo;
use crate::plan;
use crate::state::{Home, Record, State, StateFile};

#[derive(Clone, Debug, Serialize)]
pub struct SetAside {
    pub key: String,
    /// The branch that keeps its commits, if it has any.
    pub branch: Option<String>,
    /// The ref that keeps its uncommitted work, if it had any.
    pub saved: Option<String>,
    pub pr_url: Option<String>,
    /// The stories that depended on it, and will now be built without it.
    pub dependents: Vec<String>,
}

pub async fn skip(world: &World, key: &str) -> Result<SetAside, Refusal> {
    let repo = Repo::discover(&world.project.root, &world.env, &world.supervisor).await;
    let repo =
        repo.map_err(|error| Refusal::unusable(error, "run this in the project's repository"))?;
    let _lock = sitting::lock(world, &Home::new(repo.common_dir(), repo.prefix()))?;
    let mut file = StateFile::new(world.project.root.join(world.project.state_file()));
    let Some(state) = file.load()?.filter(|state| !state.dry_run && state.resume_index().is_some())
    else {
        return Err(Refusal::unusable(
            "there is no unfinished run",
            "leave the story's key out of the next run instead",
        ));
    };
    let mut state = ingest::complete(world, state, |story| !plan::names(key, story))?;
    let is_it = |story: &Record| !story.is_merged() && plan::names(key, story);
    let Some(index) = state.stories.iter().position(is_it) else {
        let left =
            state.stories.iter().filter(|story| !story.is_merged()).map(|story| story.key.as_str());
        let hint = format!("name one of {}", left.collect::<Vec<_>>().join(", "));
        return Err(Refusal::unusable(format!("the run has no unmerged story `{key}`"), hint));
    };

    let story = state.stories[index].clone();
    let saved = save_work(world, &repo, &state, &story).await;
    let saved =
        saved.map_err(|halt| Refusal::unusable(halt.condition, halt.remedy.unwrap_or_default()))?;
    state.stories[index].work.worktree = None;
    let dependents = state.set_aside(index);
    file.save(&state)?;
    let branch = story.branch.filter(|_| story.commit != story.work.base_commit);
    Ok(SetAside { key: story.key, branch, saved, pr_url: story.pr_url, dependents })
}

/// Also lets go of the branch, so that the user can check it out.
async fn save_work(
    world: &World,
    repo: &Repo,
    state: &State,
    story: &Record,
) -> Result<Option<String>, Halt> {
    let Some(slot) = story.work.worktree else { return Ok(None) };
    let dir = worktree::folder_for(repo, &world.worktrees, state).await?.join(slot.to_string());
    let Some(tree) = Worktree::existing(repo, &dir).await else { return Ok(None) };
    let saved = tree.save_changes(&story.key, "set-aside").await?;
    tree.git.set_ref("HEAD", &tree.git.head().await?).await?;
    Ok(saved)
}
