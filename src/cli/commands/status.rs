//! `status`: where the run stands, and whether its loop is alive.

use crate::cli::exit::{Exit, Outcome};
use crate::cli::records::{POLL, Records};
use crate::cli::screen::LiveRegion;
use crate::cli::site::Host;
use crate::cli::terminal::{self, Stream};

/// Show where the run stands, and whether its loop is alive
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bmad-dev-loop status --watch
  bmad-dev-loop status --json | jq -r .blocking_condition")]
pub struct Args {
    /// Keep it up to date until the loop ends
    #[arg(short, long)]
    watch: bool,
    /// Print the state as JSON, with `running`, `dead`, `process` and `live` added
    #[arg(long)]
    json: bool,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let mut records = Records::find(host).await?;
    let mut region = LiveRegion::default();
    let mut previous = None;
    loop {
        let status = records.status()?;
        let is_last = !args.watch || !status.running;
        let view = Stream::Out.viewport();
        match Stream::Out.size().filter(|_| !args.json) {
            Some(size) if !is_last => {
                let mut page = status.render(&view, size.rows.saturating_sub(5));
                page.truncate(size.rows.saturating_sub(1));
                region.draw(&page)?;
            }
            _ if previous.is_some_and(|previous| !status.is_news_since(&previous)) => {}
            _ if args.json => terminal::print_json(&status)?,
            _ => region.draw(&status.render(&view, usize::MAX))?,
        }
        if is_last {
            return Ok(Exit::Success);
        }
        previous = Some(status);
        tokio::time::sleep(POLL).await;
    }
}
