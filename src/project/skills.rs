//! Finds the BMAD workflows that are installed, as skills or as the older slash commands.

use std::fmt;
use std::path::{Path, PathBuf};

use super::config::BMAD_FOLDERS;
use super::{Project, ProjectError, yaml};
use crate::input;
use crate::settings::{AgentKind, DevMethodChoice};

/// A BMAD workflow that the loop can have an agent follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workflow {
    DevStory,
    CodeReview,
    CreateStory,
    BuildAuto,
}

impl Workflow {
    /// The names that it has had, newest first.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::DevStory => &["dev-story"],
            Self::CodeReview => &["code-review"],
            Self::CreateStory => &["create-story"],
            Self::BuildAuto => &["build-auto", "dev-auto"],
        }
    }
}

/// Whose instructions the dev agent follows, with the file that holds them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DevMethod {
    BuiltIn,
    DevStory(PathBuf),
    BuildAuto(PathBuf),
}

impl fmt::Display for DevMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => f.write_str("built-in"),
            Self::DevStory(file) => write!(f, "dev-story ({})", file.display()),
            Self::BuildAuto(file) => write!(f, "build-auto ({})", file.display()),
        }
    }
}

/// Something without which `bmad-build-auto` halts at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// A program that must be on the agent's `PATH`.
    Program(&'static str),
    /// Something that the project lacks, and how to get it.
    Missing { what: &'static str, remedy: &'static str },
}

/// Several agents read this one, so it says little about which is in use.
const COMMON_FOLDER: &str = ".agents/skills";

/// Each agent, its name in BMAD's manifest, and the folders in which it finds workflows.
const AGENTS: [(AgentKind, &str, &[&str]); 5] = [
    (AgentKind::Claude, "claude-code", &[".claude/skills", ".claude/commands"]),
    (AgentKind::Codex, "codex", &[COMMON_FOLDER, ".codex/skills", ".codex/prompts"]),
    (
        AgentKind::Opencode,
        "opencode",
        &[".opencode/skills", COMMON_FOLDER, ".opencode/commands", ".opencode/command"],
    ),
    (AgentKind::Gemini, "gemini", &[".gemini/skills", COMMON_FOLDER, ".gemini/commands"]),
    (AgentKind::Copilot, "github-copilot", &[".github/skills", COMMON_FOLDER, ".github/prompts"]),
];

pub(super) fn folders() -> impl Iterator<Item = &'static str> {
    AGENTS.iter().flat_map(|(_, _, folders)| folders.iter().copied())
}

/// The paths that a workflow has had inside an agent's folder.
fn entry_points(name: &str) -> [String; 8] {
    [
        format!("bmad-{name}/SKILL.md"),
        format!("bmad-bmm-{name}/SKILL.md"),
        format!("bmad-bmm-{name}.md"),
        format!("bmad-bmm-{name}.prompt.md"),
        format!("bmad-bmm-{name}.toml"),
        format!("bmad/bmm/workflows/{name}.md"),
        format!("bmad-bmm-workflows-{name}.md"),
        format!("gds-{name}/SKILL.md"),
    ]
}

impl Project {
    /// The file that an agent should read and follow.
    ///
    /// The agent's own folders come first, but any agent can read a file installed for another.
    pub fn workflow(&self, agent: AgentKind, workflow: Workflow) -> Option<PathBuf> {
        let own =
            AGENTS.iter().filter(|(kind, ..)| *kind == agent).flat_map(|(.., folders)| *folders);
        let folders: Vec<&str> = own.copied().chain(folders()).collect();
        workflow.names().iter().find_map(|name| {
            let entry_points = entry_points(name);
            let mut files = folders.iter().flat_map(|folder| {
                entry_points.iter().map(move |file| Path::new(folder).join(file))
            });
            files.find(|file| self.root.join(file).is_file() && self.has_body(file))
        })
    }

    /// An older command only points into BMAD's folder, which many projects do not commit.
    fn has_body(&self, file: &Path) -> bool {
        let is_pointer = file.to_string_lossy().contains("bmm");
        let has_workflows = |folder| self.root.join(folder).join("bmm/workflows").is_dir();
        !is_pointer || BMAD_FOLDERS.iter().any(has_workflows)
    }

    pub fn dev_method(
        &self,
        choice: DevMethodChoice,
        agent: AgentKind,
    ) -> Result<DevMethod, ProjectError> {
        let dev_story = || self.workflow(agent, Workflow::DevStory).map(DevMethod::DevStory);
        match choice {
            DevMethodChoice::BuiltIn => Ok(DevMethod::BuiltIn),
            DevMethodChoice::Auto => Ok(dev_story().unwrap_or(DevMethod::BuiltIn)),
            DevMethodChoice::DevStory => dev_story().ok_or(ProjectError::NotInstalled {
                skill: "bmad-dev-story",
                remedy: "run `npx bmad-method install --shims`, or choose \"built-in\"",
            }),
            DevMethodChoice::BuildAuto => (self.workflow(agent, Workflow::BuildAuto))
                .map(DevMethod::BuildAuto)
                .ok_or(ProjectError::NotInstalled {
                    skill: "bmad-build-auto",
                    remedy: "install BMAD 6.10 or newer, or choose \"auto\"",
                }),
        }
    }

    /// What preflight must see to before this copy of `bmad-build-auto` can run.
    pub fn build_auto_needs(&self, skill: &Path) -> Vec<Need> {
        let instructions = input::read(&self.root, skill).ok().flatten().unwrap_or_default();
        if !instructions.contains("render_skill.py") {
            return Vec::new();
        }
        let mut needs = vec![Need::Program("uv")];
        let remedy = "run `npx bmad-method install` in this checkout";
        if !self.root.join("_bmad/scripts/render_skill.py").is_file() {
            needs.push(Need::Missing { what: "_bmad/scripts/render_skill.py", remedy });
        }
        if !self.config.is_in_toml("communication_language") {
            let what = "communication_language in _bmad/config.user.toml";
            needs.push(Need::Missing { what, remedy });
        }
        needs
    }

    /// The agents that BMAD was installed for: by its manifest, else by their folders.
    pub fn installed_for(&self) -> Vec<AgentKind> {
        let named = self.tools_in_manifest().unwrap_or_default();
        let by_name = |tool: &String| AGENTS.iter().find(|(_, name, _)| name == tool);
        let agents: Vec<_> = named.iter().filter_map(by_name).map(|(kind, ..)| *kind).collect();
        if !agents.is_empty() {
            return agents;
        }
        let has_own = |kind: AgentKind, folders: &[&str]| {
            let telling = |folder: &&&str| **folder != COMMON_FOLDER || kind == AgentKind::Codex;
            folders.iter().filter(telling).any(|folder| holds_bmad(&self.root.join(folder)))
        };
        AGENTS
            .iter()
            .filter(|(kind, _, folders)| has_own(*kind, folders))
            .map(|agent| agent.0)
            .collect()
    }

    fn tools_in_manifest(&self) -> Option<Vec<String>> {
        let mut manifests = BMAD_FOLDERS.iter().flat_map(|folder| {
            ["_config", "_cfg"].map(|inner| Path::new(folder).join(inner).join("manifest.yaml"))
        });
        let manifest = manifests.find_map(|path| input::read(&self.root, &path).ok()?)?;
        let tools = yaml::field(&manifest, "ides").ok()??;
        Some(tools.items().iter().filter_map(|tool| tool.text().map(String::from)).collect())
    }
}

fn holds_bmad(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with("bmad") && !name.starts_with(env!("CARGO_PKG_NAME"))
    })
}
