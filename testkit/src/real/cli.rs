//! Points each real agent CLI at a scripted model.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::model::ModelServer;

const KEY: &str = "invented";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    Claude,
    Codex,
    Opencode,
    Gemini,
    Copilot,
}

impl Cli {
    pub const ALL: [Self; 5] =
        [Self::Claude, Self::Codex, Self::Opencode, Self::Gemini, Self::Copilot];

    /// Its program's name, which is also its `kind` in the settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode => "opencode",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
        }
    }

    pub fn program(self) -> PathBuf {
        super::part(&format!("npm/{0}/node_modules/.bin/{0}", self.name()))
    }

    /// A model other than its default, as it is written in the settings.
    pub fn other_model(self) -> &'static str {
        match self {
            Self::Claude => "claude-haiku-4-5",
            Self::Opencode => "scripted/second",
            Self::Codex | Self::Gemini | Self::Copilot => "second",
        }
    }

    /// Writes its configuration into a fresh `home`, and returns the variables that it needs beside
    /// `HOME`. They include a `PATH` without any agent CLI: name [`Cli::program`] in the settings.
    pub fn point_at(self, model: &ModelServer, home: &Path) -> Vec<(String, String)> {
        let (url, temporary) = (model.url(), home.join("tmp"));
        let (v1, path) = (format!("{url}/v1"), super::path());
        let own = match self {
            Self::Claude => vec![
                ("ANTHROPIC_BASE_URL", url.as_str()),
                ("ANTHROPIC_API_KEY", KEY),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("DISABLE_AUTOUPDATER", "1"),
            ],
            Self::Codex => {
                write(&home.join(".codex/config.toml"), &codex_config(&v1));
                vec![("SCRIPTED_KEY", KEY)]
            }
            Self::Opencode => {
                write(&home.join(".config/opencode/opencode.json"), &opencode_config(&v1));
                vec![
                    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("npm_config_offline", "true"),
                ]
            }
            Self::Gemini => {
                write(&home.join(".gemini/settings.json"), &gemini_config());
                vec![("GOOGLE_GEMINI_BASE_URL", url.as_str()), ("GEMINI_API_KEY", KEY)]
            }
            Self::Copilot => vec![
                ("COPILOT_PROVIDER_BASE_URL", v1.as_str()),
                ("COPILOT_PROVIDER_API_KEY", KEY),
                ("COPILOT_MODEL", "first"),
                ("COPILOT_OFFLINE", "true"),
                ("COPILOT_AUTO_UPDATE", "false"),
            ],
        };
        // Codex will not work from a home inside the temporary folder, so that moves instead.
        fs::create_dir_all(&temporary).unwrap();
        let shared = [("PATH", path.as_str()), ("TMPDIR", temporary.to_str().unwrap())];
        shared.into_iter().chain(own).map(|(name, value)| (name.into(), value.into())).collect()
    }
}

fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn codex_config(url: &str) -> String {
    format!(
        r#"model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
sandbox_workspace_write.exclude_slash_tmp = true

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"#
    )
}

fn opencode_config(url: &str) -> String {
    let model =
        json!({"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8000}});
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": KEY},
        "models": {"first": model, "second": model},
    });
    json!({"share": "disabled", "model": "scripted/first", "provider": {"scripted": provider}})
        .to_string()
}

fn gemini_config() -> String {
    // Without a named model, Gemini first asks another which to use.
    let settings = json!({
        "model": {"name": "gemini-2.5-pro"},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": false, "maxAttempts": 1},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
    });
    settings.to_string()
}
