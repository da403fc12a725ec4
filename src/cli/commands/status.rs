//! `status`: where the run stands, and whether its loop is alive.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::agent::TRANSCRIPT_FILE;
use crate::cli::exit::{Exit, Outcome};
use crate::cli::records::{POLL, Records};
use crate::cli::screen::LiveRegion;
use crate::cli::site::Host;
use crate::cli::terminal::{self, Stream};
use crate::report::board::Board;
use crate::report::status::Status;
use crate::state::{Home, State};
use crate::text;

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
    /// Print the state as JSON, with `running`, `dead` and `process` added
    #[arg(long)]
    json: bool,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let mut records = Records::find(host).await?;
    let mut live = LiveRegion::default();
    let mut printed = None;
    loop {
        // In this order, a loop that ends between the two reads is not taken for dead.
        let owner = records.owner();
        let state = records.state()?;
        let status = Status::new(&state, owner, records.home.as_ref().and_then(Home::stop_request));
        let last = !args.watch || owner.is_none();

        let mut board = Board::of(&state, owner.is_some());
        if let Some(home) = &records.home {
            add_latest_words(&mut board, &state, home);
        }
        let view = Stream::Out.viewport();
        match Stream::Out.size().filter(|_| !args.json) {
            Some(size) if !last => {
                let mut page = status.render(&board, &view, size.rows.saturating_sub(5));
                page.truncate(size.rows.saturating_sub(1));
                live.draw(&page)?;
            }
            _ if printed.replace((owner, state.clone())) == Some((owner, state.clone())) => {}
            _ if args.json => terminal::print_json(&status)?,
            _ => live.draw(&status.render(&board, &view, usize::MAX))?,
        }
        if last {
            return Ok(Exit::Success);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// The state file names each running step; the end of its transcript says what it is doing.
fn add_latest_words(board: &mut Board, state: &State, home: &Home) {
    for (row, story) in board.rows.iter_mut().zip(&state.stories) {
        if let (Some((_, words)), Some(step)) = (&mut row.step, &story.work.step) {
            let transcript = home.story_logs(&story.key).join(&step.log).join(TRANSCRIPT_FILE);
            *words = last_line(&transcript).unwrap_or_default();
        }
    }
}

fn last_line(path: &Path) -> Option<String> {
    const TAIL_BYTES: u64 = 4096;
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    Some(text::line(String::from_utf8_lossy(&tail).trim_end().lines().next_back()?, 200))
}
