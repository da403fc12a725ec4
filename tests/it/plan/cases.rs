//! Runs the projects in the TOML files beside this one. `cases.toml` explains the format.

use std::collections::BTreeMap;

use bmad_dev_loop::project::{Status, board};
use serde::Deserialize;

use super::{STORY, Tree, expand};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    args: Vec<String>,
    cwd: String,
    files: BTreeMap<String, String>,
    stories: Vec<String>,
    plan: Option<Vec<String>>,
    keys: Option<Vec<String>>,
    depends_on: Option<Vec<Vec<String>>>,
    exit: u8,
    says: Vec<String>,
}

impl Case {
    fn check(&self) -> Result<(), String> {
        let tree = Tree::new(&[]);
        self.stories.iter().for_each(|path| tree.write(path, STORY));
        self.files.iter().for_each(|(path, text)| tree.write(path, text));
        std::fs::create_dir_all(tree.root().join(&self.cwd)).unwrap();
        let outcome = tree.plan(&self.cwd, &self.args);
        let (exit, said) = match &outcome {
            Ok((project, plan)) => {
                let halt = plan.halt.map(|halt| halt.to_string());
                (u8::from(halt.is_some()), format!("{halt:?} {plan:?} {:?}", project.notices))
            }
            Err(error) => (2, error.to_string()),
        };
        if exit != self.exit || !self.says.iter().all(|words| said.contains(words)) {
            return Err(format!("exit {exit}: {said}"));
        }
        let Ok((project, plan)) = outcome else { return Ok(()) };

        let stories = || plan.stories.iter();
        let paths = stories().map(|story| story.path.clone().unwrap_or(story.row.clone().into()));
        let as_expected =
            self.plan.as_ref().is_none_or(|plan| paths.eq(plan.iter().map(|path| expand(path))))
                && self.keys.as_ref().is_none_or(|keys| stories().map(|story| &story.key).eq(keys))
                && self
                    .depends_on
                    .as_ref()
                    .is_none_or(|all| stories().map(|story| &story.depends_on).eq(all));
        if !as_expected {
            return Err(said);
        }
        // Whatever is planned must be possible to finish.
        let source = std::fs::read(project.root.join(&project.sprint_file)).unwrap();
        stories().try_for_each(|story| {
            let done = board::mark_done(&source, &story.row).map_err(|error| error.to_string())?;
            let status = board::status_of(&done, &story.row).map_err(|error| error.to_string())?;
            (status == Some(Status::Done))
                .then_some(())
                .ok_or(format!("{} is {status:?}", story.key))
        })
    }
}

fn run(cases: &str) {
    let cases: BTreeMap<String, Case> = toml::from_str(cases).unwrap();
    assert!(!cases.is_empty());
    let faults =
        cases.iter().filter_map(|(name, case)| Some(format!("{name}: {}\n", case.check().err()?)));
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn shapes_seen_in_public_projects() {
    run(include_str!("cases.toml"));
}

#[test]
fn other_layouts_and_faulty_boards() {
    run(include_str!("boards.toml"));
}

#[test]
fn where_files_are_found() {
    run(include_str!("places.toml"));
}

#[test]
fn what_stories_wait_for() {
    run(include_str!("dependencies.toml"));
}

#[test]
fn a_board_past_the_size_limit_is_refused() {
    let tree = Tree::new(&[("@/sprint-status.yaml", &"#".repeat((8 << 20) + 1))]);
    let error = tree.plan("", &["1-1".into()]).unwrap_err().to_string();
    assert!(error.contains("size limit is 8 MB"), "{error}");
}

#[test]
fn stories_are_looked_up_whatever_their_status() {
    let board = "development_status:\n  1-1-login: review\n  1-10-audit: done\n";
    let tree = Tree::new(&[("@/sprint-status.yaml", board), ("@/1-1-login.md", STORY)]);
    let (project, _) = tree.plan("", &[]).unwrap();
    let found = bmad_dev_loop::plan::look_up(&project, &["1-1", "1-10-audit", "1-2"]).unwrap();
    let found: Vec<_> =
        found.into_iter().map(|story| story.map(|it| (it.title, it.path))).collect();
    let login = ("login".into(), Some(expand("@/1-1-login.md")));
    assert_eq!(found, [Some(login), Some(("audit".into(), None)), None]);
}
