//! Tokens whose issuers give them a shape of their own.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{REDACTED, is_placeholder, pattern};

const GOOGLE: &str = "a Google API key";

const SHAPES: [(&str, &str); 12] = [
    ("a GitHub token", "gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{60,}"),
    ("a GitLab token", "glpat-[A-Za-z0-9_-]{20,}"),
    ("an AWS access key", r"(?:AKIA|ASIA)[A-Z0-9]{16}(?-u:\b)"),
    ("an Anthropic key", "sk-ant-[a-z]+[0-9]{2}-[A-Za-z0-9_-]{32,}"),
    ("an OpenAI key", "sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,}|sk-[A-Za-z0-9]{48,}"),
    ("an OpenRouter key", "sk-or-v1-[a-f0-9]{64}"),
    (GOOGLE, "AIza[A-Za-z0-9_-]{35}"),
    ("a Slack token", "xox[abeprs]-[0-9]{8,}-[A-Za-z0-9-]{20,}"),
    ("a Stripe live key", "[sr]k_live_[A-Za-z0-9]{20,}"),
    ("an npm token", "npm_[A-Za-z0-9]{36,}"),
    ("a PyPI token", "pypi-AgEIcHlwaS5vcmc[A-Za-z0-9_-]{50,}"),
    ("a Hugging Face token", r"hf_[A-Za-z]{34}(?-u:\b)"),
];

/// The end of the token that GitHub's documentation shows, under each prefix.
const GITHUBS_EXAMPLE: &str = "_16C7e42F292c6912E7710c838347Ae178B4a";

/// What precedes the token, then one group for each shape. Inside a longer run of letters, as in
/// base64, a shape is chance; after an escape such as `\n` or `%3A` it is not.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = SHAPES.map(|(_, shape)| format!("({shape})")).join("|");
    pattern(&format!(r"((?-u:\b)|_|\\[nrt]|%[0-9A-F]{{2}})(?:{shapes})"))
});

static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(://[^ \t/:@"']*:)[^ \t/@"'$<{]+@"#));

/// A token in the place of the user's name, which git shows when it asks for a password.
static URL_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(https?://)[A-Za-z0-9_-]{20,}(?::[^ \t/@"']*)?@"#));

/// The name of the first real-looking token in a line of the file at `path`.
pub fn find(path: &Path, line: &str) -> Option<&'static str> {
    let mut names = TOKEN.captures_iter(line).filter_map(|found| real_token(&found));
    names.find(|&name| name != GOOGLE || !configures_firebase(path, line))
}

pub fn redact(line: &str) -> String {
    let line = TOKEN.replace_all(line, |found: &Captures<'_>| match real_token(found) {
        Some(_) => format!("{}{REDACTED}", &found[1]),
        None => found[0].to_owned(),
    });
    let blank = format!("${{1}}{REDACTED}@");
    URL_PASSWORD.replace_all(&URL_TOKEN.replace_all(&line, &blank), &blank).into_owned()
}

fn real_token(found: &Captures<'_>) -> Option<&'static str> {
    let mut shapes = SHAPES.iter().zip(found.iter().skip(2));
    let (name, token) = shapes.find_map(|((name, _), token)| Some((*name, token?.as_str())))?;
    (!is_placeholder(token) && !token.ends_with(GITHUBS_EXAMPLE)).then_some(name)
}

/// Firebase's keys look like Google's secret ones, but ship inside every app.
fn configures_firebase(path: &Path, line: &str) -> bool {
    let context = format!("{} {line}", path.display()).to_ascii_lowercase();
    ["firebase", "google-services.json", "googleservice-info.plist"]
        .iter()
        .any(|mark| context.contains(mark))
}
