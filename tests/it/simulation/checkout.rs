//! The states in which a user leaves their checkout, and the proof that it is still theirs.

use std::fs;

use testkit::{ARTIFACTS, BOARD, Sandbox, story_path};

const USERS_ROW: &str = "  5-1-later: backlog\n";
const USERS_FILES: [(&str, &str); 3] = [
    ("README.md", "A project, half rewritten.\n"),
    ("notes.txt", "Untracked.\n"),
    ("staged.txt", "Staged.\n"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checkout {
    Clean,
    /// Edited, staged and untracked files, an edited board, and untracked story files.
    Dirty,
    /// As dirty, on a branch of the user's own.
    OnAnotherBranch,
    /// As dirty, and the board has never been committed.
    BoardUntracked,
}

impl Checkout {
    pub const ALL: [Self; 4] =
        [Self::Clean, Self::Dirty, Self::OnAnotherBranch, Self::BoardUntracked];

    /// Plans an epic in an empty sandbox. Whatever else is in it gets committed.
    pub fn prepare(self, sandbox: &Sandbox, stories: usize) {
        if self != Self::BoardUntracked {
            sandbox.write_epic(stories);
        }
        if matches!(self, Self::Dirty | Self::OnAnotherBranch) {
            (1..=stories).for_each(|n| fs::remove_file(sandbox.repo.join(story_path(n))).unwrap());
        }
        sandbox.commit("Plan epic 4");
        if self == Self::Clean {
            return;
        }
        sandbox.write_epic(stories).write(BOARD, sandbox.read(BOARD) + USERS_ROW);
        for (path, content) in USERS_FILES {
            sandbox.write(path, content);
        }
        sandbox.git(&["add", "staged.txt"]);
        if self == Self::OnAnotherBranch {
            sandbox.git(&["switch", "--quiet", "--create", "mine"]);
        }
    }

    /// Holds at every instant.
    pub fn assert_intact(self, sandbox: &Sandbox, stories: usize) {
        let branch = if self == Self::OnAnotherBranch { "mine" } else { "main" };
        let head = sandbox.read(".git/HEAD");
        assert_eq!(head, format!("ref: refs/heads/{branch}\n"), "the user's branch was switched");
        for n in 1..=stories {
            assert!(sandbox.read(story_path(n)).contains("It works."), "story {n} was damaged");
        }
        if self != Self::Clean {
            assert!(sandbox.read(BOARD).contains(USERS_ROW), "the user's row is gone");
            for (path, content) in USERS_FILES {
                assert_eq!(sandbox.read(path), content, "the user's {path} was changed");
            }
        }
    }

    /// After the run, git shows the user's own changes and nothing of the loop's.
    pub fn assert_no_litter(self, sandbox: &Sandbox) {
        let status = sandbox.git(&["status", "--porcelain", "--untracked-files=all"]);
        let is_plan = |line: &&str| {
            line.ends_with(BOARD)
                || line.contains(&format!("{ARTIFACTS}/4-")) && line.ends_with(".md")
        };
        let (plans, others): (Vec<&str>, Vec<&str>) = status.lines().partition(is_plan);
        if self == Self::Clean {
            assert_eq!(status, "", "a clean checkout was left dirty");
        } else {
            assert_eq!(others, [" M README.md", "A  staged.txt", "?? notes.txt"]);
            assert!(plans.iter().all(|line| line.starts_with([' ', '?'])), "staged: {plans:?}");
        }
    }

    /// After a run that could reach the remote, the user sees the stories done.
    pub fn assert_advanced(self, sandbox: &Sandbox, stories: usize) {
        let board = match self {
            Self::OnAnotherBranch => sandbox.git(&["show", &format!("main:{BOARD}")]),
            _ => sandbox.read(BOARD),
        };
        assert_eq!(rows_done(&board), Vec::from_iter(1..=stories), "the user's board:\n{board}");
    }
}

/// The numbers of the epic's stories that a board calls done.
pub fn rows_done(board: &str) -> Vec<usize> {
    let done = board.lines().filter_map(|line| line.trim().strip_suffix(": done"));
    done.filter_map(|row| row.strip_prefix("4-")?.split('-').next()?.parse().ok()).collect()
}
