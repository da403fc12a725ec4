//! The plan as it is shown before a run.

use std::path::Path;

use super::run::{Office, Run};
use super::worktree::setup_for;
use super::{Proposal, ProposedStory, preflight};
use crate::forge::Location;
use crate::git::Repo;
use crate::state::{Record, State};

pub fn for_run(run: &Run<'_>, state: &State, resumed: bool) -> Proposal {
    let mut proposal = common(run.office, state, resumed);
    proposal.forge = Some(run.site.forge.name());
    let workflow = run.workflow();
    if !run.site.rules.has_ci
        && workflow.ci_command.is_empty()
        && workflow.required_checks.is_empty()
    {
        let warning = "the forge shows no sign of CI, and nothing merges unchecked; add CI or set `ci_command`";
        proposal.warnings.push(warning.to_owned());
    }
    proposal
}

/// Says what can be known with no network and no agent started.
pub async fn for_dry_run(
    office: &Office<'_>,
    repo: Option<Repo>,
    state: &State,
    resumed: bool,
) -> Proposal {
    let mut proposal = Proposal { dry_run: true, ..common(office, state, resumed) };
    if let Err(missing) = &office.crew {
        proposal.warnings.push(format!("{}; {}", missing.problem.cause, missing.problem.hint));
    }
    if let Some(repo) = repo {
        match preflight::locate(office.world, &repo).await {
            Ok(Location::Local) => proposal.forge = Some("local".to_owned()),
            Ok(Location::Hosted(hosted)) => proposal.forge = Some(hosted.to_string()),
            Err(problem) => proposal.warnings.push(format!("{}; {}", problem.cause, problem.hint)),
        }
        if proposal.base.is_none() {
            proposal.base = repo.local_base().await.ok().flatten();
        }
    }
    proposal
}

fn common(office: &Office<'_>, state: &State, resumed: bool) -> Proposal {
    let (project, workflow) = (&office.world.project, &office.world.settings.workflow);
    let crew = office.crew.as_ref().ok();
    let setup = setup_for(&workflow.setup_command, &project.root).map(|(command, _)| command);
    let commands = [
        ("setup_command", &setup.unwrap_or_default()),
        ("verify_command", &workflow.verify_command),
        ("ci_command", &workflow.ci_command),
        ("notify_command", &workflow.notify_command),
    ];
    let commands = commands.into_iter().filter(|(_, command)| !command.is_empty());
    Proposal {
        resumed,
        sprint_file: project.sprint_file.clone(),
        stories: state.stories.iter().map(|story| proposed(story, &project.root)).collect(),
        skipped: state.skipped.clone(),
        agents: crew.map(|crew| crew.proposed()).unwrap_or_default(),
        dev_method: crew.map(|crew| crew.dev_method.to_string()),
        base: state.base.clone(),
        merge_strategy: workflow.merge_strategy,
        merges: workflow.merge,
        jobs: workflow.jobs,
        commands: commands.map(|(name, command)| (name, office.herald.clean(command))).collect(),
        ..Proposal::default()
    }
}

fn proposed(story: &Record, root: &Path) -> ProposedStory {
    ProposedStory {
        key: story.key.clone(),
        title: story.title.clone(),
        path: story.path.clone(),
        from_backlog: story.dev_summary.is_none()
            && !story.is_merged()
            && !root.join(&story.path).exists(),
        status: story.status,
        depends_on: story.depends_on.clone(),
        pr_number: story.pr_number,
        pr_url: story.pr_url.clone(),
        usage: story.usage(),
    }
}
