//! Finds secrets in what is about to be pushed, and removes them from what is written or sent.
//!
//! The two jobs lean opposite ways. A false find halts a run, so finding leaves placeholders and
//! examples alone. A false redaction costs a few characters of a log, so redacting is generous.

mod dotenv;
mod private_key;
#[cfg(test)]
mod tests;
mod token;

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use regex::Regex;

use crate::process::Environment;
use crate::text;

pub const REDACTED: &str = "[redacted]";

/// A shorter value is a stand-in, and would turn up in ordinary text.
const MIN_TOKEN_BYTES: usize = 8;
/// Local model servers take any word for a key, such as `not-needed`.
const MIN_MODEL_KEY_BYTES: usize = 20;

const MODEL_KEYS: [&str; 11] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "COPILOT_GITHUB_TOKEN",
    "COPILOT_PROVIDER_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "OPENCODE_API_KEY",
    "OPENROUTER_API_KEY",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretKind {
    PrivateKey,
    EnvValue,
    /// With what the shape is known as: "a GitHub token".
    Token(&'static str),
    OwnToken,
}

impl fmt::Display for SecretKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PrivateKey => "a private key",
            Self::EnvValue => "a real value in an .env file",
            Self::Token(name) => name,
            Self::OwnToken => "one of this run's own tokens",
        })
    }
}

/// Knows the common shapes of secrets, and the values of our own. Clones share those, so that a
/// token found late is known everywhere.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Longest first, so that a token which contains another is removed whole.
    own: Rc<RefCell<Vec<String>>>,
}

impl Secrets {
    pub fn new(tokens: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let secrets = Self::default();
        tokens.into_iter().for_each(|token| secrets.add(token));
        secrets
    }

    /// Takes the forge tokens and the agents' API keys as our own.
    pub fn from_env(env: &Environment) -> Self {
        let keys = MODEL_KEYS.iter().filter_map(|name| env.get(name));
        Self::new(env.forge_tokens().chain(keys.filter(|key| key.len() >= MIN_MODEL_KEY_BYTES)))
    }

    pub fn add(&self, token: impl AsRef<str>) {
        let token = token.as_ref().trim();
        if token.len() >= MIN_TOKEN_BYTES {
            let mut own = self.own.borrow_mut();
            own.push(token.to_owned());
            own.sort_by_key(|token| std::cmp::Reverse(token.len()));
        }
    }

    /// The secret, if any, in a line that a commit adds to the file at `path`.
    pub fn find(&self, path: &Path, added_line: &str) -> Option<SecretKind> {
        if self.own.borrow().iter().any(|token| added_line.contains(token)) {
            Some(SecretKind::OwnToken)
        } else if private_key::is_in(path, added_line) {
            Some(SecretKind::PrivateKey)
        } else if let Some(name) = token::find(path, added_line) {
            Some(SecretKind::Token(name))
        } else {
            dotenv::sets_a_secret(path, added_line).then_some(SecretKind::EnvValue)
        }
    }

    /// The text with every secret replaced.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut redactor = self.line_by_line();
        let lines: Vec<_> = text.split('\n').filter_map(|line| redactor.redact(line)).collect();
        let redacted = lines.join("\n");
        if redacted == text { Cow::Borrowed(text) } else { Cow::Owned(redacted) }
    }

    /// For a log that arrives a line at a time, where a private key spans many.
    pub fn line_by_line(&self) -> Redactor<'_> {
        Redactor { secrets: self, key: private_key::Tracker::default() }
    }
}

/// Shows no values.
impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

pub struct Redactor<'a> {
    secrets: &'a Secrets,
    key: private_key::Tracker,
}

impl Redactor<'_> {
    /// The line with every secret replaced, or `None` for the later lines of a private key.
    pub fn redact(&mut self, line: &str) -> Option<String> {
        // A colour code before or inside a secret would hide its shape.
        let line = if line.contains('\x1b') { text::plain(line).into() } else { Cow::from(line) };
        let mut line = self.key.redact(&line)?;
        for token in self.secrets.own.borrow().iter() {
            line = line.replace(token, REDACTED);
        }
        Some(dotenv::redact(&token::redact(&line)))
    }
}

/// Whether a value announces that it is not the real thing.
fn is_placeholder(value: &str) -> bool {
    const MARKS: [&str; 9] = [
        "example",
        "placeholder",
        "redacted",
        "changeme",
        "replace",
        "dummy",
        "your",
        "xxxxx",
        "00000000",
    ];
    let value = value.to_ascii_lowercase();
    MARKS.iter().any(|mark| value.contains(mark))
}

/// Whether a file's name says that it shows a format, as `.env.example` does.
fn is_example_file(path: &Path) -> bool {
    const MARKS: [&str; 10] =
        ["example", "sample", "template", "tpl", "dist", "defaults", "md", "mdx", "rst", "adoc"];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.split(['.', '-', '_']).any(|word| MARKS.contains(&word))
}

#[expect(clippy::expect_used, reason = "every pattern is a constant that the tests compile")]
fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
