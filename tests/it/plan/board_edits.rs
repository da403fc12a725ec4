//! Edits of the board change the intended values and no other byte.

use bmad_dev_loop::project::board::{Status, mark_done, merge_rows, status_of};
use fastrand::Rng;

const STATUSES: [&str; 6] =
    ["backlog", "ready-for-dev", "In Progress", "review", "done", "on hold"];

/// A board as text with holes, so that the bytes of any set of statuses can be predicted.
#[derive(Clone)]
struct Sketch {
    /// The text before the status, the row's name, the status, and the text after it.
    rows: Vec<(String, String, &'static str, String)>,
    header: &'static str,
    newline: &'static str,
    encoding: u8,
}

impl Sketch {
    fn random(rng: &mut Rng) -> Self {
        let nested = rng.bool();
        let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
        let mut rows = Vec::new();
        for (epic, story) in
            [1, 11, 2].into_iter().flat_map(|epic| [0, 1, 10, 2].map(|story| (epic, story)))
        {
            let slug = pick(&["login", "déjà-vu", "搜索", "done", "review-queue"]);
            let name =
                if story == 0 { format!("epic-{epic}") } else { format!("{epic}-{story}-{slug}") };
            let (key, value) = (pick(&["", "", "\"", "'"]), pick(&["", "", "\"", "'"]));
            let before = match (nested, story) {
                (false, _) => format!("  {key}{name}{key}:{}{value}", pick(&[" ", "    "])),
                (true, 0) => format!("  - id: {epic}\n    status: {value}"),
                (true, _) => format!("      - key: {key}{name}{key}\n        status: {value}"),
            };
            let remark =
                pick(&["", "", "  # ✅ backlog: review", "\n", "\n  # 1-1-login: backlog"]);
            let list = if nested && story == 0 { "\n    stories:" } else { "" };
            rows.push((before, name, pick(&STATUSES), format!("{value}{remark}{list}\n")));
        }
        rows[0].0.insert_str(0, if nested { "epics:\n" } else { "development_status:\n" });
        let header =
            pick(&["", "# é\nproject: shop\n", "---\n", "where: {project-root}/x\nnote: a: b\n"]);
        Self { rows, header, newline: pick(&["\n", "\r\n", "\r"]), encoding: rng.u8(..3) }
    }

    fn bytes(&self) -> Vec<u8> {
        let rows =
            self.rows.iter().map(|(before, _, status, after)| format!("{before}{status}{after}"));
        let text = (self.header.to_owned() + &rows.collect::<String>()).replace('\n', self.newline);
        match self.encoding {
            0 => text.into(),
            1 => format!("\u{feff}{text}").into(),
            _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        }
    }

    /// Finishes some story as the loop should, and names its row.
    fn finish_one(&mut self, rng: &mut Rng) -> String {
        let epic = rng.usize(..3) * 4;
        let story = epic + rng.usize(1..4);
        self.rows[story].2 = "done";
        if self.rows[epic].2 == "backlog" {
            self.rows[epic].2 = "in-progress";
        }
        self.rows[story].1.clone()
    }
}

fn assert_same(found: &[u8], expected: &[u8], seed: u64) {
    let show = |bytes| bmad_dev_loop::text::decode(bytes).unwrap();
    assert!(found == expected, "seed {seed}:\n{}\nshould be\n{}", show(found), show(expected));
}

#[test]
fn marking_a_story_done_changes_exactly_the_intended_values() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut sketch = Sketch::random(&mut rng);
        let before = sketch.bytes();
        let row = sketch.finish_one(&mut rng);
        let after = mark_done(&before, &row).unwrap();
        assert_same(&after, &sketch.bytes(), seed);
        assert_same(&mark_done(&after, &row).unwrap(), &after, seed);
    }
}

#[test]
fn a_merge_keeps_the_changes_of_both_sides() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let ancestor = Sketch::random(&mut rng);
        let (mut edited, mut onto) = (ancestor.clone(), ancestor.clone());
        onto.finish_one(&mut rng);
        onto.rows[5].3.push_str("# from the base\n");
        let mut expected = onto.clone();
        for _ in 0..4 {
            let at = rng.usize(..3) * 4 + rng.usize(1..4);
            edited.rows[at].2 = "drafted";
            if expected.rows[at].2 != "done" {
                expected.rows[at].2 = "drafted";
            }
        }
        for sketch in [&mut edited, &mut expected] {
            sketch.rows[9].3.push_str("# from the user\n");
        }
        let merged = merge_rows(&ancestor.bytes(), &edited.bytes(), &onto.bytes()).unwrap();
        assert_same(&merged, &expected.bytes(), seed);
    }
}

#[test]
fn delivering_stories_that_only_the_users_copy_has_changes_only_their_statuses() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut users = Sketch::random(&mut rng);
        let mut base = users.clone();
        // Each epic keeps its row and its first story.
        base.rows
            .retain(|(_, name, ..)| name.starts_with("epic") || name.contains("-1-") || rng.bool());
        let (mut base, mut checkout) = (base.bytes(), users.bytes());
        for _ in 0..3 {
            let next = mark_done(&base, &users.finish_one(&mut rng)).unwrap();
            checkout = merge_rows(&base, &checkout, &next).unwrap();
            assert_same(&checkout, &users.bytes(), seed);
            base = next;
        }
    }
}

