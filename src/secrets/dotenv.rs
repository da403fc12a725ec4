//! Tells a secret in an `.env` file from the settings and stand-ins that projects commit there.

use std::path::Path;

use super::{is_example_file, is_placeholder};

const MIN_SECRET_BYTES: usize = 6;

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
    if !is_live_env_file(path) {
        return false;
    }
    let Some((name, value)) = assignment(line) else { return false };
    let name = name.to_ascii_uppercase();
    let names_a_secret = SECRET_NAMES.iter().any(|ending| name.ends_with(ending))
        && !name.split('_').any(|word| PUBLIC_NAMES.contains(&word));
    remote_password(value).or(names_a_secret.then_some(value)).is_some_and(is_real)
}

fn is_live_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc")
        && !name.split('.').any(|word| ["test", "testing", "ci"].contains(&word))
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
    let refers_elsewhere = ["$", "<", "{", "[", "/", "./", "~/", "op://", "encrypted:"];
    value.len() >= MIN_SECRET_BYTES
        && !refers_elsewhere.iter().any(|start| value.starts_with(start))
        && !value.ends_with("...")
        && !STOCK_VALUES.contains(&value.as_str())
        && !value.split(|c: char| !c.is_ascii_alphabetic()).any(|word| MADE_UP.contains(&word))
        && !is_placeholder(&value)
}
