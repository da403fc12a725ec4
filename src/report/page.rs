//! Styled text for a terminal. All text enters through [`Line::add`], which makes it inert.

use std::fmt::{self, Display};

use console::{Style, measure_text_width, truncate_str};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::text;

/// Where and when something is being read.
#[derive(Clone, Debug)]
pub struct Viewport {
    /// The terminal's width. Nothing is wrapped or cut for a pipe.
    pub columns: Option<usize>,
    pub zone: TimeZone,
    pub now: Timestamp,
}

impl Viewport {
    pub fn page(&self) -> Page {
        Page { columns: self.columns, lines: Vec::new() }
    }

    /// The local time, with the date unless that is today's.
    pub fn time(&self, time: Timestamp) -> String {
        let local = self.zone.to_datetime(time);
        let today = local.date() == self.zone.to_datetime(self.now).date();
        local.strftime(if today { "%H:%M" } else { "%b %-d %H:%M" }).to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Accent,
    Good,
    Caution,
    Bad,
}

impl Tone {
    /// Always coloured: the stream that a page is written to strips what it cannot show.
    fn style(self) -> Style {
        let style = Style::new().force_styling(true);
        match self {
            Self::Plain => style,
            Self::Strong => style.bold(),
            Self::Faint => style.dim(),
            Self::Accent => style.cyan(),
            Self::Good => style.green().bold(),
            Self::Caution => style.yellow().bold(),
            Self::Bad => style.red().bold(),
        }
    }

    pub fn of(self, text: impl Display) -> Line {
        Line::default().add(self, text)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line(String);

impl Line {
    pub fn indent(columns: usize) -> Self {
        Self(" ".repeat(columns))
    }

    pub fn add(mut self, tone: Tone, text: impl Display) -> Self {
        let text = text::plain(&text.to_string()).replace('\n', " ").replace('\t', "    ");
        if !text.is_empty() {
            self.0 += &tone.style().apply_to(text).to_string();
        }
        self
    }

    pub fn then(mut self, other: &Self) -> Self {
        self.0 += &other.0;
        self
    }

    pub fn width(&self) -> usize {
        measure_text_width(&self.0)
    }

    pub fn pad(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.then(&Self::indent(missing))
    }

    pub fn clip(self, width: usize) -> Self {
        Self(truncate_str(&self.0, width, "…").into_owned())
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    columns: Option<usize>,
    lines: Vec<Line>,
}

impl Page {
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub fn push(&mut self, line: Line) {
        self.lines.push(line);
    }

    /// Adds a line that must not spill onto the next.
    pub fn push_clipped(&mut self, line: Line) {
        self.push(line.clip(self.columns.unwrap_or(usize::MAX)));
    }

    /// Leaves one empty line before whatever comes next.
    pub fn gap(&mut self) {
        if self.lines.last() != Some(&Line::default()) {
            self.push(Line::default());
        }
    }

    pub fn say(&mut self, tone: Tone, text: impl Display) {
        self.hang(Line::default(), tone, text);
    }

    /// Adds `head`, then the text, wrapped so that all of its lines start in the same column.
    pub fn hang(&mut self, mut head: Line, tone: Tone, text: impl Display) {
        let margin = head.width();
        let room =
            self.columns.map_or(usize::MAX, |columns| columns.saturating_sub(margin).max(20));
        let text = text::plain(&text.to_string());
        for line in text.trim_end().split('\n').flat_map(|paragraph| wrap(paragraph, room)) {
            self.push(std::mem::replace(&mut head, Line::indent(margin)).add(tone, line));
        }
    }

    /// Says what to do now.
    pub fn next(&mut self, step: impl Display) {
        self.hang(Tone::Accent.of("next: "), Tone::Plain, step);
    }

    /// Adds labelled values, one under another.
    pub fn fields<L: Display>(&mut self, fields: &[(L, String)]) {
        let label = |label| Line::indent(2).add(Tone::Faint, label);
        let margin = fields.iter().map(|(name, _)| label(name).width() + 2).max().unwrap_or(0);
        for (name, value) in fields {
            self.hang(label(name).pad(margin), Tone::Plain, value);
        }
    }

    /// Adds a program's output, unwrapped, behind a rule.
    pub fn quote(&mut self, text: &str) {
        for line in text.trim_end().lines() {
            self.push(Line::indent(2).add(Tone::Faint, "│").add(Tone::Plain, format!(" {line}")));
        }
    }

    /// Drops the end of a page that is taller than `rows`.
    pub fn truncate(&mut self, rows: usize) {
        self.lines.truncate(rows);
    }
}

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// Breaks at spaces, but never inside backticks: a command has to survive being copied.
fn wrap(paragraph: &str, room: usize) -> Vec<String> {
    let mut quoted = false;
    let words = paragraph.split_inclusive(|c| {
        quoted ^= c == '`';
        c == ' ' && !quoted
    });
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for word in words {
        if used > 0 && used + measure_text_width(word.trim_end()) > room {
            lines.push(std::mem::take(&mut line));
            used = 0;
        }
        line += word;
        used += measure_text_width(word);
    }
    lines.push(line);
    lines
}

/// Lines up cells in columns two spaces apart. A column with nothing in it takes no room.
fn align<const N: usize>(rows: &[[Line; N]]) -> Vec<Line> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let join = |row: &[Line; N]| {
        let cells = row.iter().zip(widths).filter(|&(_, width)| width > 0);
        cells.fold(Line::default(), |line, (cell, width)| line.then(&cell.clone().pad(width + 2)))
    };
    rows.iter().map(|row| Line(join(row).to_string())).collect()
}

/// Lines up rows whose titles, at the width that `rows` is given, give way on a narrow terminal.
pub fn align_within<const N: usize>(
    columns: Option<usize>,
    longest_title: usize,
    rows: impl Fn(usize) -> Vec<[Line; N]>,
) -> Vec<Line> {
    const SHORTEST_TITLE: usize = 12;
    let whole = align(&rows(longest_title));
    let widest = whole.iter().map(Line::width).max().unwrap_or(0);
    match widest.saturating_sub(columns.unwrap_or(usize::MAX)) {
        0 => whole,
        excess => align(&rows(longest_title.saturating_sub(excess).max(SHORTEST_TITLE))),
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + seconds).unwrap()
    }

    pub fn viewport(columns: Option<usize>, seconds: i64) -> Viewport {
        Viewport { columns, zone: TimeZone::UTC, now: at(seconds) }
    }

    pub fn shown(page: &Page) -> String {
        let text = text::plain(&page.to_string());
        text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn text_cannot_drive_the_terminal_or_start_a_line() {
        assert_eq!(Tone::Plain.of("a\x1b[2J\x1b]0;x\x07\r\nb").to_string(), "a b");
    }

    #[test]
    fn wrapping_keeps_a_command_whole() {
        let mut page = viewport(Some(30), 0).page();
        page.hang(
            Tone::Faint.of("next: "),
            Tone::Plain,
            "fix it, then run `loop skip 4-1` to go on",
        );
        assert_eq!(shown(&page), "next: fix it, then run\n      `loop skip 4-1` to go on");
    }

    #[test]
    fn columns_count_wide_characters_twice() {
        let row = |name| [Tone::Bad.of(name), Line::default(), Tone::Plain.of("x")];
        let lines = align(&[row("搜索"), row("a")]);
        assert_eq!(lines.iter().map(Line::width).collect::<Vec<_>>(), [7, 7]);
    }
}
