//! `plan`: which stories some keys mean.

use crate::cli::exit::{Exit, Outcome};
use crate::cli::site::Host;
use crate::cli::terminal::{self, Stream};
use crate::engine::{self, Proposal, ProposedStory};
use crate::plan::{self, Plan, PlannedStory};
use crate::project::Project;
use crate::report::{Tone, proposal};
use crate::settings::Flags;
use crate::state::{SkippedStory, StoryStatus};

/// Show which stories the keys mean, and why any are skipped
///
/// It only reads. The exit status is 1 if there is nothing to do. A run or a dry run also shows
/// the agents, the forge and the commands.
#[derive(clap::Args)]
pub struct Args {
    /// Stories and epics, such as 4-1 or epic-4
    keys: Vec<String>,
    /// Take backlog stories too
    #[arg(long)]
    include_backlog: bool,
    /// Print `stories` and `skipped` as JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let site = host.open(&Flags { include_backlog: args.include_backlog, ..Flags::default() })?;
    let on_base =
        engine::last_seen_board(&site.project, &site.settings, &site.host.env, None).await;
    let plan = plan::build(&site.project, &site.settings, &args.keys, &on_base)?;
    if args.json {
        terminal::print_json(&plan)?;
    } else if !(plan.stories.is_empty() && plan.skipped.is_empty()) {
        Stream::Out
            .write(proposal::stories(&propose(&plan, &site.project), &Stream::Out.viewport()))?;
    }

    let mut remarks = Stream::Err.viewport().page();
    for notice in site.project.notices.iter().chain(&plan.notices) {
        remarks.hang(Tone::Faint.of("note: "), Tone::Plain, notice);
    }
    if let Some(condition) = plan.halt {
        remarks.push(Tone::Bad.of("blocked: ").add(Tone::Strong, condition));
        remarks.next(match condition {
            plan::Condition::NothingReady => "see why each story was skipped",
            _ => "name stories or an epic, as in `bmad-dev-loop plan 4-1 epic-5`",
        });
    }
    let _ = Stream::Err.write(remarks);
    Ok(if plan.halt.is_some() { Exit::Blocked } else { Exit::Success })
}

fn propose(plan: &Plan, project: &Project) -> Proposal {
    let story = |story: &PlannedStory| ProposedStory {
        key: story.key.clone(),
        title: story.title.clone(),
        path: story.path.clone().unwrap_or_default(),
        from_backlog: story.path.is_none(),
        status: StoryStatus::Pending,
        depends_on: story.depends_on.clone(),
        pr_number: None,
        pr_url: None,
        usage: Default::default(),
    };
    let skipped = plan.skipped.iter().cloned();
    Proposal {
        sprint_file: project.sprint_file.clone(),
        stories: plan.stories.iter().map(story).collect(),
        skipped: skipped
            .map(|story| SkippedStory { key: story.key, reason: story.reason })
            .collect(),
        ..Proposal::default()
    }
}
