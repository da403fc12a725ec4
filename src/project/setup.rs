//! Picks the command that installs a project's dependencies, and leaves its lockfiles as they are.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::input;

/// What `setup_command = "auto"` stands for in one folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    pub command: String,
    /// Relative to the folder, one for each language. A change to any calls for the command again.
    pub lockfiles: Vec<PathBuf>,
}

type Installer = (&'static str, &'static str);

/// For each language, its lockfiles and their commands. A stray `package-lock.json` is common.
const LANGUAGES: [&[Installer]; 6] = [
    &[
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
        ("bun.lock", "bun install --frozen-lockfile"),
        ("bun.lockb", "bun install --frozen-lockfile"),
        ("npm-shrinkwrap.json", "npm ci"),
        ("package-lock.json", "npm ci"),
    ],
    &[
        ("uv.lock", "uv sync --frozen"),
        ("poetry.lock", "poetry install --no-interaction"),
        ("pdm.lock", "pdm sync"),
        ("Pipfile.lock", "pipenv sync --dev"),
    ],
    &[("Cargo.lock", "cargo fetch --locked")],
    &[("go.sum", "go mod download")],
    &[("Gemfile.lock", "BUNDLE_FROZEN=true bundle install")],
    &[("composer.lock", "composer install --no-interaction")],
];

/// The install command for the lockfiles in `dir`; `None` if it has none.
pub fn detect(dir: &Path) -> Option<Setup> {
    let declared = declared_package_manager(dir);
    let is_declared = |(_, command): &&Installer| command.split(' ').next() == declared.as_deref();
    let (lockfiles, commands): (Vec<_>, Vec<_>) = (LANGUAGES.iter())
        .filter_map(|installers| {
            let present = || installers.iter().filter(|(lockfile, _)| dir.join(lockfile).is_file());
            present().find(is_declared).or_else(|| present().next())
        })
        .map(|&(lockfile, command)| match lockfile {
            "yarn.lock" if is_modern_yarn(dir) => (lockfile.into(), "yarn install --immutable"),
            _ => (PathBuf::from(lockfile), command),
        })
        .unzip();
    (!commands.is_empty()).then(|| Setup { command: commands.join(" && "), lockfiles })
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
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(dir.path().join(name), text).unwrap());
        detect(dir.path()).map(|setup| setup.command)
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
