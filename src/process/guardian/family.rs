//! A guardian's child and everything that descends from it.

use std::collections::HashSet;
use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::signal::unix;
use tokio::time::{Instant, timeout};

use super::table;
use crate::process::Exit;

/// The time between asking a process to end and killing it.
const GRACE: Duration = Duration::from_secs(2);
/// What survives this long cannot be killed by us: it is another user's, or stuck in the kernel.
const GIVE_UP: Duration = Duration::from_secs(10);
const LOOK_AGAIN: Duration = Duration::from_millis(25);

pub struct Family {
    /// The child, whose id is also its process group's.
    leader: Pid,
    exit: Option<Exit>,
    child_ended: unix::Signal,
}

impl Family {
    pub fn new(leader: Pid, child_ended: unix::Signal) -> Self {
        Self { leader, exit: None, child_ended }
    }

    /// Waits for the child, meanwhile reaping adopted orphans as init would.
    pub async fn leader_ended(&mut self) {
        while self.reap() && self.exit.is_none() {
            self.child_ended.recv().await;
        }
    }

    /// Ends every member, politely at first, and says how the child ended.
    pub async fn sweep(&mut self) -> Exit {
        let began = Instant::now();
        let mut members = HashSet::new();
        while self.anyone_left(&members) && began.elapsed() < GIVE_UP {
            let found = table::relatives(&table::read(), process::getpid(), self.leader, &members);
            // A member may end at any moment, so a signal that finds nobody is no error.
            if began.elapsed() < GRACE {
                for &newcomer in found.difference(&members) {
                    let _ = process::kill_process(newcomer, Signal::TERM);
                }
            } else {
                let _ = process::kill_process_group(self.leader, Signal::KILL);
                for &member in &found {
                    let _ = process::kill_process(member, Signal::KILL);
                }
            }
            members = found;
            let _ = timeout(LOOK_AGAIN, self.child_ended.recv()).await;
        }
        self.exit.unwrap_or(Exit::Signal(Signal::KILL.as_raw()))
    }

    /// On Linux the first test decides, since every orphan becomes our child.
    fn anyone_left(&mut self, members: &HashSet<Pid>) -> bool {
        self.reap()
            || process::test_kill_process_group(self.leader).is_ok()
            || members.iter().any(|&member| process::test_kill_process(member).is_ok())
    }

    /// Collects the children that have ended, and says whether any is still running.
    fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader => {
                    let signal = status.terminating_signal().map(Exit::Signal);
                    self.exit = self.exit.or(status.exit_status().map(Exit::Code)).or(signal);
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }
}
