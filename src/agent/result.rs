//! The answers that agents give, their schemas, and their validation.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::finding::Finding;
use crate::settings::Role;
use crate::text;

/// A longer answer is refused.
pub const MAX_ANSWER_BYTES: usize = 256 * 1024;
/// Longer texts and lists are cut.
const MAX_TEXT_CHARS: usize = 4000;
const MAX_LINE_CHARS: usize = 300;
const MAX_ITEMS: usize = 50;

/// What is wrong with an answer, in words that the agent can act on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Done,
    Blocked,
}

/// The answer of every role but the reviewer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkResult {
    pub status: Status,
    pub summary: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub warnings: Vec<String>,
    /// Why CI failed. Always there when a CI fix is done, as is `fix`.
    pub cause: Option<String>,
    pub fix: Option<String>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::deserialize(list)?.unwrap_or_default())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub summary: String,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

/// A type that [`parse`] can produce.
pub trait Answer: DeserializeOwned {
    /// Checks what the type cannot express, and makes every text plain and bounded.
    fn accept(self, role: Role) -> Result<Self, Malformed>;
}

impl Answer for WorkResult {
    fn accept(self, role: Role) -> Result<Self, Malformed> {
        let unexplained = self.cause.is_none() || self.fix.is_none();
        if role == Role::CiFix && self.status == Status::Done && unexplained {
            return Err(Malformed("a finished CI fix needs both `cause` and `fix`".into()));
        }
        Ok(Self {
            status: self.status,
            summary: prose(&self.summary),
            warnings: self.warnings.iter().take(MAX_ITEMS).map(|text| prose(text)).collect(),
            cause: self.cause.as_deref().map(prose),
            fix: self.fix.as_deref().map(prose),
        })
    }
}

impl Answer for Review {
    fn accept(mut self, _: Role) -> Result<Self, Malformed> {
        // Sorted before the cut, so that a long list can never hide a high finding.
        self.findings.sort_by_key(|finding| finding.severity);
        let findings = self.findings.iter().take(MAX_ITEMS).map(|finding| Finding {
            severity: finding.severity,
            title: text::line(&finding.title, MAX_LINE_CHARS),
            detail: prose(&finding.detail),
            location: (finding.location.as_deref())
                .map(|location| text::line(location, MAX_LINE_CHARS))
                .filter(|location| !location.is_empty()),
        });
        Ok(Self { summary: prose(&self.summary), findings: findings.collect() })
    }
}

fn prose(text: &str) -> String {
    text::clip(text::plain(text).trim(), MAX_TEXT_CHARS)
}

/// Validates the contents of a result file. Fields that the schema lacks are ignored.
pub fn parse<T: Answer>(role: Role, answer: &str) -> Result<T, Malformed> {
    if answer.len() > MAX_ANSWER_BYTES {
        return Err(Malformed(format!("the result is over {} KB", MAX_ANSWER_BYTES / 1024)));
    }
    if !answer.trim_start().starts_with('{') {
        return Err(Malformed("the result is not a JSON object".into()));
    }
    let refuse =
        |error: serde_json::Error| Malformed(text::line(&error.to_string(), MAX_LINE_CHARS));
    serde_json::from_str::<T>(answer).map_err(refuse)?.accept(role)
}

/// The JSON Schema of a role's answer.
pub fn schema(role: Role) -> Value {
    let string = |description: &str| json!({"type": "string", "description": description});
    if role == Role::Review {
        let finding = json!({
            "severity": {"type": "string", "enum": ["high", "medium", "low"]},
            "title": string("The problem, in one line"),
            "detail": string("What goes wrong, when, and what would fix it"),
            "location": string("path:line"),
        });
        let review = json!({
            "summary": string("Your verdict, in a few sentences"),
            "findings": {"type": "array", "items": object(finding, &["severity", "title", "detail"])},
        });
        return object(review, &["summary", "findings"]);
    }
    let mut work = json!({
        "status": {"type": "string", "enum": ["done", "blocked"]},
        "summary": string("What you did, or what blocks you"),
        "warnings": {"type": "array", "items": string("Something that a person should know")},
    });
    if role != Role::CiFix {
        return object(work, &["status", "summary"]);
    }
    work["cause"] = string("Why the check failed");
    work["fix"] = string("What you changed");
    object(work, &["status", "summary", "cause", "fix"])
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn optional_fields_may_be_absent_or_null() {
        for rest in ["", r#", "warnings": null, "cause": null, "other": 1"#] {
            let answer = format!(r#"{{"status": "done", "summary": " a\u001b[31mb "{rest}}}"#);
            let result: WorkResult = parse(Role::Dev, &answer).unwrap();
            assert_eq!(
                (result.status, &*result.summary, result.warnings.len()),
                (Status::Done, "ab", 0)
            );
        }
    }

    #[test]
    fn a_malformed_review_is_no_approval() {
        let huge = format!(r#"{{"summary": "{}", "findings": []}}"#, "a".repeat(MAX_ANSWER_BYTES));
        let cases = [
            ("Looks good!", "not a JSON object"),
            (r#"["fine", []]"#, "not a JSON object"),
            (r#"{"summary": "fine"}"#, "missing field `findings`"),
            (r#"{"summary": "fine", "findings": null}"#, "expected a sequence"),
            (r#"{"summary": "", "findings": [], "findings": []}"#, "duplicate field"),
            (
                r#"{"summary": "", "findings": [{"severity": "critical"}]}"#,
                "expected one of `high`",
            ),
            (&huge, "over 256 KB"),
        ];
        for (answer, complaint) in cases {
            let error = parse::<Review>(Role::Review, answer).unwrap_err();
            assert!(error.0.contains(complaint), "{error}");
        }
    }

    #[test]
    fn a_long_list_keeps_its_high_finding() {
        let finding = |severity| json!({"severity": severity, "title": "t", "detail": "d"});
        let mut findings = vec![finding("low"); 200];
        findings.push(finding("high"));
        let answer = json!({"summary": "", "findings": findings}).to_string();
        let review: Review = parse(Role::Review, &answer).unwrap();
        assert_eq!((review.findings.len(), review.findings[0].is_high()), (MAX_ITEMS, true));
    }

    #[test]
    fn a_finished_ci_fix_explains_itself() {
        let answer = |status| json!({"status": status, "summary": "s"}).to_string();
        assert!(parse::<WorkResult>(Role::CiFix, &answer("done")).is_err());
        assert!(parse::<WorkResult>(Role::CiFix, &answer("blocked")).is_ok());
    }
}
