//! The simulated project's code. Each piece of work is one line that occurs nowhere else, so the
//! files alone say whose work a commit holds and what is wrong with it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

pub const CODE: &str = "code";
/// The one file that several stories, and people on the base, append to.
pub const SHARED: &str = "code/shared.txt";
/// The owner of work that belongs to no story.
pub const BASE: &str = "base";

pub const SOUND: &str = "sound";
pub const FLAW: &str = "flaw";
pub const BUG: &str = "bug";
pub const LATE_BUG: &str = "late-bug";
/// What a reviewer writes.
pub const SCRIBBLE: &str = "scribble";

/// Lines of the form `OWNER ID QUALITY`, such as `4-1 dev-1 bug` and `4-1 ci-fix-1 mends:dev-1`.
pub type Marks = BTreeSet<String>;

pub fn of(owner: &str, marks: &Marks) -> Marks {
    marks.iter().filter(|mark| is_of(owner, mark)).cloned().collect()
}

pub fn is_of(owner: &str, mark: &str) -> bool {
    mark.split(' ').next() == Some(owner)
}

/// The ids of the marks of this quality that no other mark mends.
pub fn unmended<'a>(marks: &'a Marks, quality: &str) -> Vec<&'a str> {
    let ids = marks.iter().filter_map(|mark| match mark.split(' ').collect::<Vec<_>>()[..] {
        [_, id, found] if found == quality => Some(id),
        _ => None,
    });
    ids.filter(|id| !marks.iter().any(|mark| mark.ends_with(&format!(" mends:{id}")))).collect()
}

/// The marks that a patch adds.
pub fn added_by(patch: &str) -> Marks {
    let added = patch.lines().filter_map(|line| line.strip_prefix('+'));
    added.filter(|line| line.starts_with("4-") || is_of(BASE, line)).map(str::to_owned).collect()
}

pub fn in_folder(dir: &Path) -> Marks {
    let files = fs::read_dir(dir.join(CODE)).unwrap();
    let texts: String =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    texts.lines().map(str::to_owned).collect()
}

pub fn append(file: &Path, mark: &str) {
    fs::write(file, fs::read_to_string(file).unwrap_or_default() + mark + "\n").unwrap();
}

/// Resolves every conflict in the code, keeping all of the base's side and `owner`'s own lines.
pub fn resolve_conflicts(dir: &Path, owner: &str) {
    for file in fs::read_dir(dir.join(CODE)).unwrap().map(|entry| entry.unwrap().path()) {
        let (text, mut on_our_side) = (fs::read_to_string(&file).unwrap(), false);
        let kept = text.split_inclusive('\n').filter(|line| match line.get(..7) {
            Some(marker @ ("<<<<<<<" | "=======" | ">>>>>>>")) => {
                on_our_side = marker == "=======";
                false
            }
            _ => !on_our_side || is_of(owner, line),
        });
        fs::write(&file, kept.collect::<String>()).unwrap();
    }
}
