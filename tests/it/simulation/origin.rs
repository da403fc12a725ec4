//! The bare repository, as the forge and other people use it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::rc::Rc;

use bmad_dev_loop::settings::MergeStrategy;
use testkit::Sandbox;

use super::marks::{CODE, Marks};

/// Ends the receiving side of one push just after it has moved the branch.
const HANG_UP: &str = r#"[ "$1" = committed ] || exit 0; rm "$0"; kill -9 $PPID"#;

pub struct Origin {
    sandbox: Rc<Sandbox>,
    dir: PathBuf,
    /// The loop reaches the repository through this link.
    door: PathBuf,
    /// What git has said about commits, which cannot change. The loop polls.
    known: RefCell<HashMap<Vec<String>, Option<String>>>,
}

impl Origin {
    pub fn new(sandbox: Rc<Sandbox>) -> Self {
        let (dir, door) = (sandbox.add_remote(), sandbox.path("door.git"));
        sandbox.git(&["remote", "set-url", "origin", door.to_str().unwrap()]);
        fs::create_dir_all(dir.join("hooks")).unwrap();
        // `tip` reads loose refs, and a clone's are packed.
        fs::write(dir.join("refs/heads/main"), sandbox.git(&["rev-parse", "main"])).unwrap();
        let origin = Self { sandbox, dir, door, known: RefCell::default() };
        origin.set_reachable(true);
        origin
    }

    pub fn set_reachable(&self, reachable: bool) {
        match (reachable, self.door.exists()) {
            (true, false) => symlink(&self.dir, &self.door).unwrap(),
            (false, true) => fs::remove_file(&self.door).unwrap(),
            _ => {}
        }
    }

    pub fn lose_next_push_reply(&self) {
        self.sandbox.write_script(self.dir.join("hooks/reference-transaction"), HANG_UP);
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        let text = fs::read_to_string(self.dir.join("refs/heads").join(branch)).ok()?;
        Some(text.trim().to_owned())
    }

    pub fn base(&self) -> String {
        self.tip("main").expect("the base should never be deleted")
    }

    pub fn set_tip(&self, branch: &str, commit: &str) {
        self.git(&["update-ref", &format!("refs/heads/{branch}"), commit]).unwrap();
    }

    pub fn delete(&self, branch: &str) {
        self.git(&["update-ref", "-d", &format!("refs/heads/{branch}")]).unwrap();
    }

    pub fn marks(&self, commit: &str) -> Marks {
        let lines = self.fact(&["grep", "-h", "", commit, "--", CODE]).unwrap();
        lines.lines().map(str::to_owned).collect()
    }

    pub fn read(&self, commit: &str, path: &str) -> Option<String> {
        self.fact(&["cat-file", "blob", &format!("{commit}:{path}")]).map(|text| text + "\n")
    }

    pub fn changed_paths(&self, from: &str, to: &str) -> String {
        self.fact(&["diff-tree", "-r", "--name-only", from, to]).unwrap()
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        self.fact(&["merge-base", "--is-ancestor", older, newer]).is_some()
    }

    /// `None` for a conflict.
    pub fn merged_tree(&self, base: &str, head: &str) -> Option<String> {
        self.fact(&["merge-tree", "--write-tree", base, head])
    }

    /// The commit that the base would move to, or `None` for a conflict.
    pub fn merge(&self, strategy: MergeStrategy, head: &str, message: &str) -> Option<String> {
        let base = self.base();
        let parents: &[&str] = match strategy {
            MergeStrategy::Squash => &[&base],
            MergeStrategy::Merge => &[&base, head],
            MergeStrategy::Rebase => return self.rebase(base, head),
        };
        Some(self.commit(&self.merged_tree(&base, head)?, parents, message))
    }

    fn rebase(&self, mut tip: String, head: &str) -> Option<String> {
        let log =
            self.git(&["log", "-z", "--reverse", "--format=%H %P %B", head, "--not", &tip])?;
        for entry in log.split_terminator('\0') {
            let [commit, parent, message] = entry.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("git logged `{entry}`")
            };
            let onto = self.commit(&format!("{tip}^{{tree}}"), &[parent], "The base's files");
            tip = self.commit(&self.merged_tree(&onto, commit)?, &[&tip], message);
        }
        Some(tip)
    }

    /// Pushes a commit that adds a line to a file.
    pub fn append(&self, branch: &str, path: &str, line: &str) {
        let (tip, file) = (self.tip(branch).unwrap(), self.sandbox.path("upload"));
        fs::write(&file, self.read(&tip, path).unwrap_or_default() + line + "\n").unwrap();
        let blob = self.git(&["hash-object", "-w", file.to_str().unwrap()]).unwrap();
        self.git(&["read-tree", &tip]).unwrap();
        self.git(&["update-index", "--add", "--cacheinfo", "100644", &blob, path]).unwrap();
        let tree = self.git(&["write-tree"]).unwrap();
        self.set_tip(branch, &self.commit(&tree, &[&tip], &format!("Edit {path}")));
    }

    fn commit(&self, tree: &str, parents: &[&str], message: &str) -> String {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        let args: Vec<&str> =
            ["commit-tree", tree, "-m", message].into_iter().chain(parents).collect();
        self.git(&args).unwrap()
    }

    fn fact(&self, args: &[&str]) -> Option<String> {
        let key = args.iter().map(ToString::to_string).collect();
        self.known.borrow_mut().entry(key).or_insert_with(|| self.git(args)).clone()
    }

    fn git(&self, args: &[&str]) -> Option<String> {
        let mut git = self.sandbox.program("git", &self.dir);
        let output = git.args(["-c", "core.hooksPath=/dev/null"]).args(args).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        output.status.success().then(|| text.trim_end().to_owned())
    }
}
