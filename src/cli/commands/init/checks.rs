//! Guesses a project's own checks from the files at its top.

use std::path::Path;

use crate::text;

#[derive(Debug, Default, PartialEq)]
pub struct Checks {
    /// Linters and type checkers.
    quick: Vec<String>,
    tests: Vec<String>,
}

impl Checks {
    pub fn of(dir: &Path) -> Self {
        Self::guess(&|name| {
            let path = dir.join(name);
            let is_manifest = MANIFESTS.contains(&name);
            match is_manifest {
                true => text::decode(&std::fs::read(path).ok()?).ok(),
                false => path.exists().then(String::new),
            }
        })
    }

    /// It runs after every change, so the tests only stand in when there is nothing quicker.
    pub fn verify_command(&self) -> String {
        if self.quick.is_empty() { &self.tests } else { &self.quick }.join(" && ")
    }

    pub fn ci_command(&self) -> String {
        [&self.quick[..], &self.tests[..]].concat().join(" && ")
    }

    fn guess(file: Files) -> Self {
        let mut found = [node, rust, python, go, make].into_iter().filter_map(|guess| guess(file));
        found.find(|checks| *checks != Self::default()).unwrap_or_default()
    }

    fn new<T: ToString>(quick: &[T], tests: &[T]) -> Self {
        let owned = |commands: &[T]| commands.iter().map(T::to_string).collect();
        Self { quick: owned(quick), tests: owned(tests) }
    }
}

/// A file's text if it is one of the [`MANIFESTS`], and otherwise just whether it exists.
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

const MANIFESTS: [&str; 3] = ["package.json", "pyproject.toml", "Makefile"];

fn first_present<'a>(file: Files, choices: &[(&str, &'a str)]) -> Option<&'a str> {
    choices.iter().find(|(name, _)| file(name).is_some()).map(|&(_, choice)| choice)
}

fn node(file: Files) -> Option<Checks> {
    let package: serde_json::Value = serde_json::from_str(&file("package.json")?).ok()?;
    let managers = [
        ("pnpm-lock.yaml", "pnpm"),
        ("yarn.lock", "yarn"),
        ("bun.lock", "bun"),
        ("bun.lockb", "bun"),
    ];
    let manager = first_present(file, &managers).unwrap_or("npm");
    let scripts = |names: &[&str]| -> Vec<String> {
        // `npm init` writes a test script that only fails.
        let works = |script: &str| !script.contains("no test specified");
        let present =
            names.iter().filter(|&&name| package["scripts"][name].as_str().is_some_and(works));
        present.map(|name| format!("{manager} run {name}")).collect()
    };
    Some(Checks::new(&scripts(&["lint", "typecheck", "type-check"]), &scripts(&["test"])))
}

fn rust(file: Files) -> Option<Checks> {
    file("Cargo.toml")?;
    Some(Checks::new(&["cargo check --workspace --all-targets"], &["cargo test --workspace"]))
}

fn python(file: Files) -> Option<Checks> {
    let project = file("pyproject.toml")?;
    let runners = [("uv.lock", "uv run "), ("poetry.lock", "poetry run ")];
    let runner = first_present(file, &runners).unwrap_or_default();
    let if_used = |tool, args| {
        Vec::from_iter(project.contains(tool).then(|| format!("{runner}{tool}{args}")))
    };
    Some(Checks::new(&if_used("ruff", " check"), &if_used("pytest", "")))
}

fn go(file: Files) -> Option<Checks> {
    file("go.mod")?;
    Some(Checks::new(&["go vet ./..."], &["go test ./..."]))
}

fn make(file: Files) -> Option<Checks> {
    let makefile = file("Makefile")?;
    let has = |target: &str| {
        makefile.lines().any(|line| line.split_once(':').is_some_and(|(name, _)| name == target))
    };
    let if_present = |target| Vec::from_iter(has(target).then(|| format!("make {target}")));
    Some(Checks::new(&if_present("lint"), &if_present("test")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(files: &[(&str, &str)]) -> [String; 2] {
        let file =
            |name: &str| files.iter().find(|file| file.0 == name).map(|file| file.1.to_owned());
        let checks = Checks::guess(&file);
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
    fn nothing_is_proposed_that_cannot_pass() {
        let fresh =
            ("package.json", r#"{"scripts": {"test": "echo no test specified && exit 1"}}"#);
        assert_eq!(commands(&[fresh]), ["", ""]);
        assert_eq!(commands(&[fresh, ("go.mod", "")])[0], "go vet ./...");
        assert_eq!(commands(&[("package.json", "[1")]), ["", ""]);
    }
}
