//! Draws the board: a row for each story, with more under the ones in flight.

use std::ops::Range;

use super::board::{Board, Row};
use super::live::{CheckLight, Light, Wait};
use super::page::align_within;
use super::units::{self, seconds_between};
use super::{Line, Page, Tone, Viewport};
use crate::state::StoryStatus;

const SPINNER: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];
const DETAIL_INDENT: usize = 4;
const MAX_CHECK_LINES: usize = 4;

impl Board {
    /// Adds the board to a page in at most `height` lines, leaving out the rows furthest from the work.
    pub fn draw(&self, page: &mut Page, view: &Viewport, height: usize) {
        let window = self.window(view, height);
        let rows = self.rows.get(window.clone()).unwrap_or_default();
        let elide = |page: &mut Page, count, which| {
            if count > 0 {
                page.push_clipped(Line::indent(2).add(Tone::Faint, format!("… {count} {which}")));
            }
        };
        elide(page, window.start, "earlier");
        for (row, line) in rows.iter().zip(self.headlines(rows, view)) {
            page.push_clipped(line);
            for detail in details(row, view).into_iter().filter(|_| self.ended.is_none()) {
                page.push_clipped(Line::indent(DETAIL_INDENT).then(&detail));
            }
        }
        elide(page, self.rows.len() - window.end, "more");
        page.push_clipped(self.totals(view));
    }

    fn window(&self, view: &Viewport, height: usize) -> Range<usize> {
        let in_flight = self.rows.iter().filter(|row| row.in_flight()).count();
        let detail_lines: usize = self.rows.iter().map(|row| details(row, view).len()).sum();
        let room = height.saturating_sub(detail_lines + 1);
        if self.rows.len() <= room {
            return 0..self.rows.len();
        }
        let room = room.saturating_sub(2).max(in_flight).max(1).min(self.rows.len());
        let next = self.rows.iter().take_while(|row| row.status == StoryStatus::Merged).count();
        let start = next.saturating_sub((room - in_flight).min(4) / 2).min(self.rows.len() - room);
        start..start + room
    }

    fn headlines(&self, rows: &[Row], view: &Viewport) -> Vec<Line> {
        let longest = rows.iter().map(|row| Tone::Plain.of(&row.title).width()).max().unwrap_or(0);
        align_within(view.columns, longest, |width| {
            rows.iter().map(|row| self.cells(row, width, view)).collect()
        })
    }

    fn cells(&self, row: &Row, title_width: usize, view: &Viewport) -> [Line; 6] {
        let (mark, tone) = match row.status {
            StoryStatus::Merged => ('✓', Tone::Good),
            StoryStatus::Blocked => ('✗', Tone::Bad),
            _ if !row.in_flight() => ('·', Tone::Faint),
            _ if self.ended.is_some() || view.columns.is_none() => ('•', Tone::Accent),
            _ => (SPINNER[(view.now.as_millisecond() / 125).rem_euclid(8) as usize], Tone::Accent),
        };
        let end = row.merged.or(self.ended).unwrap_or(view.now);
        let is_timed =
            row.merged.is_some() || row.in_flight() || row.status == StoryStatus::Blocked;
        let elapsed = row.started.filter(|_| is_timed);
        let elapsed = elapsed.map(|start| units::duration(seconds_between(start, end)));
        let optional = |text: Option<String>| Tone::Faint.of(text.unwrap_or_default());
        [
            tone.of(mark).add(Tone::Strong, format!(" {}", row.key)),
            Tone::Plain.of(&row.title).clip(title_width),
            // As wide as the longest phase, so that the columns stay still.
            tone.of(phase(row)).pad(if self.ended.is_some() { 0 } else { 12 }),
            optional(row.pr_number.map(|number| format!("#{number}"))),
            optional(elapsed),
            optional(units::usage(row.live.usage)),
        ]
    }

    fn totals(&self, view: &Viewport) -> Line {
        let end = self.ended.unwrap_or(view.now);
        let left = self.seconds_left(view.now).filter(|_| self.ended.is_none());
        let parts = [
            self.started.map(|start| units::duration(seconds_between(start, end))),
            units::usage(self.rows.iter().map(|row| row.live.usage).sum()),
            left.map(|seconds| format!("about {} left", roughly(seconds))),
        ];
        let merged = Tone::Plain.of(format!("{} of {} merged", self.merged(), self.rows.len()));
        parts
            .into_iter()
            .flatten()
            .fold(merged, |line, part| line.add(Tone::Faint, format!(" · {part}")))
    }
}

