//! From a project on disk to its plan: settings, discovery, the board and story files.

mod board_edits;
mod cases;
mod installs;
mod settings_layers;

use std::fs;
use std::path::{Path, PathBuf};

use bmad_dev_loop::plan::{self, Plan};
use bmad_dev_loop::project::{self, Project};
use bmad_dev_loop::settings::{self, Flags};
use tempfile::TempDir;

const ARTIFACTS: &str = "_bmad-output/implementation-artifacts";
const STORY: &str = "# Story\n\nStatus: ready-for-dev\n\n## Acceptance Criteria\n\n1. It works.\n";

/// A folder of files. In their paths, `@` stands for the default artifacts folder.
struct Tree(TempDir);

impl Tree {
    fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(TempDir::new().unwrap());
        files.iter().for_each(|(path, text)| tree.write(path, text));
        tree
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.root().join(expand(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Plans as the command line would, from a folder of the tree.
    fn plan(
        &self,
        cwd: &str,
        args: &[String],
    ) -> Result<(Project, Plan), Box<dyn std::error::Error>> {
        let (flags, words): (Vec<_>, Vec<_>) =
            args.iter().cloned().partition(|arg| arg == "--include-backlog");
        let flags = Flags { include_backlog: !flags.is_empty(), ..Flags::default() };
        let root = project::find_root(&self.root().join(cwd));
        let settings = settings::load(&root, &flags)?.settings;
        let project = Project::open(&root, &settings)?;
        let plan = plan::build(&project, &settings, &words, &[])?;
        Ok((project, plan))
    }
}

fn expand(path: &str) -> PathBuf {
    path.replace('@', ARTIFACTS).into()
}
