//! Private keys in PEM, OpenSSH and PGP armour.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{REDACTED, is_example_file, is_placeholder, pattern};

const BEGIN: &str = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";
const END: &str = "-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";
const BASE64: &str = "[A-Za-z0-9+/]";

/// How unencrypted RSA, PKCS #8, elliptic-curve, Ed25519 and OpenSSH keys start in base64.
/// Certificates and public keys start differently.
const OPENINGS: &str = "MII[A-Za-z0-9+/]{2}[AQgw]IBA(?:AK|DA)|MH[cQ]CAQEEI|MI[GH][A-Za-z0-9+/]AgE[AB]\
                        |MC4CAQAwBQ|b3BlbnNzaC1";

/// More lines than the largest keys have.
const MAX_LINES: usize = 250;
const MIN_BODY_LINE: usize = 40;

/// A header on a line of its own. Code that parses keys has it in quotes.
static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{BEGIN}$")));

/// The first line of a key's body, wherever it is, or a whole key on one line.
static BODY: LazyLock<Regex> = LazyLock::new(|| {
    let opening = format!(r"(?:^|[^A-Za-z0-9+/])(?:{OPENINGS}){BASE64}{{52,}}");
    pattern(&format!(r"(?:{opening}|{BEGIN}(?:\\+[rn]| )*{BASE64}{{40,}})(?:\.\.\.)?"))
});

/// A key on one line; or its header; or its footer with what is left of the body.
static ARMOUR: LazyLock<Regex> = LazyLock::new(|| {
    let rest = r"[A-Za-z0-9+/=\\]*";
    pattern(&format!("{BEGIN}(?:(?:[^-]|-[^-])*{END}|(?<open>{rest}))|{rest}{END}"))
});

/// Long enough to be a full line of a key whose header was cut off.
static LONG_RUN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{BASE64}{{64,}}")));

pub fn is_in(path: &Path, line: &str) -> bool {
    let is_real = |body: &str| !body.ends_with("...") && !is_placeholder(body);
    BODY.find_iter(line).any(|body| is_real(body.as_str()))
        || (HEADER.is_match(line.trim()) && !is_example_file(path))
}

/// Follows a key across the lines of a log, which may each have a prefix such as a time.
#[derive(Default)]
pub struct Tracker {
    /// Above zero while inside a key.
    lines_left: usize,
    /// Whether the key's header was seen, or only its body.
    announced: bool,
    /// Whether the last line was a long one of the body, which a short one may follow.
    in_body: bool,
}

impl Tracker {
    /// The line without key material, or `None` if it only continues a key.
    pub fn redact(&mut self, line: &str) -> Option<String> {
        let content = without_quoting(line);
        let last_word = content.rsplit([' ', '\t', '"', '\'', '→']).next().unwrap_or(content);
        if self.lines_left > 0 && !line.contains("-----") && self.continues(content, last_word) {
            self.lines_left =
                if is_full_line(last_word) || self.announced { self.lines_left - 1 } else { 0 };
            self.in_body = last_word.len() >= MIN_BODY_LINE;
            return None;
        }
        *self = Self::default();
        let line = ARMOUR.replace_all(line, |found: &Captures<'_>| {
            if found.name("open").is_some_and(|open| open.end() >= content.len()) {
                *self = Self { lines_left: MAX_LINES, announced: true, in_body: false };
            }
            REDACTED
        });
        let line = LONG_RUN.replace_all(&line, |found: &Captures<'_>| {
            if !is_full_line(&found[0]) {
                return found[0].to_owned();
            }
            if last_word.ends_with(&found[0]) {
                self.lines_left = MAX_LINES;
            }
            REDACTED.to_owned()
        });
        Some(line.into_owned())
    }

    fn continues(&self, content: &str, last_word: &str) -> bool {
        let is_base64 = |word: &str| {
            word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        };
        let word = last_word.trim_start_matches('-');
        if self.announced {
            let fields = ["Proc-Type: ", "DEK-Info: ", "Version: ", "Comment: "];
            // Code goes on after a constant that holds a header, and is not to be dropped.
            let fits = self.in_body || word.len() >= MIN_BODY_LINE || content.trim() == last_word;
            (is_base64(word) && fits) || fields.iter().any(|field| content.contains(field))
        } else {
            is_base64(word) && (is_full_line(word) || word.ends_with('='))
        }
    }
}

/// Drops what source code puts after each line of a long string.
fn without_quoting(line: &str) -> &str {
    let line = line.trim_end().trim_end_matches(" +");
    let line = line.trim_end_matches(['"', '\'', '`', ',', ';', '\\', ' ']);
    line.trim_end_matches(r"\n").trim_end_matches(r"\r")
}

/// Armour is 64, 70 or 76 characters wide, plus one in a diff. Hashes have one case, and paths
/// seldom have so many capitals.
fn is_full_line(run: &str) -> bool {
    let count = |class: fn(&u8) -> bool| run.bytes().filter(class).count();
    matches!(run.len(), 64 | 65 | 70 | 71 | 76 | 77)
        && count(u8::is_ascii_uppercase) >= 12
        && count(u8::is_ascii_lowercase) >= 8
}
