//! The prompts. Each opens with what never changes during a run, so that providers can cache it.

use std::path::PathBuf;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, Value};
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

use crate::finding::Finding;
use crate::project::Project;
use crate::settings::Role;

macro_rules! templates {
    ($($name:literal),+) => { [$(($name, include_str!(concat!($name, ".md")))),+] };
}

const TEMPLATES: [(&str, &str); 14] = templates![
    "frame",
    "writer",
    "workflow",
    "repair",
    "story",
    "dev",
    "build_auto",
    "review",
    "review_fix",
    "requested_changes",
    "verify_fix",
    "ci_fix",
    "conflict_fix",
    "instruction"
];

/// Where an agent works, and on which story.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Setting {
    pub facts: Vec<String>,
    pub communication_language: Option<String>,
    pub document_language: Option<String>,
    pub sprint_file: PathBuf,
    pub artifacts: PathBuf,
    pub verify_command: String,
    pub key: String,
    pub title: String,
    pub story_file: String,
}

impl Setting {
    pub fn new(project: &Project, facts: &[String]) -> Self {
        let languages = project.languages();
        Self {
            facts: facts.to_vec(),
            communication_language: languages.communication,
            document_language: languages.documents,
            sprint_file: project.sprint_file.clone(),
            artifacts: project.artifacts.clone(),
            ..Self::default()
        }
    }
}

/// What an agent is asked to do. `workflow` is an installed BMAD file for it to follow.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "template", rename_all = "snake_case")]
pub enum Brief {
    Story {
        workflow: Option<PathBuf>,
        epics: Vec<PathBuf>,
    },
    Dev {
        workflow: Option<PathBuf>,
    },
    BuildAuto {
        workflow: PathBuf,
        spec: Option<PathBuf>,
    },
    Review {
        workflow: Option<PathBuf>,
        from: String,
        to: String,
        /// Whether `from..to` is the whole story, and not what is new since a review.
        is_first: bool,
        files: Vec<String>,
        patch: Option<String>,
        earlier: Vec<Finding>,
        fix_note: Option<String>,
    },
    ReviewFix {
        findings: Vec<Finding>,
    },
    RequestedChanges {
        requests: Vec<RequestedChange>,
    },
    VerifyFix {
        gate: String,
        output: String,
    },
    CiFix {
        failures: Vec<FailedCheck>,
        ejected: Option<String>,
        ci_command: String,
    },
    ConflictFix {
        files: Vec<String>,
    },
    Instruction {
        text: String,
        state_file: PathBuf,
        status: Option<String>,
        condition: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct RequestedChange {
    pub author: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct FailedCheck {
    pub name: String,
    pub url: Option<String>,
    pub log: String,
    pub red_on_base: bool,
}

/// Why the same brief is being given again.
#[derive(Clone, Debug)]
pub enum Followup {
    Interrupted,
    /// The result had this fault.
    Repair(String),
}

impl Brief {
    pub fn role(&self) -> Role {
        match self {
            Self::Story { .. } => Role::Story,
            Self::Dev { .. } | Self::BuildAuto { .. } => Role::Dev,
            Self::Review { .. } => Role::Review,
            Self::ReviewFix { .. } | Self::RequestedChanges { .. } => Role::ReviewFix,
            Self::VerifyFix { .. } => Role::VerifyFix,
            Self::CiFix { .. } => Role::CiFix,
            Self::ConflictFix { .. } => Role::ConflictFix,
            Self::Instruction { .. } => Role::Instruction,
        }
    }
}

/// `remembers` says that the agent is continuing a conversation in which it was given this brief.
pub fn render(
    brief: &Brief,
    setting: &Setting,
    followup: Option<&Followup>,
    remembers: bool,
) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    templates.add_filter("fenced", fenced);
    templates.set_loader(|name| {
        Ok(TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, text)| (*text).to_owned()))
    });

