//! Giving an agent a step of the story, and putting the worktree in order when it is through.

use super::Story;
use crate::agent::prompt::{Brief, Setting};
use crate::agent::result::{Answer, Review, Status, WorkResult};
use crate::engine::Event;
use crate::engine::halt::{Condition, Halt};
use crate::engine::session::{Client, Session, StepError};
use crate::engine::worktree::only_committed;
use crate::settings::Role;
use crate::state::{Activity, Step, StoryStatus};
use crate::usage::Usage;

impl Story<'_> {
    /// Has an agent change the story. The step stays open until the caller records what came of
    /// it, so that a crash in between finds the result instead of asking again.
    pub async fn ask_for_work(&self, brief: &Brief) -> Result<WorkResult, Halt> {
        let result = self.ask(brief, |result: &WorkResult| &result.summary).await?;
        if result.status == Status::Blocked {
            self.update(|record| record.work.step = None)?;
            let reason = format!("the agent is blocked: {}", result.summary);
            let halt = self.failure(brief.role(), reason).remedy("give the agent what it lacks");
            return Err(halt.evidence(&result.summary));
        }
        self.pencil_in(|record| {
            let new = result.warnings.iter().filter(|warning| !record.warnings.contains(warning));
            record.warnings.extend(new.cloned().collect::<Vec<_>>());
        });
        Ok(result)
    }

    pub async fn ask_for_review(&self, brief: &Brief) -> Result<Review, Halt> {
        self.ask(brief, |review: &Review| &review.summary).await
    }

    async fn ask<T: Answer>(&self, brief: &Brief, summary: fn(&T) -> &String) -> Result<T, Halt> {
        let (role, office) = (brief.role(), self.run.office);
        self.furnish().await?;
        let record = self.record();
        let open = record.work.step.clone().filter(|step| step.role == role);
        let resumed = open.is_some();
        let step = match open {
            Some(step) => Step { running: true, ..step },
            None => {
                let log = self.run.site.home.new_step_log(&self.key, role)?;
                Step { role, log, running: true, conversation: None, paused_until: None }
            }
        };
        self.save_step(&step)?;
        self.tree.forbid_pushes().await?;

        let stint = self.clock_in(Activity::Agent(role));
        stint.announce(self.run.crew.describe(role));
        let session = Session {
            office,
            crew: self.run.crew,
            home: &self.run.site.home,
            client: self,
            key: &self.key,
            setting: Setting {
                key: self.key.clone(),
                title: record.title,
                story_file: record.path.display().to_string(),
                verify_command: self.run.workflow().verify_command.clone(),
                ..Setting::new(&office.world.project, &self.run.crew.facts)
            },
            dir: self.tree.project_dir.clone(),
            slot: self.slot,
            step: step.into(),
            inherited: record.work.conversation.filter(|_| self.continues_dev(role)),
        };
        let outcome = session.run(brief, resumed).await;
        match &outcome {
            Ok(result) => stint.finish(summary(result).clone()),
            Err(_) => drop(stint),
        }
        self.rein_in().await?;
        outcome.map_err(|error| match error {
            StepError::Halt(halt) => halt,
            StepError::Failed(cause) => {
                let remedy =
                    format!("see `bmad-dev-loop logs {}` for what the agent did", self.key);
                self.failure(role, cause).remedy(remedy)
            }
        })
    }

    /// Fix agents pick up where dev left off, with its context still cached. Reviewers never do.
    fn continues_dev(&self, role: Role) -> bool {
        !matches!(role, Role::Story | Role::Review) && self.run.crew.same_program(Role::Dev, role)
    }

    /// After an agent, however it ended: a reviewer's edits are dropped, and anyone else's become
    /// uncommitted changes on top of the recorded commit.
    pub async fn rein_in(&self) -> Result<(), Halt> {
        let Some(step) = self.record().work.step.filter(|step| step.running) else { return Ok(()) };
        let (git, head, branch) = (&self.tree.git, self.head(), self.branch());
        self.tree.allow_pushes()?;
        let position = git.position().await?;
        let in_place = position.is(&branch, &head) && !git.is_mid_operation();
        let mut saved = None;
        if let Some(commit) = position.commit.filter(|commit| *commit != head) {
            saved = Some(git.save(&self.key, "agent", &commit).await?);
        }

        if step.role == Role::Review {
            self.tree.drop_luggage_changes(self.run).await?;
            if !in_place || !self.tree.edits().await?.is_empty() {
                let saved = self.reset_worktree().await?.or(saved).unwrap_or(head);
                self.warn(format!("the reviewer's edits were dropped, and saved at {saved}"));
            }
        } else if in_place {
            self.tree.carry_back(self.run, &self.key).await?;
        } else if !git.is_mid_operation() && only_committed(&git.head_moves().await?, &head) {
            git.reattach(&branch, &head).await?;
            self.tree.carry_back(self.run, &self.key).await?;
        } else {
            let saved = self.reset_worktree().await?.or(saved).unwrap_or(head);
            self.update(|record| (record.work.step, record.work.conversation) = (None, None))?;
            let cause = "the agent left the story's history by a checkout, reset, merge or rebase";
            let remedy =
                format!("note that the worktree was put back; what the agent had is at {saved}");
            return Err(self.failure(step.role, cause.to_owned()).remedy(remedy));
        }
        self.pencil_in(|record| record.work.step = Some(Step { running: false, ..step }));
        Ok(())
    }

    /// The condition for a role's step having failed.
    pub fn failure(&self, role: Role, cause: String) -> Condition {
        let in_dev = self.record().status == StoryStatus::DevInProgress;
        match role {
            Role::Review | Role::ReviewFix => Condition::ReviewFailed(self.subject(), cause),
            Role::CiFix => Condition::CiFixFailed(self.subject(), cause),
            Role::ConflictFix => Condition::MergeFailed(self.subject(), cause),
            Role::VerifyFix if !in_dev => Condition::VerifyFailed(self.subject(), cause),
            _ => Condition::DevFailed(self.key.clone(), cause),
        }
    }
}

impl Client for Story<'_> {
    fn save_step(&self, step: &Step) -> Result<(), Halt> {
        self.update(|record| {
            if step.conversation.is_some() && self.continues_dev(step.role) {
                record.work.conversation.clone_from(&step.conversation);
            }
            record.work.step = Some(step.clone());
        })
    }

    fn usage(&self) -> Usage {
        self.record().usage()
    }

    fn set_usage(&self, usage: Usage) {
        // A failed write is no reason to stop a working agent, and the next one will report it.
        let _ = self.update(|record| record.set_usage(usage));
        self.run.emit(Event::Spent { key: self.key.clone(), usage });
    }

    fn can_wait(&self) -> bool {
        true
    }
}