fn roughly(seconds: f64) -> String {
    match seconds {
        60.0..3570.0 => format!("{:.0}m", seconds / 60.0),
        _ => units::duration(seconds.max(1.0)),
    }
}

fn phase(row: &Row) -> String {
    use StoryStatus::*;
    let word = match (row.status, &row.live.step) {
        (Merged, _) => "merged",
        (Blocked, _) => "blocked",
        (_, Some(step)) => return step.activity.to_string(),
        (Pending, _) => "pending",
        (DevInProgress, _) => "dev",
        (DevDone | ReviewInProgress, _) => "review",
        (ReviewDone, _) => "reviewed",
        (PrInProgress | PrCreated, _) => "pull request",
        (CiInProgress, _) => "ci",
        (CiPassed, _) => "ci passed",
        (MergeInProgress, _) => "merge",
    };
    word.to_owned()
}

fn details(row: &Row, view: &Viewport) -> Vec<Line> {
    if !row.in_flight() {
        return Vec::new();
    }
    let doing = match (&row.live.waiting, &row.live.step) {
        (Some(Wait { reason, until }), _) => {
            let until =
                until.map(|until| format!(" until {}", view.time(until))).unwrap_or_default();
            Some(Tone::Caution.of(format!("waiting{until}: ")).add(Tone::Plain, reason))
        }
        (None, Some(step)) if !step.text.is_empty() => Some(Tone::Plain.of(&step.text)),
        _ => None,
    };
    let room = view.columns.unwrap_or(usize::MAX).saturating_sub(DETAIL_INDENT);
    let link = row.pr_url.as_ref().map(|url| Tone::Faint.of(url));
    doing.into_iter().chain(check_lines(&row.live.checks, room)).chain(link).collect()
}

/// What needs attention comes first, as there may be no room for the rest.
fn check_lines(checks: &[CheckLight], room: usize) -> Vec<Line> {
    let mut checks: Vec<&CheckLight> = checks.iter().collect();
    checks.sort_by_key(|check| check.state);
    let mut lines: Vec<(Line, usize)> = Vec::new();
    for cell in checks.into_iter().map(check_cell) {
        match lines.pop_if(|(line, _)| line.width() + 2 + cell.width() <= room) {
            Some((line, count)) => lines.push((line.then(&Line::indent(2)).then(&cell), count + 1)),
            None => lines.push((cell, 1)),
        }
    }
    if lines.len() > MAX_CHECK_LINES {
        let hidden: usize = lines.drain(MAX_CHECK_LINES - 1..).map(|(_, count)| count).sum();
        lines.push((Tone::Faint.of(format!("… {hidden} more checks")), hidden));
    }
    lines.into_iter().map(|(line, _)| line).collect()
}

