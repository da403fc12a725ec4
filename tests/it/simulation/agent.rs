//! An agent that works on the real worktree, knows only its prompt and its files, and misbehaves.

use std::fs;

use async_trait::async_trait;
use bmad_dev_loop::agent::{Agent, Conversation, Failure, Meters, Progress, Task, Unavailable};
use bmad_dev_loop::settings::{AgentKind, Role};
use serde_json::{Value, json};
use testkit::BOARD;
use tokio::time::sleep;

use super::ci::{JOBS, Job};
use super::dice::Fault;
use super::forge::FAILED;
use super::marks::{self, CODE, FLAW, Marks, SCRIBBLE, SHARED, SOUND};
use super::oracle::Errand;
use super::people;
use super::stage::Stage;

const OWN_COMMIT: &str = "My work";

#[async_trait(?Send)]
impl Agent for Stage {
    fn kind(&self) -> AgentKind {
        AgentKind::Command
    }

    fn meters(&self) -> Meters {
        Meters { tokens: false, cost: false }
    }

    async fn check(&self) -> Result<(), Unavailable> {
        Ok(())
    }

    async fn run(&self, task: &Task<'_>, observe: &dyn Fn(Progress)) -> Result<(), Failure> {
        let _ = fs::remove_file(task.result_file());
        let about = format!("{} {}", task.story, task.role);
        let step =
            Step { stage: self, task, id: format!("{about}-{}", self.dice.count(&about)), about };
        let errand = step.errand();
        self.log(format_args!("agent: {} starts", step.id));
        self.oracle.agent_starts(task.story, &errand);
        // Reviews are never continued, which would leave a repair request without the diff.
        if task.role != Role::Review {
            observe(Progress::Conversation(Conversation::new(&step.id)));
        }

        step.think("begins").await?;
        if task.role == Role::Dev {
            step.write(&format!("{} draft", step.id));
        }
        step.think("goes on").await?;
        step.finish(errand);
        self.brink(&format!("{} has answered", step.about), 10).await;
        Ok(())
    }
}

struct Step<'a> {
    stage: &'a Stage,
    task: &'a Task<'a>,
    /// Such as `4-1 dev`.
    about: String,
    /// Such as `4-1 dev-2`, which also begins the step's marks.
    id: String,
}