    let brief = Value::from(Serde(brief));
    let fault = match followup {
        Some(Followup::Repair(fault)) => Some(fault.as_str()),
        _ => None,
    };
    let name = if remembers && fault.is_some() {
        "repair".into()
    } else {
        brief.get_attr("template")?.to_string()
    };
    let interrupted = matches!(followup, Some(Followup::Interrupted));
    let values = context! { brief, fault, interrupted, ..Value::from(Serde(setting)) };
    templates.get_template(&name)?.render(values)
}

/// Quotes outside text in a fence that nothing inside it can close.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Severity;

    fn every_brief() -> Vec<Brief> {
        let workflow = || Some(PathBuf::from("skills/SKILL.md"));
        let finding = Finding {
            severity: Severity::High,
            title: "Crash".into(),
            detail: "On empty input.".into(),
            location: None,
        };
        let review = |is_first: bool| Brief::Review {
            workflow: workflow().filter(|_| is_first),
            from: "aaa".into(),
            to: "bbb".into(),
            is_first,
            files: vec!["src/a.rs".into()],
            patch: is_first.then(|| "+fn a() {}".into()),
            earlier: if is_first { vec![] } else { vec![finding.clone()] },
            fix_note: (!is_first).then(|| "Guarded it.".into()),
        };
        let failure =
            FailedCheck { name: "test".into(), url: None, log: "FAILED".into(), red_on_base: true };
        vec![
            Brief::Story { workflow: None, epics: vec!["epics.md".into()] },
            Brief::Story { workflow: workflow(), epics: vec![] },
            Brief::Dev { workflow: None },
            Brief::Dev { workflow: workflow() },
            Brief::BuildAuto { workflow: "auto.md".into(), spec: None },
            Brief::BuildAuto { workflow: "auto.md".into(), spec: Some("spec.md".into()) },
            review(true),
            review(false),
            Brief::ReviewFix { findings: vec![finding.clone()] },
            Brief::RequestedChanges {
                requests: vec![RequestedChange { author: "owner".into(), text: "Rename.".into() }],
            },
            Brief::VerifyFix { gate: "verify_command failed".into(), output: "lint".into() },
            Brief::CiFix {
                failures: vec![failure],
                ejected: Some("ejected".into()),
                ci_command: "make".into(),
            },
            Brief::ConflictFix { files: vec!["a.rs".into()] },
            Brief::Instruction {
                text: "Wave.".into(),
                state_file: "s.yaml".into(),
                status: Some("done".into()),
                condition: None,
            },
        ]
    }

    fn setting(key: &str) -> Setting {
        let facts = vec!["Use tabs.".into()];
        Setting { facts, key: key.into(), story_file: format!("{key}.md"), ..Setting::default() }
    }

    #[test]
    fn what_differs_between_stories_comes_last() {
        for brief in every_brief().iter().filter(|brief| brief.role() != Role::Instruction) {
            let [one, other] =
                ["4-1", "5-2"].map(|key| render(brief, &setting(key), None, false).unwrap());
            let (shared, task) = one.split_once("# This task").unwrap();
            assert!(other.starts_with(shared) && shared.contains("Use tabs."), "{brief:?}");
            assert!(task.contains("4-1.md"), "{brief:?}");
        }
    }

    #[test]
    fn a_repair_repeats_the_brief_only_to_an_agent_that_has_forgotten_it() {
        let repair = Followup::Repair("`summary` is missing".into());
        for brief in every_brief() {
            let [afresh, again] = [false, true].map(|remembers| {
                render(&brief, &setting("4-1"), Some(&repair), remembers).unwrap()
            });
            assert!(afresh.contains("Use tabs.") && afresh.contains("`summary` is missing"));
            assert!(again.contains("`summary` is missing") && !again.contains("Use tabs."));
        }
    }

    #[test]
    fn quoted_text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n```\nb\n"), "````\na\n```\nb\n````");
    }
}
