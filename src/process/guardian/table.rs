//! Reads the system's process table and finds one family in it.

use std::collections::{HashMap, HashSet};
use std::process::{Command, Stdio};

use rustix::process::Pid;

#[derive(Debug, PartialEq)]
pub struct Entry {
    pid: Pid,
    parent: Pid,
    group: Pid,
}

impl Entry {
    /// From the process's, its parent's and its group's ids.
    fn parse<'a>(fields: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut ids = fields.map(|id| Pid::from_raw(id.parse().ok().filter(|&id| id > 0)?));
        Some(Self { pid: ids.next()??, parent: ids.next()??, group: ids.next()?? })
    }
}

pub fn read() -> Vec<Entry> {
    if cfg!(target_os = "linux") { from_proc() } else { from_ps() }
}

fn from_proc() -> Vec<Entry> {
    let folders = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    folders
        .filter(|folder| folder.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .filter_map(|folder| std::fs::read(folder.path().join("stat")).ok())
        .filter_map(|stat| parse_stat(&String::from_utf8_lossy(&stat)))
        .collect()
}

/// `pid (name) state parent group …`, where the name may hold anything.
fn parse_stat(stat: &str) -> Option<Entry> {
    let (pid, _) = stat.split_once(' ')?;
    let (_, after_name) = stat.rsplit_once(')')?;
    Entry::parse(std::iter::once(pid).chain(after_name.split_whitespace().skip(1)))
}

fn from_ps() -> Vec<Entry> {
    let mut ps = Command::new("/bin/ps");
    ps.args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]).stdin(Stdio::null());
    let listing = ps.output().map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    listing.lines().filter_map(|line| Entry::parse(line.split_whitespace())).collect()
}

/// The guardian's children, the group's members, those already `known`, and all their descendants.
pub fn relatives(table: &[Entry], guardian: Pid, group: Pid, known: &HashSet<Pid>) -> HashSet<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    let mut unvisited = Vec::new();
    for entry in table {
        children.entry(entry.parent).or_default().push(entry.pid);
        if entry.parent == guardian || entry.group == group || known.contains(&entry.pid) {
            unvisited.push(entry.pid);
        }
    }
    let mut found = HashSet::new();
    while let Some(pid) = unvisited.pop() {
        found.insert(pid);
        unvisited.extend(children.remove(&pid).unwrap_or_default());
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pid(id: i32) -> Pid {
        Pid::from_raw(id).unwrap()
    }

    fn entry(ids: &str) -> Entry {
        Entry::parse(ids.split(' ')).unwrap()
    }

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        assert_eq!(parse_stat("7 (a) S 1 1 (b) R 5 6 6 0"), Some(entry("7 5 6")));
    }

    #[test]
    fn relatives_include_other_sessions_and_orphans_but_no_strangers() {
        let (child, own_session, orphan_in_group) = ("11 10 11", "12 11 12", "13 1 11");
        let (known_orphan, its_child, stranger) = ("14 1 14", "15 14 14", "16 1 16");
        let table =
            ["10 9 10", child, own_session, orphan_in_group, known_orphan, its_child, stranger];
        let found = relatives(&table.map(entry), pid(10), pid(11), &[pid(14), pid(99)].into());
        assert_eq!(found, [11, 12, 13, 14, 15].map(pid).into());
    }
}
