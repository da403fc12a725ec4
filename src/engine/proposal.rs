//! The plan as it is shown before a run.

use std::path::Path;

use super::crew::{Crew, Missing};
use super::herald::Herald;
use super::run::{Office, Run};
use super::worktree::setup_for;
use super::{Proposal, ProposedStory, World, ingest, preflight};
use crate::forge::Location;
use crate::git::Repo;
use crate::plan::Plan;
use crate::project::{Project, setup};
use crate::state::{Record, State};

pub fn for_run(run: &Run<'_>, state: &State, resumed: bool) -> Proposal {
    let Office { world, herald, crew, .. } = run.office;
    let forge = Some(run.site.forge.name());
    let mut proposal = Proposal { resumed, forge, ..common(world, herald, crew, state) };
    if preflight::lacks_ci(run.workflow(), &run.site.rules) {
        proposal.warnings.push(preflight::NO_CI.to_owned());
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
    let Office { world, herald, crew, .. } = office;
    let mut proposal = Proposal { resumed, dry_run: true, ..common(world, herald, crew, state) };
    let Some(repo) = repo else { return proposal };
    match preflight::locate(world, &repo).await {
        Ok(Location::Hosted(hosted)) => proposal.forge = Some(hosted.to_string()),
        Ok(Location::Local) => {
            proposal.forge = Some("local".to_owned());
            proposal
                .warnings
                .extend(preflight::local_ci(world).err().map(|fault| fault.to_string()));
        }
        Err(problem) => proposal.warnings.push(problem.to_string()),
    }
    if proposal.base.is_none() {
        proposal.base = repo.local_base().await.ok().flatten();
    }
    proposal
}

impl Proposal {
    /// What the project's files alone say of any run, which leaves out the forge and the base.
    pub fn of(world: &World) -> Self {
        let herald = Herald::new(world);
        let crew = Crew::gather(world, &world.supervisor, &herald.secrets);
        common(world, &herald, &crew, &State::default())
    }

    pub fn with_plan(self, project: &Project, plan: &Plan) -> Self {
        let State { stories, skipped, .. } = ingest::state_of(project, plan);
        let stories = stories.iter().map(|story| proposed(story, &project.root)).collect();
        Self { stories, skipped, ..self }
    }
}

fn common(
    world: &World,
    herald: &Herald<'_>,
    crew: &Result<Crew, Missing>,
    state: &State,
) -> Proposal {
    let (project, workflow) = (&world.project, &world.settings.workflow);
    let setup = setup_for(&workflow.setup_command, &project.root).map(|(command, _)| command);
    let mut warnings =
        Vec::from_iter(crew.as_ref().err().map(|missing| missing.problem.to_string()));
    if setup.is_none()
        && !workflow.setup_command.trim().is_empty()
        && let Some(manifest) = setup::manifest_in(&project.root)
    {
        warnings.push(format!(
            "{manifest} has no lockfile, so a worktree gets no dependencies; commit one, or set `setup_command`"
        ));
    }
    let commands = [
        ("setup_command", &setup.unwrap_or_default()),
        ("verify_command", &workflow.verify_command),
        ("ci_command", &workflow.ci_command),
        ("notify_command", &workflow.notify_command),
    ];
    let commands = commands.into_iter().filter(|(_, command)| !command.is_empty());
    let crew = crew.as_ref().ok();
    Proposal {
        sprint_file: project.sprint_file.clone(),
        stories: state.stories.iter().map(|story| proposed(story, &project.root)).collect(),
        skipped: state.skipped.clone(),
        agents: crew.map(|crew| crew.proposed()).unwrap_or_default(),
        dev_method: crew.map(|crew| crew.dev_method.to_string()),
        base: state.base.clone(),
        merge_strategy: workflow.merge_strategy,
        merges: workflow.merge && !state.no_merge,
        jobs: workflow.jobs,
        commands: commands.map(|(name, command)| (name, herald.clean(command))).collect(),
        warnings,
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