fn check_cell(check: &CheckLight) -> Line {
    let (mark, tone) = match check.state {
        Light::Failed => ('✗', Tone::Bad),
        Light::Inconclusive => ('!', Tone::Caution),
        Light::Pending => ('•', Tone::Accent),
        Light::Passed => ('✓', Tone::Good),
        Light::Skipped => ('-', Tone::Faint),
    };
    tone.of(mark).add(Tone::Plain, format!(" {}", check.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Ending, Event};
    use crate::forge::{Check, CheckState};
    use crate::report::page::tests::{at, shown, viewport};
    use crate::settings::Role;
    use crate::state::{Activity, HaltEntry};
    use crate::usage::Usage;

    fn board(stories: usize) -> Board {
        let row = |number| Row {
            key: format!("4-{number}"),
            title: "export-every-invoice-as-a-signed-archive".into(),
            ..Row::default()
        };
        Board { rows: (1..=stories).map(row).collect(), started: Some(at(0)), ended: None }
    }

    fn drawn(board: &Board, columns: usize, height: usize) -> Page {
        let view = viewport(Some(columns), 1000);
        let mut page = view.page();
        board.draw(&mut page, &view, height);
        page
    }

    fn dev(key: &str) -> Event {
        let activity = Activity::Agent(Role::Dev);
        Event::StepStarted { key: key.into(), activity, detail: "claude".into() }
    }

    #[test]
    fn a_run_in_full_swing_fits_eighty_columns() {
        let mut board = board(5);
        let key = |key: &str| key.to_owned();
        let checks = [("lint", CheckState::Passed), ("test", CheckState::Failed)];
        let checks = checks.map(|(name, state)| Check::new("1", name, state)).into();
        let usage = Usage { tokens: 184_000, cost_usd: Some(1.2) };
        let events = [
            (0, Event::Spent { key: key("4-1"), usage }),
            (724, Event::Merged { key: key("4-1"), title: key(""), number: Some(7), url: None }),
            (730, Event::Status { key: key("4-2"), status: StoryStatus::CiInProgress }),
            (
                731,
                Event::PullRequest { key: key("4-2"), number: 8, url: key("https://forge.test/8") },
            ),
            (732, Event::Checks { key: key("4-2"), attempt: 1, checks }),
            (800, dev("4-3")),
            (801, Event::AgentActivity { key: key("4-3"), text: key("Bash: npm\x1b[2J test") }),
            (900, dev("4-4")),
            (
                901,
                Event::Waiting {
                    key: key("4-4"),
                    reason: key("usage limit"),
                    until: Some(at(3600)),
                },
            ),
        ];
        for (time, event) in events {
            board.apply(&event, at(time));
        }
        insta::assert_snapshot!(shown(&drawn(&board, 80, 24)), @r"
        ✓ 4-1  export-every-invoice-as-a…  merged        #7  12m 04s  184k tokens, $1.20
        ⠋ 4-2  export-every-invoice-as-a…  ci            #8  4m 30s
            ✗ test  ✓ lint
            https://forge.test/8
        ⠋ 4-3  export-every-invoice-as-a…  dev               3m 20s
            Bash: npm test
        ⠋ 4-4  export-every-invoice-as-a…  dev               1m 40s
            waiting until 09:00: usage limit
        · 4-5  export-every-invoice-as-a…  pending
        1 of 5 merged · 16m 40s · 184k tokens, $1.20 · about 44m left
        ");
    }

    #[test]
    fn many_checks_take_more_lines_with_the_failed_one_first() {
        let mut board = board(1);
        let state = |number| if number == 20 { CheckState::Failed } else { CheckState::Passed };
        let check = |number| Check::new("1", format!("test (shard {number})"), state(number));
        board.apply(&dev("4-1"), at(0));
        let checks = (1..=20).map(check).collect();
        board.apply(&Event::Checks { key: "4-1".into(), attempt: 1, checks }, at(0));
        let narrow = shown(&drawn(&board, 80, 24));
        assert!(narrow.contains("\n    ✗ test (shard 20)  ✓ test (shard 1)"), "{narrow}");
        assert!(narrow.contains("(shard 11)\n    … 8 more checks"), "{narrow}");
        assert_eq!(shown(&drawn(&board, 200, 24)).matches("shard").count(), 20);
    }

    #[test]
    fn a_halt_marks_its_story() {
        let mut board = board(2);
        let halt = HaltEntry { story: Some("4-1".into()), ..HaltEntry::default() };
        let ending = Ending { halt, signal: None, summary: None, set_aside: Vec::new() };
        board.apply(&dev("4-1"), at(0));
        board.apply(&Event::Halted(ending.into()), at(5));
        assert!(shown(&drawn(&board, 80, 24)).starts_with("✗ 4-1"));
    }

    #[test]
    fn a_long_run_shows_the_work_within_any_terminal() {
        let mut board = board(500);
        board.rows[..250].iter_mut().for_each(|row| row.status = StoryStatus::Merged);
        board.apply(&dev("4-251"), at(0));
        for (columns, height) in [(40, 7), (80, 24), (200, 50)] {
            let page = drawn(&board, columns, height);
            assert!(page.lines().len() <= height);
            assert!(page.lines().iter().all(|line| line.width() <= columns));
            assert!(shown(&page).contains("4-251"));
        }
    }
}
