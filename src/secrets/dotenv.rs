//! Tells a secret in an `.env` file from the settings and stand-ins that projects commit there.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{REDACTED, is_example_file, is_placeholder, pattern};

const MIN_SECRET_BYTES: usize = 6;
/// So long a run of letters and digits is no word.
const MIN_RANDOM_BYTES: usize = 20;

/// An assignment as it turns up in a diff, a log or a sentence.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([A-Z][A-Z0-9_]*)=("[^"]*"|'[^']*'|[^ \t\r"'`]+)"#));

/// The endings of names that hold a secret.
const SECRET_NAMES: [&str; 10] = [
    "SECRET",
    "TOKEN",
    "PASSWORD",
    "PASSWD",
    "_PASS",
    "_PWD",
    "_KEY",
    "APIKEY",
    "KEY_BASE",
    "CREDENTIALS",
];

/// What may follow such an ending, besides a number.
const QUALIFIERS: [&str; 7] = ["LIVE", "PROD", "PRODUCTION", "STAGING", "ADMIN", "ROOT", "OLD"];

/// The last words of names whose values look random and are no secret.
const IDENTIFIERS: [&str; 7] = ["ID", "SHA", "COMMIT", "DIGEST", "IMAGE", "ADDRESS", "DSN"];

/// Words in the names of values that are built into a web page, or are otherwise no secret.
const PUBLIC_NAMES: [&str; 6] = ["PUBLIC", "PUBLISHABLE", "ANON", "VITE", "REACT", "SITE"];

/// The defaults of development databases and the like.
const STOCK_VALUES: [&str; 9] = [
    "password",
    "secret",
    "postgres",
    "minioadmin",
    "required",
    "optional",
    "disabled",
    "default",
    "undefined",
];

/// Words that people write into a value to mark it as made up.
const MADE_UP: [&str; 10] =
    ["test", "dev", "development", "local", "fake", "mock", "sample", "change", "here", "todo"];

pub fn sets_a_secret(path: &Path, line: &str) -> bool {
    is_live_env_file(path)
        && assignment(line).is_some_and(|(name, value)| is_secret(&name.to_uppercase(), value))
}

/// Blanks what [`sets_a_secret`] would find, whatever file it is from.
pub fn redact(line: &str) -> String {
    let blank = |found: &Captures<'_>| {
        let (whole, [name, value]) = found.extract();
        let is_code = !value.starts_with(['"', '\'']) && value.contains(['(', '[']);
        if !is_code && is_secret(name, value.trim_matches(['"', '\''])) {
            format!("{name}={REDACTED}")
        } else {
            whole.to_owned()
        }
    };
    QUOTED.replace_all(line, blank).into_owned()
}

fn is_secret(name: &str, value: &str) -> bool {
    if let Some(password) = remote_password(value) {
        return is_real(password);
    }
    let has_word = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    if has_word(&PUBLIC_NAMES) && !has_word(&["SECRET", "PASSWORD"]) {
        return false;
    }
    let mut name = name;
    while let Some((rest, last)) = name.rsplit_once('_')
        && (QUALIFIERS.contains(&last) || last.parse::<u32>().is_ok())
    {
        name = rest;
    }
    let is_named = SECRET_NAMES.iter().any(|ending| name.ends_with(ending));
    let is_identifier = name.rsplit('_').next().is_some_and(|last| IDENTIFIERS.contains(&last));
    let is_path = ["/", "./", "~/"].iter().any(|start| value.starts_with(start));
    let is_likely = if looks_random(value) {
        is_named || !(is_identifier || is_path)
    } else {
        is_named && !is_path
    };
    is_likely && is_real(value)
}

fn looks_random(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() >= MIN_RANDOM_BYTES
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

fn is_live_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc")
        && !is_example_file(path)
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
    (!name.starts_with('#')).then_some((name.trim(), value))
}

/// The password in a URL, unless the host is this machine or a container beside it.
fn remote_password(value: &str) -> Option<&str> {
    let (login, address) = value.split_once("://")?.1.rsplit_once('@')?;
    let host = address.split([':', '/']).next()?;
    let is_remote = host.contains('.') && host != "127.0.0.1" && !host.ends_with(".internal");
    is_remote.then_some(login.split_once(':')?.1)
}

fn is_real(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let refers_elsewhere = ["$", "<", "{", "[", "op://", "encrypted:"];
    value.len() >= MIN_SECRET_BYTES
        && !refers_elsewhere.iter().any(|start| value.starts_with(start))
        && !value.ends_with("...")
        && !STOCK_VALUES.contains(&value.as_str())
        && !value.split(|c: char| !c.is_ascii_alphabetic()).any(|word| MADE_UP.contains(&word))
        && !is_placeholder(&value)
}
