//! Keeps a laptop from going to sleep during a run.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use super::Environment;

const INHIBITOR: (&str, &[&str]) = if cfg!(target_os = "macos") {
    ("caffeinate", &["-i", "-s"])
} else {
    ("systemd-inhibit", &["--what=idle:sleep", "--who=bmad-dev-loop", "--why=Delivering stories"])
};

/// Holds off sleep until dropped, where the system has a way to and allows it.
#[derive(Debug)]
pub struct KeepAwake(Option<Child>);

impl KeepAwake {
    pub fn start(env: &Environment) -> Self {
        let (program, args) = INHIBITOR;
        Self(env.which(program).and_then(|program| {
            // The inhibitor lasts as long as `cat`, which lasts as long as our end of its pipe,
            // so it ends with us however we end.
            Command::new(program)
                .args(args)
                .arg("cat")
                .env_clear()
                .envs(env.without_forge_tokens().iter())
                .process_group(0)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .ok()
        }))
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        if let Some(inhibitor) = &mut self.0 {
            // It may be stuck waiting for the system bus, and then never reaches `cat`.
            let _ = inhibitor.kill();
            let _ = inhibitor.wait();
        }
    }
}
