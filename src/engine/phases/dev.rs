//! Phase 1: an agent implements the story, having first written it if it comes from the backlog.

use std::fs;
use std::path::PathBuf;

use crate::agent::prompt::Brief;
use crate::engine::halt::{Condition, Halt};
use crate::engine::message;
use crate::engine::story::Story;
use crate::project::build_auto::{self, Outcome};
use crate::project::{DevMethod, Workflow};
use crate::settings::Role;

pub async fn develop(story: &Story<'_>) -> Result<(), Halt> {
    if story.record().dev_summary.is_some() {
        story.resolve_conflicts().await?;
        return story.settle().await;
    }
    story.furnish().await?;
    write_story_file(story).await?;

    let brief = match story.run.crew.dev_method.clone() {
        DevMethod::BuiltIn => Brief::Dev { workflow: None },
        DevMethod::DevStory(workflow) => Brief::Dev { workflow: Some(workflow) },
        DevMethod::BuildAuto(workflow) => {
            // It refuses to start in a dirty tree.
            story.commit_as_is(&message::groundwork(&story.record())).await?;
            Brief::BuildAuto { workflow, spec: build_auto_spec(story) }
        }
    };
    let result = story.ask_for_work(&brief).await?;
    if matches!(brief, Brief::BuildAuto { .. }) {
        require_finished_spec(story)?;
    }
    let mut record = story.record();
    record.dev_summary = Some(result.summary.clone());
    story
        .commit_work(message::feature(&record), |record| record.dev_summary = Some(result.summary))
        .await
}

async fn write_story_file(story: &Story<'_>) -> Result<(), Halt> {
    let (record, office) = (story.record(), story.run.office);
    let file = story.tree.project_dir.join(&record.path);
    let is_half_written = record.work.step.is_some_and(|step| step.role == Role::Story);
    if file.is_file() && !is_half_written {
        return Ok(());
    }
    let project = &office.world.project;
    let workflow =
        project.workflow(story.run.crew.agent(Role::Story).kind(), Workflow::CreateStory);
    story.ask_for_work(&Brief::Story { workflow, epics: project.epics_documents() }).await?;
    story.update(|record| record.work.step = None)?;
    if file.is_file() {
        return Ok(());
    }
    let cause = format!("the agent did not write {}", record.path.display());
    Err(Condition::DevFailed(story.key.clone(), cause).remedy("write the story file yourself"))
}

fn build_auto_spec(story: &Story<'_>) -> Option<PathBuf> {
    let artifacts = &story.run.office.world.project.artifacts;
    build_auto::find_spec(&story.tree.project_dir, artifacts, &story.key)
}

/// `bmad-build-auto` reports in its spec's frontmatter, which outranks what the agent says of it.
fn require_finished_spec(story: &Story<'_>) -> Result<(), Halt> {
    let spec = build_auto_spec(story).map(|spec| fs::read(story.tree.project_dir.join(spec)));
    let cause = match spec.transpose()?.map(|spec| build_auto::outcome(&spec)) {
        Some(Outcome::Done) => return Ok(()),
        Some(Outcome::Blocked(reason)) => format!("bmad-build-auto is blocked: {reason}"),
        Some(Outcome::Unfinished(status)) => format!("bmad-build-auto left its spec at `{status}`"),
        None => "bmad-build-auto wrote no spec".to_owned(),
    };
    story.update(|record| record.work.step = None)?;
    let remedy = "settle it in the spec in the story's worktree, and set the spec's status back";
    Err(Condition::DevFailed(story.key.clone(), cause).remedy(remedy))
}
