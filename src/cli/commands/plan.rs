//! `plan`: what a run of some keys would do.

use crate::cli::exit::{Exit, Outcome};
use crate::cli::site::Host;
use crate::cli::terminal::{self, Stream};
use crate::engine::{self, Proposal};
use crate::plan;
use crate::report::{Tone, proposal};
use crate::settings::Flags;

/// Show what a run would do: its stories, agents and commands
///
/// It only reads. The exit status is 1 if there is nothing to do. A run or a dry run also names
/// the forge and the base.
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
    let flags = Flags { include_backlog: args.include_backlog, ..Flags::default() };
    let mut world = host.open(&flags)?.into_idle_world();
    // They are not shown, and finding them means walking the whole project.
    world.settings.workflow.persistent_facts.clear();
    // The proposal is drawn up while git starts.
    let (on_base, arranged) = tokio::join!(
        biased;
        engine::last_seen_board(&world.project, &world.settings, &world.env, None),
        async { (!args.json).then(|| Proposal::of(&world)) },
    );
    let plan = plan::build(&world.project, &world.settings, &args.keys, &on_base)?;
    let view = Stream::Out.viewport();
    match arranged.map(|arranged| arranged.with_plan(&world.project, &plan)) {
        None => terminal::print_json(&plan)?,
        Some(shown) if plan.halt.is_none() => Stream::Out.write(proposal::render(&shown, &view))?,
        Some(_) if plan.skipped.is_empty() => {}
        Some(shown) => Stream::Out.write(proposal::stories(&shown, &view))?,
    }

    let mut remarks = Stream::Err.viewport().page();
    for notice in world.project.notices.iter().chain(&plan.notices) {
        remarks.hang(Tone::Faint.of("note: "), Tone::Plain, notice);
    }
    if let Some(condition) = plan.halt {
        remarks.push(Tone::Bad.of("blocked: ").add(Tone::Strong, condition));
        let backlog = if args.include_backlog { " --include-backlog" } else { "" };
        remarks.next(plan.instead.map_or(plan::NO_WORK_LEFT.to_owned(), |words| {
            format!(
                "name stories or an epic, as in `bmad-dev-loop plan {}{backlog}`",
                words.join(" ")
            )
        }));
    }
    let _ = Stream::Err.write(remarks);
    Ok(if plan.halt.is_some() { Exit::Blocked } else { Exit::Success })
}
