//! A small disk under a sandbox's checkout and home, which a trial can fill.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use testkit::Sandbox;

const FOLDERS: [&str; 2] = ["my project", "home"];

/// Unmounted when dropped.
pub struct Disk {
    pub dir: PathBuf,
    mounts: Vec<PathBuf>,
}

impl Disk {
    /// Needs the right to mount, which `scripts/evidence` gets from a user namespace.
    pub fn mount(sandbox: &Sandbox) -> Self {
        let dir = sandbox.path("disk");
        fs::create_dir(&dir).unwrap();
        run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=8m", "small"]).arg(&dir));
        let mut disk = Self { mounts: vec![dir.clone()], dir };
        for name in FOLDERS {
            let folder = sandbox.path(name);
            run(Command::new("cp").arg("-a").args([&folder, &disk.dir]));
            run(Command::new("mount").arg("--bind").args([&disk.dir.join(name), &folder]));
            disk.mounts.push(folder);
        }
        disk
    }

    pub fn free(&self) {
        fs::write(self.dir.join("ballast"), "").unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").args(&self.mounts).status();
    }
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}
