//! How a run ended: what happened, the evidence, where the work is, and how to go on.

use super::{Page, Tone, Viewport, units};
use crate::engine::Ending;
use crate::state::{HaltEntry, RunStatus, Summary};
use crate::usage::Usage;

pub fn render(ending: &Ending, view: &Viewport) -> Page {
    let mut page = view.page();
    match (ending.halt.status, &ending.summary) {
        (RunStatus::Done, Some(summary)) => done(&mut page, summary),
        (RunStatus::Done, None) => {
            page.hang(Tone::Good.of("done: "), Tone::Plain, "nothing is left to do");
        }
        (RunStatus::HaltedDryRun, _) => {
            let text = "no agent ran and git was not touched";
            page.hang(Tone::Good.of("halted_dry_run: "), Tone::Plain, text);
        }
        _ => blocked(&mut page, &ending.halt),
    }
    if !ending.set_aside.is_empty() {
        page.hang(Tone::Caution.of("set aside: "), Tone::Plain, ending.set_aside.join(", "));
    }
    next(&mut page, &ending.halt);
    page
}

/// A HALT that is on record, as `status` shows it.
pub(super) fn recall(page: &mut Page, halt: &HaltEntry) {
    blocked(page, halt);
    next(page, halt);
}

fn done(page: &mut Page, summary: &Summary) {
    let merged = units::count(summary.total_prs_merged, "story");
    let time = units::duration(summary.duration_seconds as f64);
    page.hang(Tone::Good.of("done: "), Tone::Strong, format!("{merged} merged in {time}"));
    let issues = summary.total_review_issues;
    let findings = format!("{} high, {} medium, {} low", issues.high, issues.medium, issues.low);
    let mut fields = vec![
        ("files changed", summary.total_files_changed.to_string()),
        ("open findings", findings),
        ("CI failures", summary.total_ci_failures.to_string()),
    ];
    let spent = Usage { tokens: summary.total_tokens, cost_usd: summary.total_cost_usd };
    fields.extend(units::usage(spent).map(|spent| ("spent", spent)));
    page.fields(&fields);
}

fn blocked(page: &mut Page, halt: &HaltEntry) {
    // Scripts match on the condition, so it stays on one line.
    let condition = halt.blocking_condition.as_deref().unwrap_or("no cause is on record");
    page.push(Tone::Bad.of("blocked: ").add(Tone::Strong, condition));
    page.quote(halt.evidence.as_deref().unwrap_or_default());
    // Unwrapped, as these are paths and links.
    for place in &halt.work {
        page.push(Tone::Accent.of("work: ").add(Tone::Plain, place));
    }
}

fn next(page: &mut Page, halt: &HaltEntry) {
    if let Some(next) = &halt.next {
        page.next(next);
    }
}
