//! Tells an agent how to hand in its answer, and gets that answer into the result file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::adapter::Handover;
use super::result::{self, MAX_ANSWER_BYTES};
use crate::files::{remove_if_present, write_durably};
use crate::secrets::Secrets;
use crate::settings::Role;

/// The last section of every prompt.
pub fn instructions(handover: Handover, role: Role) -> String {
    let how = match handover {
        Handover::Tool => "call the StructuredOutput tool once, with",
        Handover::FinalMessage => "make your final message nothing but",
        Handover::File => "write to the file that the environment variable DEV_LOOP_RESULT names",
    };
    let schema = result::schema(role);
    format!(
        "## Handing in your result\n\nA program reads your result. As the last thing that you do, \
         {how} one JSON object that matches this schema:\n\n```json\n{schema}\n```\n"
    )
}

/// The last JSON object with a summary in a message: models like to add a sentence or a code fence.
pub fn find(message: &str) -> Option<&str> {
    let (mut rest, mut found) = (message, None);
    while let Some(start) = rest.find('{') {
        let candidate = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(candidate).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => {
                let (object, after) = candidate.split_at(values.byte_offset());
                if value.get("summary").is_some() {
                    found = Some(object);
                }
                rest = after;
            }
            _ => rest = &candidate[1..],
        }
    }
    found
}

/// Writes the result file, whole or not at all.
pub fn save(file: &Path, answer: &str, secrets: &Secrets) -> io::Result<()> {
    write_durably(file, redact(answer, secrets).as_bytes())
}

/// Whether an agent that writes the result file itself has finished doing so.
pub fn is_written(file: &Path) -> bool {
    read(file).is_some_and(|answer| serde_json::from_str::<IgnoredAny>(&answer).is_ok())
}

/// Redacts and bounds a result file that the agent wrote itself.
pub fn adopt(file: &Path, secrets: &Secrets) -> io::Result<()> {
    match read(file) {
        Some(answer) if answer.len() > MAX_ANSWER_BYTES || redact(&answer, secrets) != answer => {
            save(file, &answer, secrets)
        }
        Some(_) => Ok(()),
        None => remove_if_present(file),
    }
}

/// Reads just enough to tell that an answer is too long.
fn read(file: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    let file = file.is_file().then(|| File::open(file))?.ok()?;
    file.take(MAX_ANSWER_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Works on the strings inside JSON, where escapes cannot hide a secret nor a cut break the syntax.
fn redact(answer: &str, secrets: &Secrets) -> String {
    let Ok(original) = serde_json::from_str::<Value>(answer) else {
        return secrets.redact(answer).into_owned();
    };
    let mut redacted = original.clone();
    redact_strings(&mut redacted, secrets);
    if redacted == original { answer.to_owned() } else { redacted.to_string() }
}

fn redact_strings(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.redact(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_strings(item, secrets)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| redact_strings(field, secrets));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_is_found_among_prose_and_fences() {
        let answer = r#"{"summary": "a } and a {", "findings": [{"summary": "inner"}]}"#;
        for message in [
            answer.to_owned(),
            format!("Here it is:\n```json\n{answer}\n```\nI left `{{}}` and fn f() {{ alone."),
            format!(r#"Not {{"summary": "draft"}} but {answer}"#),
        ] {
            assert_eq!(find(&message), Some(answer));
        }
        assert_eq!(find("All good {really}"), None);
    }

    #[test]
    fn a_secret_is_redacted_behind_json_escapes() {
        let secrets = Secrets::new(["invented/token"]);
        assert_eq!(
            redact(r#"{"a": ["x invented\/token"]}"#, &secrets),
            r#"{"a":["x [redacted]"]}"#
        );
        assert_eq!(redact("{ invented/token", &secrets), "{ [redacted]");
    }
}
