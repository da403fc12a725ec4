//! What the model does in one turn, and how that maps to the tools of whichever CLI is asking.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Fault;

#[derive(Clone, Debug)]
pub enum Step {
    /// Ends the turn with this message.
    Say(String),
    /// Hands in a result in the way that the CLI expects.
    Answer(Value),
    Shell(String),
    /// Uses the CLI's own file tool. The path must be absolute.
    Write(PathBuf, String),
    Read(PathBuf),
    /// Calls a tool by name, whether or not it is on offer.
    Call(&'static str, Value),
    Fail(Fault),
}

pub(super) enum Turn {
    Text(String),
    /// A string for arguments means a free-form tool.
    Call(&'static str, Value),
}

impl Step {
    pub fn say(text: impl Into<String>) -> Self {
        Self::Say(text.into())
    }

    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell(command.into())
    }

    pub fn write(path: impl Into<PathBuf>, content: impl Into<String>) -> Self {
        Self::Write(path.into(), content.into())
    }

    /// A working role's result.
    pub fn done(summary: &str) -> Self {
        Self::Answer(json!({"status": "done", "summary": summary}))
    }

    /// A review without findings.
    pub fn approve() -> Self {
        Self::Answer(json!({"summary": "It meets the criteria.", "findings": []}))
    }

    pub(super) fn turn(self, tools: &[&str]) -> Turn {
        let toolbox = Toolbox::of(tools);
        match self {
            Self::Answer(answer) if tools.contains(&"StructuredOutput") => {
                Turn::Call("StructuredOutput", answer)
            }
            Self::Answer(answer) => Turn::Text(answer.to_string()),
            Self::Say(text) => Turn::Text(text),
            Self::Shell(command) => toolbox.shell(&command),
            Self::Write(path, content) => toolbox.write(&path, &content),
            Self::Read(path) => toolbox.read(&path),
            Self::Call(name, arguments) => Turn::Call(name, arguments),
            Self::Fail(fault) => unreachable!("{fault:?} is a response, not a turn"),
        }
    }
}

/// Recognised by a tool that even a reviewer has, so that a withheld tool can still be tried.
#[derive(Clone, Copy)]
enum Toolbox {
    Claude,
    Codex,
    /// Codex's newer models call its tools from JavaScript.
    CodexScripted,
    Gemini,
    Copilot,
    Opencode,
}

impl Toolbox {
    fn of(tools: &[&str]) -> Self {
        let signs = [
            ("Read", Self::Claude),
            ("exec_command", Self::Codex),
            ("exec", Self::CodexScripted),
            ("read_file", Self::Gemini),
            ("view", Self::Copilot),
        ];
        signs
            .into_iter()
            .find(|(tool, _)| tools.contains(tool))
            .map_or(Self::Opencode, |(_, toolbox)| toolbox)
    }

    fn shell(self, command: &str) -> Turn {
        let arguments = json!({"command": command, "description": "A scripted command"});
        let codex = json!({"cmd": command});
        match self {
            Self::Claude => Turn::Call("Bash", arguments),
            Self::Codex => Turn::Call("exec_command", codex),
            Self::CodexScripted => scripted("exec_command", &codex),
            Self::Gemini => Turn::Call("run_shell_command", arguments),
            Self::Copilot | Self::Opencode => Turn::Call("bash", arguments),
        }
    }

    fn write(self, path: &Path, content: &str) -> Turn {
        let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
        let patch =
            format!("*** Begin Patch\n*** Add File: {}\n{lines}*** End Patch\n", path.display());
        match self {
            Self::Claude => Turn::Call("Write", json!({"file_path": path, "content": content})),
            Self::Codex => self.shell(&format!("apply_patch <<'EOF'\n{patch}EOF")),
            Self::CodexScripted => scripted("apply_patch", &patch.into()),
            Self::Gemini => {
                Turn::Call("write_file", json!({"file_path": path, "content": content}))
            }
            Self::Copilot => Turn::Call("create", json!({"path": path, "file_text": content})),
            Self::Opencode => Turn::Call("write", json!({"filePath": path, "content": content})),
        }
    }

    fn read(self, path: &Path) -> Turn {
        match self {
            Self::Claude => Turn::Call("Read", json!({"file_path": path})),
            Self::Codex | Self::CodexScripted => self.shell(&format!("cat '{}'", path.display())),
            Self::Gemini => Turn::Call("read_file", json!({"file_path": path})),
            Self::Copilot => Turn::Call("view", json!({"path": path})),
            Self::Opencode => Turn::Call("read", json!({"filePath": path})),
        }
    }
}

fn scripted(tool: &str, argument: &Value) -> Turn {
    Turn::Call("exec", format!("text(await tools.{tool}({argument}))").into())
}
