//! Picks the command that installs a project's dependencies, and leaves its lockfiles as they are.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::walk::{self, Walk};
use crate::input;

/// How far below the project's root its parts are looked for, as in `apps/web`.
const DEPTH: usize = 2;
const REQUIREMENTS: &str = "requirements.txt";
pub const DEV_REQUIREMENTS: [&str; 2] = ["requirements-dev.txt", "dev-requirements.txt"];

/// What `setup_command = "auto"` stands for in a project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    pub command: String,
    /// Relative to the project's root. A change to any calls for the command again.
    pub lockfiles: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Node,
    Python,
    Rust,
    Go,
    Ruby,
    Php,
}

/// A folder with a lockfile, and the package manager that reads it.
pub struct Part {
    pub folder: PathBuf,
    pub language: Language,
    lockfile: &'static str,
    install: &'static str,
}

/// Each language's lockfiles, likeliest first: a stray `package-lock.json` is common.
const INSTALLERS: [(Language, &[(&str, &str)]); 6] = [
    (
        Language::Node,
        &[
            ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn install --frozen-lockfile"),
            ("bun.lock", "bun install --frozen-lockfile"),
            ("bun.lockb", "bun install --frozen-lockfile"),
            ("npm-shrinkwrap.json", "npm ci"),
            ("package-lock.json", "npm ci"),
        ],
    ),
    (
        Language::Python,
        &[
            ("uv.lock", "uv sync --frozen"),
            ("poetry.lock", "poetry install --no-interaction"),
            ("pdm.lock", "pdm sync"),
            ("Pipfile.lock", "pipenv sync --dev"),
            (REQUIREMENTS, "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"),
        ],
    ),
    (Language::Rust, &[("Cargo.lock", "cargo fetch --locked")]),
    (Language::Go, &[("go.sum", "go mod download")]),
    (Language::Ruby, &[("Gemfile.lock", "BUNDLE_FROZEN=true bundle install")]),
    (Language::Php, &[("composer.lock", "composer install --no-interaction")]),
];

/// The install command for the project at `root`; `None` if it has no lockfile.
pub fn detect(root: &Path) -> Option<Setup> {
    let (mut commands, mut lockfiles) = (Vec::new(), Vec::new());
    for Part { folder, lockfile, install, .. } in parts(root) {
        let dir = root.join(&folder);
        let mut command = install.to_owned();
        lockfiles.push(folder.join(lockfile));
        if lockfile == "yarn.lock" && is_modern_yarn(&dir) {
            command = "yarn install --immutable".into();
        } else if lockfile == REQUIREMENTS {
            for extra in DEV_REQUIREMENTS.into_iter().filter(|extra| dir.join(extra).is_file()) {
                command += &format!(" -r {extra}");
                lockfiles.push(folder.join(extra));
            }
        }
        commands.push(in_folder(&folder, &command));
    }
    (!commands.is_empty()).then(|| Setup { command: commands.join(" && "), lockfiles })
}

/// For each language the root, if that has a lockfile, and otherwise each subfolder that has one.
pub fn parts(root: &Path) -> Vec<Part> {
    let below = Walk::new(root, Path::new(""), DEPTH, may_be_a_part).without_ignored().folders();
    let mut folders: Vec<PathBuf> = below.chain([PathBuf::new()]).collect();
    folders.sort();
    let mut parts: Vec<Part> = Vec::new();
    for (language, installers) in INSTALLERS {
        for folder in &folders {
            let covers =
                |part: &Part| part.language == language && folder.starts_with(&part.folder);
            if !parts.iter().any(covers)
                && let Some((lockfile, install)) = installer(&root.join(folder), installers)
            {
                parts.push(Part { folder: folder.clone(), language, lockfile, install });
            }
        }
    }
    parts
}

impl Part {
    /// The program that installs it, such as `pnpm` or `uv`. It is `python3` for pip.
    pub fn manager(&self) -> &'static str {
        manager(self.install)
    }
}

/// A shell command that runs `command` in a folder of the project.
pub fn in_folder(folder: &Path, command: &str) -> String {
    match shlex::try_quote(&folder.to_string_lossy()) {
        Ok(quoted) if !folder.as_os_str().is_empty() => format!("(cd ./{quoted} && {command})"),
        _ => command.to_owned(),
    }
}

