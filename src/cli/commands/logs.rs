//! `logs`: what the agents and commands did for a story.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::agent::{PROMPT_FILE, TRANSCRIPT_FILE};
use crate::cli::exit::{Exit, Failure, Outcome, Remedy};
use crate::cli::records::{POLL, Records};
use crate::cli::site::Host;
use crate::cli::terminal::Stream;
use crate::report::Tone;
use crate::state::{State, StoryStatus};
use crate::{plan, text};

/// Bounds what is held in memory, however long a log or a line is.
const CHUNK_BYTES: usize = 1 << 16;

/// Show an agent's work on a story, or the prompts that it was given
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bmad-dev-loop logs --follow                    # the story in flight, live
  bmad-dev-loop logs 4-1 --step review --prompt  # what its reviewer was told")]
pub struct Args {
    /// The story; by default the one that the run is on
    key: Option<String>,
    /// Keep printing until the story merges or, with no key, until the loop ends
    #[arg(short, long)]
    follow: bool,
    /// Show the exact prompts instead of the transcripts
    #[arg(long)]
    prompt: bool,
    /// Only this step, by number or by name, such as 3 or ci-fix
    #[arg(long)]
    step: Option<String>,
}

pub async fn main(host: Host, args: Args) -> Outcome {
    let mut records = Records::find(host).await?;
    let mut printer = Printer { args: &args, printed: HashMap::new(), current: None };
    let mut previous = None;
    loop {
        let following = args.follow && records.owner().is_some();
        let state = records.state()?;
        let (key, merged) = choose(&state, args.key.as_deref());
        let folder = key.zip(records.home.as_ref()).map(|(key, home)| home.story_logs(key));
        // The story before may have written its last lines since we looked.
        for folder in previous.iter().chain(&folder) {
            printer.catch_up(folder, following && !merged)?;
        }
        let planned = state.stories.iter().any(|story| Some(story.key.as_str()) == key);
        if !following || args.key.is_some() && (merged || !planned) {
            let nothing = || nothing_to_show(key, folder.as_deref(), &state);
            return printer.current.map(|_| Exit::Success).ok_or_else(nothing);
        }
        previous = folder;
        tokio::time::sleep(POLL).await;
    }
}

/// The story's key, and whether it has merged. A story of an earlier run may still have logs.
fn choose<'a>(state: &'a State, wanted: Option<&'a str>) -> (Option<&'a str>, bool) {
    let story = match wanted {
        Some(word) => {
            state.stories.iter().chain(&state.set_aside).find(|story| plan::names(word, story))
        }
        None => {
            let begun = state.stories.iter().filter(|story| story.status != StoryStatus::Pending);
            begun.clone().find(|story| !story.is_merged()).or(begun.clone().next_back())
        }
    };
    story.map_or((wanted, false), |story| (Some(&story.key), story.is_merged()))
}

fn nothing_to_show(key: Option<&str>, folder: Option<&Path>, state: &State) -> Failure {
    let steps: Vec<String> =
        folder.map(steps).unwrap_or_default().into_iter().map(|s| s.1).collect();
    match key {
        Some(key) if !steps.is_empty() => Failure::new(
            format!("story {key} has no such log"),
            format!("its steps are {}; only agents have prompts", steps.join(", ")),
        ),
        Some(key) if !state.stories.is_empty() => Failure::new(
            format!("story {key} has no logs"),
            "`bmad-dev-loop status` shows which stories have begun",
        ),
        _ => Failure::new("there are no logs yet", "start a run, like `bmad-dev-loop epic-1`"),
    }
}

/// A story's step folders in order, with their numbers.
fn steps(folder: &Path) -> Vec<(u32, String)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut steps: Vec<_> =
        names.filter_map(|name| Some((name.split_once('-')?.0.parse().ok()?, name))).collect();
    steps.sort();
    steps
}

struct Printer<'a> {
    args: &'a Args,
    /// How many bytes of each file have been shown.
    printed: HashMap<PathBuf, u64>,
    /// The file under the latest heading.
    current: Option<PathBuf>,
}

impl Printer<'_> {
    fn catch_up(&mut self, story: &Path, growing: bool) -> Result<(), Failure> {
        for (number, name) in steps(story) {
            let wanted = self.args.step.as_deref().is_none_or(|step| {
                step == name || step.parse() == Ok(number) || format!("{number:02}-{step}") == name
            });
            let path = story.join(&name).join(if self.args.prompt {
                PROMPT_FILE
            } else {
                TRANSCRIPT_FILE
            });
            if !wanted || !path.exists() {
                continue;
            }
            let heading = format!("── {} {name}", story.file_name().unwrap_or_default().display());
            loop {
                let offset = self.printed.entry(path.clone()).or_default();
                let chunk = read_lines(&path, *offset, growing)
                    .or_fail(format!("cannot read {}", path.display()), "check its permissions")?;
                if chunk.is_empty() {
                    break;
                }
                *offset += chunk.len() as u64;
                self.print(&path, &heading, &chunk)?;
            }
        }
        Ok(())
    }

    fn print(&mut self, path: &Path, heading: &str, chunk: &[u8]) -> Result<(), Failure> {
        if self.current.as_deref() != Some(path) {
            let gap = if self.current.replace(path.to_owned()).is_some() { "\n" } else { "" };
            Stream::Out.write(format!("{gap}{}\n", Tone::Accent.of(heading)))?;
        }
        let mut text = text::plain(&String::from_utf8_lossy(chunk));
        if !text.ends_with('\n') {
            text.push('\n');
        }
        Stream::Out.write_raw(text.as_bytes())
    }
}

/// The next whole lines. The unfinished last line of a growing file is left for later.
fn read_lines(path: &Path, offset: u64, growing: bool) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let (mut reader, mut chunk) = (BufReader::new(file), Vec::new());
    while chunk.len() < CHUNK_BYTES {
        let read = reader.by_ref().take(CHUNK_BYTES as u64).read_until(b'\n', &mut chunk)?;
        if read == 0 || read < CHUNK_BYTES && !chunk.ends_with(b"\n") {
            chunk.truncate(chunk.len() - if growing { read } else { 0 });
            break;
        }
    }
    Ok(chunk)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_written_line_waits_only_while_the_file_grows() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "one\ntwo\nthr").unwrap();
        assert_eq!(read_lines(file.path(), 4, true).unwrap(), b"two\n");
        assert_eq!(read_lines(file.path(), 4, false).unwrap(), b"two\nthr");
        fs::write(&file, vec![b'x'; 3 * CHUNK_BYTES]).unwrap();
        assert_eq!(read_lines(file.path(), 0, true).unwrap().len(), CHUNK_BYTES);
    }
}
