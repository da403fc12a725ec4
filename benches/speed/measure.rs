//! Timing a run, and holding figures against their targets.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use testkit::Sandbox;

#[derive(Default)]
pub struct Report {
    missed: bool,
}

impl Report {
    pub fn figure(&mut self, what: &str, value: f64, unit: &str, at_most: Option<f64>) {
        let is_missed = at_most.is_some_and(|limit| value > limit);
        self.missed |= is_missed;
        let verdict = if is_missed { "MISSED" } else { "ok" };
        let target = at_most.map_or(String::new(), |limit| format!("at most {limit}: {verdict}"));
        println!("  {what:<58}{value:>9.2} {unit:<4}{target}");
    }

    pub fn has_missed(&self) -> bool {
        self.missed
    }
}

pub struct Timed {
    pub seconds: f64,
    /// When each story merged, from the start.
    pub merges: Vec<f64>,
    /// The loop's own peak resident memory.
    pub megabytes: f64,
}

impl Timed {
    /// The median time from one merge to the next, among the given stories.
    pub fn per_story(&self, stories: std::ops::Range<usize>) -> f64 {
        median(self.merges[stories].windows(2).map(|pair| pair[1] - pair[0]))
    }
}

/// Runs the whole epic, which must succeed.
pub fn deliver(sandbox: &Sandbox) -> Timed {
    let began = Instant::now();
    let mut child =
        sandbox.command(&["epic-4", "--yes", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let (events, pid) = (BufReader::new(child.stdout.take().unwrap()), child.id());
    let memory = thread::spawn(move || {
        let mut peak = 0.0;
        while let Some(megabytes) = peak_megabytes(pid) {
            peak = megabytes;
            thread::sleep(Duration::from_millis(50));
        }
        peak
    });
    let (mut merges, mut last) = (Vec::new(), String::new());
    for line in events.lines() {
        last = line.unwrap();
        if last.contains(r#""event":"merged""#) {
            merges.push(began.elapsed().as_secs_f64());
        }
    }
    assert!(child.wait().unwrap().success(), "{last}");
    Timed { seconds: began.elapsed().as_secs_f64(), merges, megabytes: memory.join().unwrap() }
}

/// Linux only.
fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