#[test]
fn damaged_boards_are_refused_or_edited_rightly() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut sketch = Sketch { encoding: 0, ..Sketch::random(&mut rng) };
        let intact = sketch.bytes();
        let mut damaged: Vec<char> = String::from_utf8(intact.clone()).unwrap().chars().collect();
        for _ in 0..rng.usize(1..6) {
            let at = rng.usize(..damaged.len());
            damaged[at] = rng.choice("\n\r\t :-#\"'[{|>&*?é".chars().collect::<Vec<_>>()).unwrap();
        }
        let damaged = String::from_iter(damaged).into_bytes();
        let row = sketch.finish_one(&mut rng);
        let finished = mark_done(&intact, &row).unwrap();
        for edited in [mark_done(&damaged, &row), merge_rows(&intact, &damaged, &finished)] {
            if let Ok(edited) = edited
                && status_of(&intact, &row).unwrap() != Some(Status::Done)
            {
                assert_eq!(status_of(&edited, &row).ok(), Some(Some(Status::Done)), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_missing_row_is_added_in_the_style_of_its_neighbours() {
    for (board, expected) in [
        (
            "development_status:\r\n    epic-4: backlog\r\n    4-1-a: done # x\r\n    epic-4-retrospective: optional",
            "development_status:\r\n    epic-4: in-progress\r\n    4-1-a: done # x\r\n    4-2-b: done\r\n    epic-4-retrospective: optional",
        ),
        (
            "development_status:\n  1-1-a: done\nowner: me\n",
            "development_status:\n  1-1-a: done\n  4-2-b: done\nowner: me\n",
        ),
        (
            "development_status: # none\nowner: me\n",
            "development_status: # none\n  4-2-b: done\nowner: me\n",
        ),
        ("development_status: {}\n", "development_status:\n  4-2-b: done\n"),
        ("owner: me\n", "owner: me\ndevelopment_status:\n  4-2-b: done\n"),
        (
            "epics:\n- id: 4\n  stories:\n  - id: 4-1\n    status: done\n    notes: |\n      x\n- id: 5\n",
            "epics:\n- id: 4\n  stories:\n  - id: 4-1\n    status: done\n    notes: |\n      x\n  - id: 4-2-b\n    status: done\n- id: 5\n",
        ),
    ] {
        let edited = mark_done(board.as_bytes(), "4-2-b").unwrap();
        assert_eq!(String::from_utf8(edited).unwrap(), expected);
    }
}

#[test]
fn a_row_is_not_taken_for_one_that_it_only_resembles() {
    let board =
        b"development_status:\n  8-9-collapse-all: done\n  5-1-1-lint: done\n  1-10-x: done\n";
    for row in ["8-9-collapse", "5-1", "1-1"] {
        assert_eq!(status_of(board, row).unwrap(), None, "{row}");
    }
    assert_eq!(status_of(board, "1.10").unwrap(), Some(Status::Done));
}

fn merged(ancestor: &str, edited: &str, onto: &str) -> String {
    let board = |rows: &str| match rows {
        "" => String::new(),
        _ => format!("development_status:\n  {}\n", rows.replace("; ", "\n  ")),
    };
    let [ancestor, edited, onto] = [ancestor, edited, onto].map(board);
    let merged = merge_rows(ancestor.as_bytes(), edited.as_bytes(), onto.as_bytes()).unwrap();
    let rows: Vec<_> = str::from_utf8(&merged).unwrap().lines().skip(1).map(str::trim).collect();
    rows.join("; ")
}

#[test]
fn a_row_that_both_sides_added_appears_once() {
    let edited = "1-1-a: done; 1-2-b: backlog; 1-3-c: review # mine";
    let both = merged("1-1-a: done", edited, "1-1-a: done; 1-3-c: done");
    assert_eq!(both, "1-1-a: done; 1-2-b: backlog; 1-3-c: done # mine");
}

#[test]
fn added_removed_and_moved_rows_survive() {
    let ancestor = "1-1-a: done; 1-2-b: backlog; 1-3-c: backlog; 1-4-d: backlog";
    let edited = "1-3-c: backlog; 1-2-b: backlog; 1-4-d: backlog; 1-5-e: backlog";
    let onto = "1-1-a: done; 1-2-b: done; 1-3-c: backlog; 1-4-d: backlog; 2-1-x: review";
    let expected = "1-3-c: backlog; 1-2-b: done; 1-4-d: backlog; 2-1-x: review; 1-5-e: backlog";
    assert_eq!(merged(ancestor, edited, onto), expected);
}

#[test]
fn a_changed_row_outlives_its_removal_by_the_other_side() {
    let ancestor = "1-1-a: backlog; 1-2-b: backlog; 1-3-c: backlog";
    let both = merged(ancestor, "1-1-a: review; 1-2-b: backlog", "1-2-b: backlog; 1-3-c: done");
    assert_eq!(both, "1-2-b: backlog; 1-1-a: review; 1-3-c: done");
}

#[test]
fn with_no_ancestor_the_rows_are_pooled() {
    let both =
        merged("", "1-1-a: review; 1-2-b: review", "1-1-a: done; 1-2-b: backlog; 1-3-c: backlog");
    assert_eq!(both, "1-1-a: done; 1-2-b: review; 1-3-c: backlog");
}

#[test]
fn where_both_changed_a_header_the_edit_wins_and_keeps_its_line_endings() {
    let merged = merge_rows(
        b"updated: 1\ndevelopment_status:\n  1-1-a: review\n",
        b"updated: 2\r\ndevelopment_status:\r\n  1-1-a: review\r\n",
        b"updated: 3\ndevelopment_status:\n  1-1-a: done\n",
    );
    assert_eq!(merged.unwrap(), b"updated: 2\r\ndevelopment_status:\r\n  1-1-a: done\r\n");
}
