//! One real CLI behind the `Agent` trait, in a linked worktree, with a home of its own.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use bmad_dev_loop::agent::result::{self, Answer, Malformed};
use bmad_dev_loop::agent::{self, Agent, Conversation, Failure, Progress, Task, Usage};
use bmad_dev_loop::process::{Environment, Supervisor};
use bmad_dev_loop::secrets::Secrets;
use bmad_dev_loop::settings::{AgentSettings, Role};
use tempfile::TempDir;
use testkit::model::ModelServer;
use testkit::real::Cli;

pub const FORGE_TOKEN: &str = "an-invented-forge-token";

const REPOSITORY: &str = "
    git init -q -b main checkout && cd checkout
    git config user.name Test && git config user.email test@example.invalid
    echo _bmad > .gitignore && echo first > code.txt && git add . && git commit -qm first-subject
    echo second-line >> code.txt && git commit -qam second-subject
    git worktree add -q -b story ../worktree
    mkdir ../worktree/_bmad && echo ignored-workflow-text > ../worktree/_bmad/workflow.md";

pub struct Bench {
    pub model: ModelServer,
    pub worktree: PathBuf,
    pub supervisor: Supervisor,
    pub settings: AgentSettings,
    pub env: Environment,
    pub cost_left_usd: Option<f64>,
    /// As last reported. The next run continues it.
    pub conversation: RefCell<Option<Conversation>>,
    /// What each run spent.
    pub spent: RefCell<Vec<Usage>>,
    root: TempDir,
}

impl Bench {
    pub fn new(cli: Cli) -> Self {
        let (root, model) = (TempDir::new().unwrap(), ModelServer::start());
        let home = root.path().join("home");
        let env = Environment::from_iter(cli.point_at(&model, &home))
            .with("HOME", home)
            .with("GH_TOKEN", FORGE_TOKEN);
        let mut setup = Command::new("sh");
        setup.args(["-ec", REPOSITORY]).current_dir(root.path()).env_clear().envs(env.iter());
        assert!(setup.status().unwrap().success());
        Self {
            model,
            worktree: root.path().join("worktree"),
            supervisor: Supervisor::new(env!("CARGO_BIN_EXE_bmad-dev-loop").into()),
            settings: AgentSettings {
                kind: cli.name().parse().unwrap(),
                command: vec![cli.program().display().to_string()],
                timeout: Duration::from_secs(150),
                ..AgentSettings::default()
            },
            env,
            cost_left_usd: None,
            conversation: RefCell::default(),
            spent: RefCell::default(),
            root,
        }
    }

    pub fn agent(&self) -> Rc<dyn Agent> {
        agent::connect(
            &self.settings,
            &[],
            &self.env,
            &self.supervisor,
            &Secrets::from_env(&self.env),
        )
        .unwrap()
    }

    pub async fn run(&self, role: Role, prompt: &str) -> Result<(), Failure> {
        let resume = self.conversation.borrow().clone();
        let task = Task {
            role,
            story: "4-1",
            story_file: "story.md".as_ref(),
            dir: &self.worktree,
            slot: 0,
            prompt,
            resume: resume.as_ref(),
            folder: &self.folder(),
            cost_left_usd: self.cost_left_usd,
        };
        self.spent.borrow_mut().push(Usage::default());
        let observe = |progress| match progress {
            Progress::Conversation(latest) => *self.conversation.borrow_mut() = Some(latest),
            Progress::Spent(so_far) => *self.spent.borrow_mut().last_mut().unwrap() = so_far,
            Progress::Activity(_) => {}
        };
        self.agent().run(&task, &observe).await
    }

    pub fn answer<T: Answer>(&self, role: Role) -> Result<T, Malformed> {
        result::parse(role, &self.log(agent::RESULT_FILE))
    }

    /// A file in the step's folder; empty if it is not there.
    pub fn log(&self, name: &str) -> String {
        fs::read_to_string(self.folder().join(name)).unwrap_or_default()
    }

    /// A file in the worktree; empty if it is not there.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.worktree.join(name)).unwrap_or_default()
    }

    /// Whether this text has reached the model.
    pub fn model_saw(&self, text: &str) -> bool {
        self.model.requests().iter().any(|request| request.mentions(text))
    }

    fn folder(&self) -> PathBuf {
        self.root.path().join("checkout/.git/logs-of-a-step")
    }
}

impl Drop for Bench {
    /// The harness shows this only for a test that failed.
    #[expect(clippy::print_stdout)]
    fn drop(&mut self) {
        println!("{}spent: {:?}", self.log(agent::TRANSCRIPT_FILE), self.spent.borrow());
    }
}
