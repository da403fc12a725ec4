//! `report`: the run as a document.

use crate::cli::exit::{Exit, Failure, Outcome, REPORT_A_BUG, Remedy};
use crate::cli::records::Records;
use crate::cli::site::Host;
use crate::cli::terminal::Stream;
use crate::report::document::{self, Format};

/// Print the run as Markdown or as an HTML page
///
/// It has a timeline of each story, where the time and the money went, the findings that were not
/// fixed, and links to the pull requests.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bmad-dev-loop report
  bmad-dev-loop report --html >report.html")]
pub struct Args {
    /// Print one self-contained HTML page
    #[arg(long)]
    html: bool,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let mut records = Records::find(host).await?;
    let running = records.owner().is_some();
    let state = records.state()?;
    if state.stories.is_empty() && state.set_aside.is_empty() && state.halts.is_empty() {
        return Err(Failure::new(
            "there is no run to report on",
            "start one, like `bmad-dev-loop epic-1`",
        ));
    }
    let project = records.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let format = if args.html { Format::Html } else { Format::Markdown };
    let report = document::render(format, &project, &state, running)
        .or_fail("cannot make the report", REPORT_A_BUG)?;
    Stream::Out.write_raw(report.as_bytes())?;
    Ok(Exit::Success)
}
