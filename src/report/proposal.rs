//! The plan, as a person sees it before agreeing to it.

use super::page::align_within;
use super::{Line, Page, Tone, Viewport, units};
use crate::engine::{Proposal, ProposedAgent, ProposedStory};
use crate::settings::{AgentKind, Role};
use crate::state::{SkippedStory, StoryStatus};

pub fn render(plan: &Proposal, view: &Viewport) -> Page {
    let mut page = stories(plan, view);
    page.gap();
    page.fields(&arrangements(plan));
    page.gap();
    for warning in &plan.warnings {
        page.hang(Tone::Caution.of("warning: "), Tone::Plain, warning);
    }
    page.gap();
    page
}

/// Only which stories will run, and which will not.
pub fn stories(plan: &Proposal, view: &Viewport) -> Page {
    let mut page = view.page();
    let heading = match plan {
        Proposal { dry_run: true, .. } => "Dry run",
        Proposal { resumed: true, .. } => "Resuming",
        _ => "Plan",
    };
    let stories = units::count(plan.stories.len(), "story");
    let source = format!("{stories} from {}", plan.sprint_file.display());
    page.hang(Tone::Strong.of(format!("{heading}: ")), Tone::Plain, source);

    let title = |story: &ProposedStory| Tone::Plain.of(&story.title);
    let longest = plan.stories.iter().map(|story| title(story).width()).max().unwrap_or(0);
    let rows = |width| {
        let mut before = None;
        let row = |story| {
            let note = note(story, before.replace(story));
            [Line::indent(2).add(Tone::Accent, &story.key), title(story).clip(width), note]
        };
        plan.stories.iter().map(row).collect()
    };
    for line in align_within(view.columns, longest, rows) {
        page.push(line);
    }
    if !plan.skipped.is_empty() {
        page.gap();
        page.say(Tone::Strong, "Skipped:");
        skipped(&mut page, &plan.skipped);
    }
    page
}

/// Only what is out of the ordinary: a story normally follows the one before it.
fn note(story: &ProposedStory, before: Option<&ProposedStory>) -> Line {
    let chained = story.depends_on.iter().eq(before.map(|story| &story.key));
    let notes = [
        (story.status != StoryStatus::Pending).then(|| story.status.to_string()),
        story.from_backlog.then(|| "from the backlog".to_owned()),
        (!chained).then(|| match story.depends_on.as_slice() {
            [] => "independent".to_owned(),
            keys => format!("after {}", keys.join(", ")),
        }),
    ];
    Tone::Faint.of(notes.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

/// Neighbours that share a reason share a line.
fn skipped(page: &mut Page, stories: &[SkippedStory]) {
    for alike in stories.chunk_by(|one, next| one.reason == next.reason) {
        let keys: Vec<&str> = alike.iter().map(|story| story.key.as_str()).collect();
        let reason = alike.first().map_or("", |story| &story.reason);
        page.hang(Line::indent(2), Tone::Plain, format!("{}: {reason}", keys.join(", ")));
    }
}

fn arrangements(plan: &Proposal) -> Vec<(&'static str, String)> {
    let mut fields: Vec<_> = agents(plan).into_iter().map(|agent| ("agent", agent)).collect();
    fields.extend(plan.dev_method.clone().map(|method| ("dev method", method)));
    fields.extend(plan.forge.clone().map(|forge| ("forge", forge)));
    let base = plan.base.as_deref().unwrap_or("the base branch");
    fields.push(match plan.merges {
        true => ("merge", format!("{} into {base}", plan.merge_strategy)),
        false => ("merge", format!("by hand, into {base}: the run stops at a green pull request")),
    });
    if plan.jobs > 1 {
        fields.push(("jobs", format!("up to {} stories at once, merged in order", plan.jobs)));
    }
    fields.extend(plan.commands.iter().cloned());
    fields
}

/// One line for each different agent, naming the roles that it plays.
fn agents(plan: &Proposal) -> Vec<String> {
    let mut casts: Vec<(&ProposedAgent, Vec<Role>)> = Vec::new();
    for (&role, agent) in &plan.agents {
        match casts.iter_mut().find(|(known, _)| *known == agent) {
            Some((_, roles)) => roles.push(role),
            None => casts.push((agent, vec![role])),
        }
    }
    let describe = |(agent, roles): &(&ProposedAgent, Vec<Role>)| {
        let mut name = agent.kind.to_string();
        if !agent.command.is_empty() {
            let words = agent.command.iter().map(String::as_str);
            name += &format!(
                " `{}`",
                shlex::try_join(words).unwrap_or_else(|_| agent.command.join(" "))
            );
        }
        if !agent.model.is_empty() {
            name += &format!(", model {},", agent.model);
        } else if agent.kind != AgentKind::Command {
            name += ", its default model,";
        }
        let roles: Vec<&str> = roles.iter().map(|role| role.as_str()).collect();
        format!(
            "{name} for {}",
            if casts.len() == 1 { "every role".into() } else { roles.join(", ") }
        )
    };
    casts.iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::page::tests::{shown, viewport};

    #[test]
    fn the_plan_shows_all_that_a_person_agrees_to() {
        let story = |key: &str, depends_on: &[&str]| ProposedStory {
            key: key.into(),
            title: "export".into(),
            path: "story.md".into(),
            from_backlog: key == "4-3",
            depends_on: depends_on.iter().map(ToString::to_string).collect(),
            ..ProposedStory::default()
        };
        let agent =
            |kind, model: &str| ProposedAgent { kind, model: model.into(), command: vec![] };
        let done = |key: &str| SkippedStory { key: key.into(), reason: "status is done".into() };
        let plan = Proposal {
            sprint_file: "docs/sprint-status.yaml".into(),
            stories: vec![story("4-1", &[]), story("4-2", &["4-1"]), story("4-3", &["4-1"])],
            skipped: vec![done("4-4"), done("4-5")],
            agents: [
                (Role::Dev, agent(AgentKind::Claude, "")),
                (Role::Review, agent(AgentKind::Codex, "large")),
                (Role::CiFix, agent(AgentKind::Claude, "")),
            ]
            .into(),
            forge: Some("GitHub acme/shop".into()),
            base: Some("main".into()),
            merges: true,
            jobs: 2,
            commands: [("verify_command", "npm test\nrm -r tmp".to_owned())].into(),
            warnings: vec!["no sign of CI".into()],
            ..Proposal::default()
        };
        insta::assert_snapshot!(shown(&render(&plan, &viewport(Some(80), 0))), @r"
        Plan: 3 stories from docs/sprint-status.yaml
          4-1  export
          4-2  export
          4-3  export  from the backlog; after 4-1

        Skipped:
          4-4, 4-5: status is done

          agent           claude, its default model, for dev, ci-fix
          agent           codex, model large, for review
          forge           GitHub acme/shop
          merge           squash into main
          jobs            up to 2 stories at once, merged in order
          verify_command  npm test
                          rm -r tmp

        warning: no sign of CI
        ");
    }
}
