//! A process under test, and what it printed.

use std::io::Read;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;

/// Only ever reached by a test that has already failed.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits for something that another process does.
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(3));
    }
}

/// A process that is killed if the test ends first.
pub struct Running {
    child: Child,
    output: [fs::File; 2],
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let output = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(output[0].try_clone().unwrap()).stderr(output[1].try_clone().unwrap());
        Self { child: command.spawn().unwrap(), output }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal by name, such as `INT`.
    pub fn signal(&self, name: &str) {
        send_signal(self.pid(), name);
    }

    pub fn wait(mut self) -> Outcome {
        wait_until("the loop to end", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = self.output.each_mut().map(|file| {
            let mut text = String::new();
            std::io::Seek::rewind(file).and_then(|()| file.read_to_string(&mut text)).unwrap();
            text
        });
        Outcome { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn send_signal(pid: u32, name: &str) {
    let kill = Command::new("/bin/sh").args(["-c", &format!("kill -{name} {pid}")]).status();
    assert!(kill.unwrap().success(), "no process {pid}");
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text());
        self
    }

    /// Asserts that the output holds `words`, however it is wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let unwrapped = self.text().split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(unwrapped.contains(words), "no `{words}` in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn halts(self, condition: &str) -> Self {
        self.exits(1).says(condition)
    }

    /// The lines that `--json` prints.
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
