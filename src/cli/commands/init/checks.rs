//! Guesses a project's own checks from its manifests.

use std::collections::BTreeSet;
use std::path::Path;

use crate::input;
use crate::project::setup::{self, Language, Part};

#[derive(Debug, Default, PartialEq)]
pub struct Checks {
    /// Linters and type checkers.
    quick: Vec<String>,
    tests: Vec<String>,
}

impl Checks {
    /// Those of the root, and of each subfolder that `setup_command = "auto"` installs.
    pub fn of(root: &Path) -> Self {
        let parts = setup::parts(root);
        let paths = parts.iter().map(|part| part.folder.as_path()).chain([Path::new("")]);
        let mut all = Self::default();
        for path in BTreeSet::from_iter(paths) {
            let folder = Folder { root, path, parts: &parts };
            let found = [node, rust, python, go].into_iter().filter_map(|guess| guess(&folder));
            found.for_each(|checks| all.add(path, checks));
        }
        let top = Folder { root, path: Path::new(""), parts: &parts };
        if all == Self::default() { make(&top).unwrap_or_default() } else { all }
    }

    /// It runs after every change, so the tests only stand in when there is nothing quicker.
    pub fn verify_command(&self) -> String {
        if self.quick.is_empty() { &self.tests } else { &self.quick }.join(" && ")
    }

    pub fn ci_command(&self) -> String {
        [&self.quick[..], &self.tests[..]].concat().join(" && ")
    }

    fn new<T: ToString>(quick: &[T], tests: &[T]) -> Self {
        let owned = |commands: &[T]| commands.iter().map(T::to_string).collect();
        Self { quick: owned(quick), tests: owned(tests) }
    }

    fn add(&mut self, folder: &Path, found: Self) {
        let there = |command: String| setup::in_folder(folder, &command);
        self.quick.extend(found.quick.into_iter().map(there));
        self.tests.extend(found.tests.into_iter().map(there));
    }
}

struct Folder<'a> {
    root: &'a Path,
    path: &'a Path,
    parts: &'a [Part],
}

impl Folder<'_> {
    fn read(&self, name: &str) -> Option<String> {
        input::read(self.root, &self.path.join(name)).ok()?
    }

    fn manager(&self, language: Language) -> Option<&str> {
        let is_here = |part: &&Part| part.folder == self.path && part.language == language;
        self.parts.iter().find(is_here).map(Part::manager)
    }
}

fn node(folder: &Folder<'_>) -> Option<Checks> {
    let package: serde_json::Value = serde_json::from_str(&folder.read("package.json")?).ok()?;
    let manager = folder.manager(Language::Node).unwrap_or("npm");
    let run = |name: &&str| match package["scripts"][name].as_str()? {
        // What `npm init` writes only fails, and a watcher never ends.
        script if script.contains("no test specified") || script.contains("--watch") => None,
        script if script.contains("react-scripts test") => {
            Some(format!("CI=true {manager} run {name}"))
        }
        _ => Some(format!("{manager} run {name}")),
    };
    let scripts = |names: &[&str]| Vec::from_iter(names.iter().filter_map(run));
    Some(Checks::new(&scripts(&["lint", "typecheck", "type-check"]), &scripts(&["test"])))
}

fn rust(folder: &Folder<'_>) -> Option<Checks> {
    folder.read("Cargo.toml")?;
    Some(Checks::new(&["cargo check --workspace --all-targets"], &["cargo test --workspace"]))
}

fn python(folder: &Folder<'_>) -> Option<Checks> {
    let manifests = ["pyproject.toml", "Pipfile", "requirements.txt"].into_iter();
    let manifests = manifests.chain(setup::DEV_REQUIREMENTS).filter_map(|name| folder.read(name));
    let declared: String = manifests.collect();
    let runner = match folder.manager(Language::Python) {
        Some("python3") => ".venv/bin/python -m ".to_owned(),
        Some(manager) => format!("{manager} run "),
        None => String::new(),
    };
    let if_used = |tool, args| {
        Vec::from_iter(declared.contains(tool).then(|| format!("{runner}{tool}{args}")))
    };
    Some(Checks::new(&if_used("ruff", " check"), &if_used("pytest", "")))
}

fn go(folder: &Folder<'_>) -> Option<Checks> {
    folder.read("go.mod")?;
    Some(Checks::new(&["go vet ./..."], &["go test ./..."]))
}

fn make(folder: &Folder<'_>) -> Option<Checks> {
    let makefile = folder.read("Makefile")?;
    let has = |target: &str| {
        makefile.lines().any(|line| line.split_once(':').is_some_and(|(name, _)| name == target))
    };
    let if_present = |target| Vec::from_iter(has(target).then(|| format!("make {target}")));
    Some(Checks::new(&if_present("lint"), &if_present("test")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::tests::tree;

    fn commands(files: &[(&str, &str)]) -> [String; 2] {
        let checks = Checks::of(tree(files).path());
        [checks.verify_command(), checks.ci_command()]
    }

    #[test]
    fn each_kind_of_project_gets_its_own_tools() {
        let package = ("package.json", r#"{"scripts": {"test": "vitest", "lint": "eslint"}}"#);
        assert_eq!(
            commands(&[package, ("pnpm-lock.yaml", "")]),
            ["pnpm run lint", "pnpm run lint && pnpm run test"]
        );
        assert_eq!(
            commands(&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")]),
            ["uv run pytest"; 2]
        );
        assert_eq!(commands(&[("Makefile", "test-all:\ntest: build\n")]), ["make test"; 2]);
    }

    #[test]
    fn each_part_is_checked_in_its_folder() {
        let web = ("web/package.json", r#"{"scripts": {"test": "react-scripts test"}}"#);
        assert_eq!(
            commands(&[web, ("web/yarn.lock", ""), ("api/requirements.txt", "pytest==8")])[1],
            "(cd ./api && .venv/bin/python -m pytest) && (cd ./web && CI=true yarn run test)"
        );
    }

    #[test]
    fn nothing_is_proposed_that_cannot_pass() {
        let fresh =
            ("package.json", r#"{"scripts": {"test": "echo no test specified && exit 1"}}"#);
        assert_eq!(commands(&[fresh]), ["", ""]);
        assert_eq!(commands(&[fresh, ("go.mod", "")])[0], "go vet ./...");
        assert_eq!(commands(&[("package.json", "[1")]), ["", ""]);
    }
}
