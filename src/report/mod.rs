//! Turns a run's events and state into things to read. Nothing here does I/O or reads a clock.

pub mod board;
pub mod document;
pub mod ending;
pub mod journal;
pub mod live;
pub mod page;
pub mod proposal;
pub mod status;
mod table;
mod timeline;
pub mod units;

pub use self::page::{Line, Page, Tone, Viewport};
