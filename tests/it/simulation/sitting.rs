//! One seed: the real engine is started again after each crash and HALT, until the run is done.

use std::ffi::OsString;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use bmad_dev_loop::agent::{Agent, Unavailable};
use bmad_dev_loop::engine::{self, Event, Parts, Request, World};
use bmad_dev_loop::forge::{Connection, ForgeError, Hosted};
use bmad_dev_loop::process::{Environment, Supervisor};
use bmad_dev_loop::project::Project;
use bmad_dev_loop::secrets::Secrets;
use bmad_dev_loop::settings::{self, AgentKind, AgentSettings, Flags};
use bmad_dev_loop::state::{HaltEntry, RunStatus};
use futures_util::FutureExt;
use testkit::STATE;
use tokio::time::sleep;

use super::dice::Fault;
use super::people;
use super::stage::{Stage, date_commits};

const STORMY_SITTINGS: usize = 8;
/// Earlier faults can still cause a HALT or two: a conflict, or a check that is already doomed.
const CALM_SITTINGS: usize = 4;
const HUNG_AFTER: Duration = Duration::from_hours(72);
const SIGINT: i32 = 2;

/// Returns how many times the loop was started.
pub async fn play(stage: &Rc<Stage>) -> usize {
    let (sandbox, checkout, stories) =
        (&stage.sandbox, stage.scenario.checkout, stage.scenario.stories);
    for sitting in 1..=STORMY_SITTINGS + CALM_SITTINGS {
        let halt = sit(stage).await;
        stage.catch_up();
        checkout.assert_intact(sandbox, stories);
        let state = sandbox.repo.join(STATE).exists().then(|| sandbox.state());
        if let Some(halt) = &halt {
            stage.oracle.loop_ends(stage, halt);
        }
        if halt.as_ref().is_some_and(|halt| halt.status == RunStatus::Done) {
            assert_eq!(state.unwrap()["status"], "done");
            stage.oracle.assert_nothing_is_lost(stage);
            checkout.assert_no_litter(sandbox);
            if !stage.dice.has_struck(Fault::Outage) {
                checkout.assert_advanced(sandbox, stories);
            }
            return sitting;
        }

        people::meddle(stage, "while the loop is down", 30);
        let longest =
            if sitting < STORMY_SITTINGS { stage.dice.pick("pause", &[2, 200, 10_000]) } else { 0 };
        sleep(stage.dice.duration("pause", 0..longest + 1)).await;
        if sitting == STORMY_SITTINGS {
            stage.dice.calm();
            sleep(Duration::from_hours(3)).await;
        }
        people::attend(stage, &halt.unwrap_or_default());
    }
    panic!("the run does not finish, although the faults have stopped");
}

/// Runs the loop once. `None` means that it crashed.
async fn sit(stage: &Rc<Stage>) -> Option<HaltEntry> {
    stage.log("THE LOOP STARTS");
    stage.catch_up();
    let world = world(stage);
    let request = Request { words: vec!["epic-4".into()], ..Request::default() };
    let interrupt = stage.interrupt.notified().map(|()| SIGINT);
    let ending = tokio::select! {
        biased;
        () = stage.crash.notified() => None,
        ending = engine::run(&world, request, async |_| true, interrupt) => {
            Some(ending.expect("the same command should always be accepted").halt)
        }
        () = sleep(HUNG_AFTER) => panic!("the loop hangs"),
    };
    // There is one blocking thread, so this comes after every process that the loop started.
    tokio::task::spawn_blocking(|| ()).await.unwrap();
    for unheard in [&stage.crash, &stage.interrupt] {
        unheard.notified().now_or_never();
    }
    ending
}

fn world(stage: &Rc<Stage>) -> World {
    let sandbox = &stage.sandbox;
    date_commits(sandbox, stage.now());
    let settings = settings::load(&sandbox.project, &Flags::default()).unwrap().settings;
    let (clock, listener) = (stage.clone(), stage.clone());
    let variable = |(name, value): (String, String)| (OsString::from(name), OsString::from(value));
    World {
        project: Project::open(&sandbox.project, &settings).unwrap(),
        settings,
        env: sandbox.env().into_iter().map(variable).collect(),
        supervisor: Supervisor::new(env!("CARGO_BIN_EXE_bmad-dev-loop").into()),
        worktrees: sandbox.path("worktrees"),
        clock: Rc::new(move || clock.now()),
        parts: Rc::new(Cast(stage.clone())),
        events: Rc::new(move |event| hear(&listener, &event)),
    }
}

fn hear(stage: &Stage, event: &Event) {
    stage.catch_up();
    match event {
        Event::Status { key, status } => {
            stage.log(format_args!("loop: {key} is {status}"));
            stage.may_stop(&format!("{key} is {status}"), 3);
        }
        Event::Merged { key, .. } => stage.oracle.claims_merged(key),
        Event::Notice { key, text } | Event::Warning { key, text } => {
            stage.log(format_args!("loop: {} {text}", key.as_deref().unwrap_or_default()));
        }
        Event::Waiting { key, reason, .. } => {
            stage.log(format_args!("loop: {key} waits: {reason}"));
        }
        Event::Halted(ending) => {
            let HaltEntry { status, blocking_condition, .. } = &ending.halt;
            stage.log(format_args!(
                "HALT {status} {}",
                blocking_condition.as_deref().unwrap_or_default()
            ));
        }
        _ => {}
    }
}

struct Cast(Rc<Stage>);

#[async_trait(?Send)]
impl Parts for Cast {
    fn agent(
        &self,
        _: &AgentSettings,
        _: &[AgentKind],
        _: &Environment,
        _: &Supervisor,
        _: &Secrets,
    ) -> Result<Rc<dyn Agent>, Unavailable> {
        Ok(self.0.clone())
    }

    async fn forge(&self, _: &Hosted, _: &Environment) -> Result<Connection, ForgeError> {
        Ok(Connection { forge: self.0.clone(), token: "simulated-token-3e9d1b".into() })
    }
}