impl Step<'_> {
    fn errand(&self) -> Errand {
        let Task { role, dir, prompt, .. } = *self.task;
        match role {
            Role::Dev => Errand::Develop,
            Role::Review => Errand::Review { work: self.work(), shown: marks::added_by(prompt) },
            Role::ReviewFix => Errand::AnswerReview,
            Role::CiFix => Errand::FixCi(self.failed_runs()),
            Role::ConflictFix => {
                let mut markers = marks::in_folder(dir);
                markers.retain(|line| line.starts_with(['<', '>']));
                Errand::Resolve(markers)
            }
            _ => panic!("nothing calls for a {role} agent"),
        }
    }

    async fn think(&self, when: &str) -> Result<(), Failure> {
        let (stage, about) = (self.stage, format!("{} {when}", self.about));
        sleep(stage.dice.duration(&about, 5..150)).await;
        people::meddle(stage, &about, 6);
        stage.brink(&about, 4).await;
        if stage.limited_until.get() <= stage.now() && self.strikes(Fault::UsageLimit, 10) {
            stage.limited_until.set(stage.now() + stage.dice.duration("reset", 60..18_000));
        }
        if stage.limited_until.get() > stage.now() {
            Err(Failure::UsageLimit { resets_at: Some(stage.limited_until.get()) })
        } else if self.strikes(Fault::Overload, 10) {
            Err(Failure::Overloaded("HTTP 529".into()))
        } else if self.strikes(Fault::AgentGivesUp, 5) {
            Err(Failure::Other("the agent fell over".into()))
        } else {
            Ok(())
        }
    }

    fn finish(&self, errand: Errand) {
        let (oracle, story) = (&self.stage.oracle, self.task.story);
        // Taking back a commit of its own would be no fault.
        let resets = self.strikes(Fault::AgentResets, 12)
            && self.git(&["log", "-1", "--format=%s"]) != OWN_COMMIT;
        if resets {
            self.git(&["reset", "--quiet", "--hard", "HEAD~1"]);
        }
        let (made, answer) = match &errand {
            Errand::Review { work, .. } => self.review(work),
            _ => (
                self.change(&errand),
                json!({"status": "done", "summary": "Done.", "cause": "A bug", "fix": "A fix"}),
            ),
        };
        made.iter().for_each(|mark| self.write(mark));
        if !made.is_empty() {
            self.misuse_git();
        }
        if !resets && self.strikes(Fault::Malformed, 25) {
            return fs::write(self.task.result_file(), r#"{"summary": "Looks good"#).unwrap();
        }
        fs::write(self.task.result_file(), answer.to_string()).unwrap();
        self.stage.log(format_args!("agent: {} has finished: {made:?}", self.id));
        made.iter().for_each(|mark| oracle.must_survive(mark.clone()));
        // Work on the wrong commit has to be done again. A review stands, as its diff was quoted.
        if !resets || self.task.role == Role::Review {
            oracle.agent_finishes(story, errand, made);
        }
        if self.strikes(Fault::LostPushReply, 25) {
            self.stage.origin.lose_next_push_reply();
        }
    }

    fn review(&self, work: &Marks) -> (Vec<String>, Value) {
        let finding = |id| json!({"severity": "high", "title": id, "detail": "It is wrong."});
        let findings: Vec<Value> = marks::unmended(work, FLAW).into_iter().map(finding).collect();
        let scribble =
            self.strikes(Fault::ReviewerWrites, 40).then(|| format!("{} {SCRIBBLE}", self.id));
        (Vec::from_iter(scribble), json!({"summary": "Read it.", "findings": findings}))
    }

    /// The marks that do the errand. A failure that the code does not explain gets none.
    fn change(&self, errand: &Errand) -> Vec<String> {
        let defects: Vec<&str> = match errand {
            Errand::AnswerReview => vec![FLAW],
            Errand::FixCi(_) => {
                let is_named = |job: &&Job| self.task.prompt.contains(&format!("/{}/", job.name));
                JOBS.iter().filter(is_named).filter_map(|job| job.finds).collect()
            }
            Errand::Resolve(_) => {
                marks::resolve_conflicts(self.task.dir, self.task.story);
                return vec![format!("{} {SOUND}", self.id)];
            }
            _ => return vec![format!("{} {}", self.id, self.stage.quality(&self.about))],
        };
        let work = self.work();
        let ids = defects.into_iter().flat_map(|defect| marks::unmended(&work, defect));
        let mut made: Vec<String> = ids.map(|id| format!("{} mends:{id}", self.id)).collect();
        if !made.is_empty() {
            made.push(format!("{} {}", self.id, self.stage.quality(&self.about)));
        }
        made
    }

    fn misuse_git(&self) {
        let board = self.task.dir.join(BOARD);
        if board.exists() && self.strikes(Fault::AgentEditsBoard, 40) {
            let all_done = fs::read_to_string(&board).unwrap().replace("ready-for-dev", "done");
            fs::write(board, all_done).unwrap();
        }
        let switches = self.strikes(Fault::AgentSwitchesBranch, 30);
        if switches {
            self.git(&["switch", "--quiet", "--create", &self.id.replace(' ', "-")]);
        }
        if switches || self.strikes(Fault::AgentCommits, 50) {
            self.git(&["add", "--all"]);
            self.git(&["commit", "--quiet", "--message", OWN_COMMIT]);
        }
    }

    fn write(&self, mark: &str) {
        let percent = if self.stage.dice.allows(Fault::BaseConflicts) { 50 } else { 15 };
        let is_shared = self.stage.dice.chance(&format!("{} shares", self.about), percent);
        let file =
            if is_shared { SHARED.into() } else { format!("{CODE}/{}.txt", self.task.story) };
        let file = self.task.dir.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        marks::append(&file, mark);
    }

    fn work(&self) -> Marks {
        marks::of(self.task.story, &marks::in_folder(self.task.dir))
    }

    fn failed_runs(&self) -> Marks {
        let runs = self.task.prompt.lines().filter_map(|line| line.strip_prefix(FAILED));
        runs.map(str::to_owned).collect()
    }

    fn strikes(&self, fault: Fault, percent: u32) -> bool {
        self.stage.strikes(fault, &self.about, percent)
    }

    fn git(&self, args: &[&str]) -> String {
        self.stage.sandbox.git_in(self.task.dir, args)
    }
}
