//! Shows a run's events: as a live board on a terminal, plain lines in a pipe, or JSON.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;

use super::bulletin::Bulletin;
use super::screen::Screen;
use super::terminal::{self, Stream};
use crate::engine::Event;
use crate::report::board::Board;
use crate::report::{Page, Tone, ending, journal, proposal};
use crate::state::{Home, RunStatus};

const FRAME: Duration = Duration::from_millis(125);

pub struct Progress {
    pub screen: Screen,
    board: RefCell<Board>,
    changed: Notify,
    json: bool,
    /// Whether a person will be asked to confirm a new run.
    asks: bool,
}

impl Progress {
    pub fn new(json: bool, asks: bool) -> Self {
        Self {
            screen: Screen::open(),
            board: RefCell::default(),
            changed: Notify::new(),
            json,
            asks,
        }
    }

    pub fn show(&self, event: &Event) {
        self.changed.notify_one();
        let fleeting = matches!(event, Event::AgentActivity { .. } | Event::Spent { .. });
        if self.json
            && !(fleeting && self.screen.is_behind())
            && let Ok(line) = terminal::json_line(event)
        {
            self.screen.print(Stream::Out, line);
        }
        if fleeting {
            // These come in floods, and the next frame is soon enough.
            return self.board.borrow_mut().apply(event, Timestamp::now());
        }
        let stream = match event {
            // A plan goes where its question goes, even if the output is being saved.
            Event::Planned(plan) if self.asks && !plan.resumed && !plan.dry_run => Stream::Err,
            Event::Halted(ending) if ending.halt.status == RunStatus::Blocked => Stream::Err,
            _ => Stream::Out,
        };
        let view = stream.viewport();
        let page = match event {
            Event::Planned(plan) => proposal::render(plan, &view),
            Event::Halted(end) => ending::render(end, &view),
            _ => journal::record(event, &self.board.borrow(), &view),
        };
        self.board.borrow_mut().apply(event, view.now);
        if let Event::Halted(_) = event {
            self.leave_the_board();
        }
        if !page.lines().is_empty() && (stream == Stream::Err || !self.json) {
            self.print(stream, &page);
            self.redraw();
        }
    }

    pub async fn confirm(&self) -> bool {
        let question = Tone::Strong.of("Start?").add(Tone::Faint, " [y/N] ");
        self.screen.print(Stream::Err, Stream::Err.render(question));
        let yes = terminal::answered_yes().await;
        self.screen.print(Stream::Err, "\n".into());
        yes
    }

    /// An agent may take some seconds to exit, and silence would invite a second Ctrl-C.
    pub fn acknowledge_signal(&self) {
        if self.board.borrow().started.is_none() {
            // Ends the line that holds the question, or the terminal's `^C`.
            self.screen.print(Stream::Err, if self.asks { "\n" } else { "" }.into());
        } else if self.is_live() {
            let text = "stopping and saving the work; a second Ctrl-C exits at once".to_owned();
            self.show(&Event::Notice { key: None, text });
        }
    }

    /// Keeps the board's clocks and spinners moving.
    pub async fn animate(&self) -> Infallible {
        while self.is_live() {
            self.redraw();
            tokio::time::sleep(FRAME).await;
        }
        std::future::pending().await
    }

    /// Keeps the bulletin up to date, from the start of the run.
    pub async fn post(&self, home: Option<Home>, resume: String) -> Infallible {
        let mut bulletin = Bulletin { pid: std::process::id(), resume, ..Bulletin::default() };
        loop {
            self.changed.notified().await;
            // Events come in bursts, and the gap between two steps is not worth showing.
            tokio::time::sleep(FRAME).await;
            if let Some(home) = home.as_ref().filter(|_| self.board.borrow().started.is_some()) {
                bulletin.stories = self.board.borrow().live();
                // Onlookers can do without it.
                let _ = bulletin.post(home);
            }
        }
    }

    pub fn print(&self, stream: Stream, page: &Page) {
        self.screen.print(stream, stream.render(page));
    }

    fn is_live(&self) -> bool {
        !self.json && Stream::Out.size().is_some()
    }

    fn redraw(&self) {
        if self.board.borrow().ended.is_none()
            && !self.screen.is_behind()
            && let Some(page) = self.frame()
        {
            self.screen.redraw(page);
        }
    }

    /// The last frame stays in the scrollback.
    fn leave_the_board(&self) {
        if let Some(mut page) = self.frame() {
            page.gap();
            self.print(Stream::Out, &page);
        }
    }

    fn frame(&self) -> Option<Page> {
        let board = self.board.borrow();
        let size = Stream::Out.size().filter(|_| !self.json && board.started.is_some())?;
        let view = Stream::Out.viewport();
        let mut page = view.page();
        page.gap();
        board.draw(&mut page, &view, size.rows * 2 / 3);
        page.truncate(size.rows.saturating_sub(1));
        Some(page)
    }
}
