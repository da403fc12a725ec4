//! Output on a thread of its own, so that a closed or stalled reader never holds up a run.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use tokio::sync::oneshot;

use super::exit::Failure;
use super::terminal::Stream;
use crate::report::{Line, Page};

/// With this much waiting to be written, output that will soon be out of date is dropped.
const BACKLOG: usize = 256;

type Errand = Box<dyn FnOnce(&mut LiveRegion) + Send>;

#[derive(Clone)]
pub struct Screen {
    errands: mpsc::Sender<Errand>,
    waiting: Arc<AtomicUsize>,
}

impl Screen {
    pub fn open() -> Self {
        let (errands, queue) = mpsc::channel::<Errand>();
        let waiting = Arc::new(AtomicUsize::new(0));
        let screen = Self { errands, waiting: Arc::clone(&waiting) };
        thread::spawn(move || {
            let mut live = LiveRegion::default();
            for errand in queue {
                errand(&mut live);
                waiting.fetch_sub(1, Ordering::Relaxed);
            }
        });
        screen
    }

    pub fn is_behind(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > BACKLOG
    }

    /// Writes above the live region.
    pub fn print(&self, stream: Stream, text: String) {
        self.send(move |live| {
            live.hide();
            let _ = stream.write_raw(text.as_bytes());
        });
    }

    pub fn redraw(&self, page: Page) {
        self.send(move |live| drop(live.draw(&page)));
    }

    /// Does something once all earlier output has been written.
    pub fn then(&self, errand: impl FnOnce() + Send + 'static) {
        self.send(|_| errand());
    }

    pub async fn drained(&self) {
        let (done, drained) = oneshot::channel();
        self.then(|| done.send(()).unwrap_or_default());
        let _ = drained.await;
    }

    fn send(&self, errand: impl FnOnce(&mut LiveRegion) + Send + 'static) {
        self.waiting.fetch_add(1, Ordering::Relaxed);
        let _ = self.errands.send(Box::new(errand));
    }
}

/// The last lines of a terminal, redrawn in place. In a pipe, each frame follows the last.
#[derive(Default)]
pub struct LiveRegion {
    widths: Vec<usize>,
}

impl LiveRegion {
    pub fn draw(&mut self, page: &Page) -> Result<(), Failure> {
        let frame = self.erasure() + &Stream::Out.render(page);
        self.widths = page.lines().iter().map(Line::width).collect();
        Stream::Out.write_raw(frame.as_bytes())
    }

    fn hide(&mut self) {
        let _ = Stream::Out.write_raw(self.erasure().as_bytes());
        self.widths.clear();
    }

    fn erasure(&self) -> String {
        let Some(size) = Stream::Out.size() else { return String::new() };
        // A terminal that has been narrowed since the last frame has wrapped its lines.
        let columns = size.columns.max(1);
        match self.widths.iter().map(|width| width.div_ceil(columns).max(1)).sum() {
            0 => String::new(),
            rows @ 1_usize.. => format!("\r\x1b[{rows}A\x1b[J"),
        }
    }
}
