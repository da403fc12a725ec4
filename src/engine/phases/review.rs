//! Phase 2: every commit is reviewed, and high findings are fixed and reviewed again.

use crate::agent::prompt::{Brief, RequestedChange};
use crate::agent::result::Review;
use crate::engine::halt::{Condition, Halt};
use crate::engine::story::Story;
use crate::engine::{Event, message};
use crate::finding::{Finding, Severity};
use crate::forge::ChangeRequest;
use crate::project::Workflow;
use crate::settings::Role;
use crate::state::{Record, StoryStatus};

/// A longer patch is left for the reviewer to read file by file.
const MAX_PATCH_BYTES: usize = 100_000;

/// Returns once the story's tip has been reviewed with no high finding.
pub async fn review(story: &Story<'_>) -> Result<(), Halt> {
    loop {
        judge(story).await?;
        let record = story.record();
        if record.is_approved() {
            return story.update(|record| {
                record.work.review_fixes = 0;
                record.reach(StoryStatus::ReviewDone);
            });
        }
        let findings: Vec<Finding> = record.high_findings().cloned().collect();
        if record.work.review_fixes >= story.run.workflow().review_max_retries {
            // Running the loop again grants a fresh allowance.
            story.update(|record| record.work.review_fixes = 0)?;
            let cause = format!("high findings remain: {}", findings.len());
            let halt = Condition::ReviewFailed(story.subject(), cause);
            let halt = halt.remedy("fix them in the story's worktree, or let the agent try again");
            return Err(halt.evidence(message::findings(&findings)));
        }
        let fix = story.ask_for_work(&Brief::ReviewFix { findings }).await?;
        let message = message::fix(&record, "address review findings", &fix.summary);
        story
            .commit_work(message, |record| {
                record.work.review_fixes += 1;
                record.work.fix_note = Some(fix.summary);
            })
            .await?;
    }
}

/// Gets a verdict on the story's tip if it has none, covering only what is new since the last.
pub async fn judge(story: &Story<'_>) -> Result<(), Halt> {
    let record = story.record();
    if record.is_reviewed() {
        return Ok(());
    }
    story.reach(StoryStatus::ReviewInProgress)?;
    let (office, head) = (story.run.office, story.head());
    let is_first = record.work.reviewed_commit.is_none();
    let from = record.work.reviewed_commit.clone().unwrap_or_else(|| story.base_commit());
    let reviewer = story.run.crew.agent(Role::Review).kind();
    let brief = Brief::Review {
        // BMAD's review is made for a whole story, and too heavy for a delta.
        workflow: office
            .world
            .project
            .workflow(reviewer, Workflow::CodeReview)
            .filter(|_| is_first),
        patch: story.repo().patch(&from, &head, MAX_PATCH_BYTES).await?,
        files: story.files_between(&from, &head).await?.paths().to_vec(),
        earlier: record.high_findings().cloned().collect(),
        fix_note: record.work.fix_note,
        to: head.clone(),
        from,
        is_first,
    };
    let verdict = story.ask_for_review(&brief).await?;
    let findings = verdict.findings.clone();
    story.update(|record| record_verdict(record, head, verdict))?;
    story.run.emit(Event::Reviewed { key: story.key.clone(), findings });
    Ok(())
}

/// Has an agent make the changes that people with write access have asked for.
pub async fn answer(story: &Story<'_>, requests: Vec<ChangeRequest>) -> Result<(), Halt> {
    let ids: Vec<u64> = requests.iter().map(|request| request.id).collect();
    let requests = requests
        .into_iter()
        .map(|ChangeRequest { author, text, .. }| RequestedChange { author, text });
    let fix = story.ask_for_work(&Brief::RequestedChanges { requests: requests.collect() }).await?;
    let message = message::fix(&story.record(), "make the requested changes", &fix.summary);
    story.commit_work(message, |record| record.work.answered_reviews.extend(ids)).await
}

/// A verdict replaces the high findings, which the reviewer was shown, and adds to the others.
fn record_verdict(record: &mut Record, commit: String, verdict: Review) {
    let is_repeated = |old: &Finding| verdict.findings.iter().any(|new| new.title == old.title);
    record.findings.retain(|old| !is_repeated(old));
    record
        .fixed_findings
        .extend(record.findings.extract_if(.., |old| old.severity == Severity::High));
    record.findings.extend(verdict.findings);

    let count = |severity| {
        let count = record.findings.iter().filter(|finding| finding.severity == severity).count();
        u32::try_from(count).ok()
    };
    [record.high_count, record.medium_count, record.low_count] =
        [Severity::High, Severity::Medium, Severity::Low].map(count);
    record.review_summary = Some(verdict.summary);
    record.work.reviewed_commit = Some(commit);
    (record.work.fix_note, record.work.step) = (None, None);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(findings: &[(Severity, &str)]) -> Review {
        let finding = |&(severity, title): &(Severity, &str)| Finding {
            severity,
            title: title.into(),
            detail: String::new(),
            location: None,
        };
        Review { summary: String::new(), findings: findings.iter().map(finding).collect() }
    }

    #[test]
    fn minor_findings_outlast_a_second_review_and_high_ones_must_be_repeated() {
        use Severity::{High, Low};
        let mut record = Record::default();
        record_verdict(
            &mut record,
            "a".into(),
            verdict(&[(High, "crash"), (High, "leak"), (Low, "name")]),
        );
        record_verdict(&mut record, "b".into(), verdict(&[(High, "leak")]));
        assert_eq!((record.high_count, record.low_count), (Some(1), Some(1)));
        assert_eq!(record.fixed_findings, verdict(&[(High, "crash")]).findings);
    }
}
