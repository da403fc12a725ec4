//! `skip`: takes a story out of the run.

use std::rc::Rc;

use crate::cli::bulletin::Bulletin;
use crate::cli::exit::{Exit, Outcome};
use crate::cli::site::Host;
use crate::cli::terminal::Stream;
use crate::engine;
use crate::report::Tone;
use crate::settings::Flags;

/// Set a story aside, keeping its work, so that the run can go on without it
#[derive(clap::Args)]
pub struct Args {
    /// An unmerged story of the unfinished run
    key: String,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let resume = Bulletin::read(host.home().await.as_ref()).resume;
    let world = host.open(&Flags::default())?.into_world(Rc::new(drop)).await?;
    let story = engine::skip(&world, &args.key).await?;

    let mut page = Stream::Out.viewport().page();
    page.hang(Tone::Strong.of("set aside: "), Tone::Plain, format!("story {}", story.key));
    let branch = story.branch.map(|branch| format!("branch {branch}"));
    let saved = story.saved.map(|name| format!("uncommitted work, as {name}"));
    let work: Vec<String> = branch.into_iter().chain(saved).chain(story.pr_url).collect();
    if !work.is_empty() {
        page.hang(Tone::Accent.of("kept: "), Tone::Plain, work.join("\n"));
    }
    if !story.dependents.is_empty() {
        let dependents = story.dependents.join(", ");
        let warning = format!("{dependents} depended on it, and will be built without it");
        page.hang(Tone::Caution.of("warning: "), Tone::Plain, warning);
    }
    page.next(format!("`{resume}` goes on with the rest"));
    Stream::Out.write(page)?;
    Ok(Exit::Success)
}
