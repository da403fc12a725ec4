//! Commit messages. Outside text goes into them as text, and can trigger nothing on a forge.

use std::sync::LazyLock;

use regex::Regex;

use crate::finding::Finding;
use crate::state::Record;
use crate::text;

const STORY_TRAILER: &str = "Dev-Loop-Story";
const HEAD_TRAILER: &str = "Dev-Loop-Head";
/// Within the limits of the usual commit linters.
const WIDTH: usize = 72;

/// The start of each thing that a forge acts on: a mention, an issue reference, a closing keyword
/// before a link, a way to skip CI, or a trailer.
static TRIGGER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let triggers = [
        r"@\w|[#!]\d|\bgh-\d",
        r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?):?\s+<?http",
        r"\[\s*(?:skip|no|ci|actions)[\s_-]+(?:ci|skip|actions)\s*\]|no_ci",
        r"^(?:skip-checks|[a-z]+(?:-[a-z]+)*-by|dev-loop-[a-z]+)\s*:",
    ];
    Regex::new(&format!("(?im){}", triggers.join("|"))).ok()
});

/// Breaks each trigger with a zero-width space, so that it reads the same and does nothing.
pub fn inert(text: &str) -> String {
    let Some(trigger) = &*TRIGGER else { return String::new() };
    let plain = text::plain(text);
    let disarm = |found: &regex::Captures| {
        let mut chars = found[0].chars();
        format!("{}\u{200b}{}", chars.next().unwrap_or_default(), chars.as_str())
    };
    trigger.replace_all(&plain, disarm).into_owned()
}

/// The subject of the story's first commit, and the title of its pull request.
pub fn title(story: &Record) -> String {
    let is_slug = !story.title.contains(' ');
    let words = if is_slug { story.title.replace('-', " ") } else { story.title.clone() };
    subject("feat", story, if words.is_empty() { "implement the story" } else { &words })
}

pub fn feature(story: &Record) -> String {
    compose(&title(story), story.dev_summary.as_deref().unwrap_or_default(), story)
}

pub fn fix(story: &Record, what: &str, detail: &str) -> String {
    compose(&subject("fix", story, what), detail, story)
}

pub fn status_edit(story: &Record) -> String {
    compose(&subject("chore", story, "mark the story done"), "", story)
}

pub fn groundwork(story: &Record) -> String {
    compose(&subject("chore", story, "record the story and the work so far"), "", story)
}

pub fn rerun(story: &Record) -> String {
    compose(&subject("chore", story, "run CI again"), "", story)
}

/// The body of a squash or merge commit. Its last trailer is how a lost merge is found again.
pub fn merge(story: &Record, head: &str) -> String {
    let body = compose("", story.dev_summary.as_deref().unwrap_or_default(), story);
    format!("{body}\n{}", head_trailer(head))
}

pub fn story_trailer(key: &str) -> String {
    format!("{STORY_TRAILER}: {}", text::line(key, WIDTH))
}

pub fn head_trailer(head: &str) -> String {
    format!("{HEAD_TRAILER}: {head}")
}

/// Whether a commit belongs to the story. A merge queue keeps our title but not our trailers.
pub fn is_about(message: &str, key: &str) -> bool {
    let trailer = story_trailer(key);
    message.starts_with(&format!("feat({key}): ")) || message.lines().any(|line| line == trailer)
}

/// What a commit message says between its subject and our trailers.
pub fn body(message: &str) -> String {
    let lines = message.lines().skip(1).take_while(|line| !line.starts_with(STORY_TRAILER));
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// Findings as plain lines, for a person.
pub fn findings(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let place = finding.location.as_ref().map_or(String::new(), |place| format!(" ({place})"));
        format!("{}{place}: {}", finding.title, finding.detail)
    };
    findings.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn subject(kind: &str, story: &Record, what: &str) -> String {
    inert(&text::line(&format!("{kind}({}): {what}", story.key), WIDTH))
}

fn compose(subject: &str, body: &str, story: &Record) -> String {
    let options = textwrap::Options::new(WIDTH)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let body = inert(&textwrap::fill(text::plain(body).trim(), options));
    let parts = [subject, &body, &story_trailer(&story.key)];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triggers_read_the_same_and_match_nothing() {
        let triggers = [
            "@octocat",
            "Fixes #1",
            "closes o/r#2",
            "GH-3",
            "Resolves: https://example.com/o/r/issues/4",
            "[skip ci]",
            "[CI Skip]",
            "[no ci]",
            "[skip actions]",
            "***NO_CI***",
            "skip-checks: true",
            "Co-authored-by: x",
            "Dev-Loop-Head: abc",
        ];
        for trigger in triggers {
            let disarmed = inert(trigger);
            assert!(!disarmed.contains(trigger), "{trigger}");
            assert_eq!(disarmed.replace('\u{200b}', ""), trigger);
            assert_eq!(inert(&disarmed), disarmed);
        }
        assert_eq!(inert("Fixes the C# parser, see http://x"), "Fixes the C# parser, see http://x");
    }

    #[test]
    fn a_message_is_known_again_by_its_own_story_only() {
        let story = Record {
            key: "1-1".into(),
            title: "dry-run".into(),
            dev_summary: Some("Adds a flag.".into()),
            ..Record::default()
        };
        let message = feature(&story);
        assert_eq!(message, "feat(1-1): dry run\n\nAdds a flag.\n\nDev-Loop-Story: 1-1");
        assert_eq!(body(&message), "Adds a flag.");
        assert!(is_about(&status_edit(&story), "1-1"));
        assert!(!is_about("chore: x\n\nDev-Loop-Story: 1-10", "1-1"));
    }
}