fn may_be_a_part(name: &str) -> bool {
    const ASIDES: [&str; 9] =
        ["test", "tests", "doc", "docs", "scripts", "tools", "fuzz", "third_party", "bmad"];
    walk::is_live(name) && !name.starts_with(['_', '{']) && !ASIDES.contains(&name)
}

fn installer<'a>(dir: &Path, known: &[(&'a str, &'a str)]) -> Option<(&'a str, &'a str)> {
    let present: Vec<_> =
        known.iter().filter(|(lockfile, _)| dir.join(lockfile).is_file()).collect();
    let declared = if present.len() > 1 { declared_package_manager(dir) } else { None };
    let chosen = present.iter().find(|(_, install)| Some(manager(install)) == declared.as_deref());
    chosen.or(present.first()).map(|&&installer| installer)
}

fn manager(install: &str) -> &str {
    install.split(' ').next().unwrap_or(install)
}

/// A file in `dir` that may ask for packages which no build tool fetches by itself.
pub fn manifest_in(dir: &Path) -> Option<&'static str> {
    let lists_any = |name: &&str| {
        let text = input::read(dir, Path::new(name)).ok().flatten().unwrap_or_default();
        text.to_lowercase().contains("dependencies")
    };
    ["package.json", "pyproject.toml"].into_iter().find(lists_any)
}

/// The name in `package.json`'s `packageManager`.
fn declared_package_manager(dir: &Path) -> Option<String> {
    let manifest = input::read(dir, Path::new("package.json")).ok()??;
    let manifest: serde_json::Value = serde_json::from_str(&manifest).ok()?;
    Some(manifest.get("packageManager")?.as_str()?.split('@').next()?.into())
}

/// From version 2, Yarn's lockfile starts with a `__metadata` entry.
fn is_modern_yarn(dir: &Path) -> bool {
    let mut start = Vec::new();
    let read =
        File::open(dir.join("yarn.lock")).and_then(|file| file.take(1024).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains("__metadata:")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(files: &[(&str, &str)]) -> Option<String> {
        detect(crate::project::tests::tree(files).path()).map(|setup| setup.command)
    }

    #[test]
    fn without_a_lockfile_nothing_is_installed() {
        assert_eq!(command(&[("package.json", "{}"), ("Cargo.toml", "")]), None);
    }

    #[test]
    fn each_language_gets_one_command() {
        let files = [("package-lock.json", ""), ("pnpm-lock.yaml", ""), ("Cargo.lock", "")];
        assert_eq!(
            command(&files).unwrap(),
            "pnpm install --frozen-lockfile && cargo fetch --locked"
        );
    }

    #[test]
    fn subfolders_count_for_the_languages_that_the_root_lacks() {
        let names = [
            "Cargo.lock",
            "tool/Cargo.lock",
            "apps/my web/package-lock.json",
            "api/uv.lock",
            "api/plugin/uv.lock",
            "docs/requirements.txt",
            "examples/yarn.lock",
        ];
        assert_eq!(
            command(&names.map(|name| (name, ""))).unwrap(),
            "(cd ./'apps/my web' && npm ci) && (cd ./api && uv sync --frozen) && cargo fetch --locked"
        );
    }

    #[test]
    fn pip_gets_an_environment_of_its_own_unless_there_is_a_better_lockfile() {
        assert_eq!(
            command(&[("requirements.txt", ""), ("requirements-dev.txt", "")]).unwrap(),
            "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt -r requirements-dev.txt"
        );
        assert_eq!(
            command(&[("requirements.txt", ""), ("uv.lock", "")]).unwrap(),
            "uv sync --frozen"
        );
    }

    #[test]
    fn the_declared_package_manager_settles_two_lockfiles() {
        let manifest = ("package.json", r#"{"packageManager": "npm@11.0.0"}"#);
        assert_eq!(
            command(&[manifest, ("yarn.lock", ""), ("package-lock.json", "")]).unwrap(),
            "npm ci"
        );
    }

    #[test]
    fn yarn_gets_the_flag_of_its_generation() {
        let old = command(&[("yarn.lock", "# yarn lockfile v1\n")]).unwrap();
        let new = command(&[("yarn.lock", "# note\n\n__metadata:\n  version: 8\n")]).unwrap();
        assert_eq!([old, new], ["yarn install --frozen-lockfile", "yarn install --immutable"]);
    }
}
