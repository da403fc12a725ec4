//! The standard streams: their size, their colours, and the one question that we ask.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::thread;

use anstream::{AutoStream, ColorChoice};
use console::Term;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use tokio::sync::oneshot;

use super::exit::{CHECK_THE_DISK, Failure, REPORT_A_BUG, Remedy};
use crate::report::Viewport;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub rows: usize,
    pub columns: usize,
}

impl Stream {
    /// `None` unless this is a terminal whose cursor can be moved.
    pub fn size(self) -> Option<Size> {
        let term = if self == Self::Out { Term::stdout() } else { Term::stderr() };
        let capable = term.is_term() && std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        let (rows, columns) = capable.then(|| term.size())?;
        Some(Size { rows: rows.into(), columns: columns.into() })
    }

    pub fn viewport(self) -> Viewport {
        let columns = self.size().map(|size| size.columns);
        Viewport { columns, zone: TimeZone::system(), now: Timestamp::now() }
    }

    /// Without its colours where they are unwanted: in a pipe, or under `NO_COLOR`.
    pub fn render(self, styled: impl Display) -> String {
        let choice = match self {
            Self::Out => AutoStream::choice(&io::stdout()),
            Self::Err => AutoStream::choice(&io::stderr()),
        };
        let styled = styled.to_string();
        if choice == ColorChoice::Never { text::plain(&styled) } else { styled }
    }

    pub fn write(self, styled: impl Display) -> Result<(), Failure> {
        self.write_raw(self.render(styled).as_bytes())
    }

    pub fn write_raw(self, bytes: &[u8]) -> Result<(), Failure> {
        let written = match self {
            Self::Out => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Err => io::stderr().write_all(bytes),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Failure::ClosedPipe),
            other => other.or_fail("cannot write the output", CHECK_THE_DISK),
        }
    }
}

pub fn json_line(value: &impl Serialize) -> Result<String, Failure> {
    Ok(serde_json::to_string(value).or_fail("cannot write JSON", REPORT_A_BUG)? + "\n")
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    Stream::Out.write_raw(json_line(value)?.as_bytes())
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads on a thread of its own, so that a signal can end the wait.
pub async fn answered_yes() -> bool {
    let (send, answer) = oneshot::channel();
    thread::spawn(move || send.send(io::stdin().lines().next()));
    let Ok(Some(Ok(answer))) = answer.await else { return false };
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
