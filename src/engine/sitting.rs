//! One invocation of the loop, from the lock to the HALT.

use std::pin::pin;

use futures_util::FutureExt;

use super::conclude::{conclude, park};
use super::crew::Crew;
use super::halt::Condition;
use super::herald::Herald;
use super::ingest::{self, Start};
use super::ledger::Ledger;
use super::run::{Office, Run};
use super::schedule::{self, Stop};
use super::{Ending, Event, Refusal, Request, World, instruction, preflight, proposal, worktree};
use crate::git::{GitError, Repo};
use crate::process::awake::KeepAwake;
use crate::state::{Home, Lock, Owner, RunStatus, State, StateFile, StopRequest};

/// Runs the loop. `confirm` is asked once, after [`Event::Planned`]: with `true` for a new run, and
/// with `false` for taking over the prompt version's, which is often long abandoned. `interrupt`
/// completes with the number of a signal.
pub async fn run(
    world: &World,
    request: Request,
    confirm: impl AsyncFnOnce(bool) -> bool,
    interrupt: impl Future<Output = i32>,
) -> Result<Ending, Refusal> {
    let dry_run = world.settings.workflow.dry_run;
    let repo = Repo::discover(&world.project.root, &world.env, &world.supervisor).await;
    let home = repo.as_ref().ok().map(|repo| Home::new(repo.common_dir(), repo.prefix()));
    let lock = home.as_ref().filter(|_| !dry_run).map(|home| lock(world, home)).transpose()?;
    let supervisor = match &lock {
        Some(lock) => world.supervisor.clone().holding(lock.cleanup.clone()),
        None => world.supervisor.clone(),
    };
    let repo = repo.map(|repo| match &home {
        Some(home) if !dry_run => {
            repo.supervised_by(supervisor.clone()).with_journal(home.dir().join("git-calls"))
        }
        _ => repo,
    });
    let file = StateFile::new(world.project.root.join(world.project.state_file()));
    let earlier = match file.load() {
        Err(_) if request.restart => None,
        earlier => earlier?,
    };
    let World { project, settings, env, .. } = world;
    let board = ingest::last_seen_board(project, settings, env, request.base.as_deref()).await;
    let (start, notices) = ingest::ingest(world, &request, earlier.as_ref(), &board)?;

    let herald = Herald::new(world);
    for notice in world.project.notices.iter().chain(&notices) {
        herald.notice(None, notice);
    }
    let office = Office {
        world,
        crew: Crew::gather(world, &supervisor, &herald.secrets),
        herald,
        supervisor,
        home,
        ledger: Ledger::new(file),
        pauses: Default::default(),
    };
    let mut sitting = Sitting { office: &office, request: &request, earlier, run: None };
    let mut interrupt = pin!(interrupt.fuse());
    let work = async {
        tokio::select! {
            biased;
            signal = &mut interrupt => Ok(Err(on_signal(&office, signal).into())),
            outcome = sitting.sit(start, repo, confirm) => outcome,
        }
    };
    let outcome = office.herald.alongside(work).await?;
    office.supervisor.quiet().await;
    if let Some(run) = &sitting.run {
        park(run).await;
    }
    Ok(conclude(&office, &request, sitting.run.as_ref(), outcome, interrupt).await)
}

pub(super) fn lock(world: &World, home: &Home) -> Result<Lock, Refusal> {
    Ok(home.lock(Owner { pid: std::process::id(), since: world.now() })?)
}

fn on_signal(office: &Office<'_>, signal: i32) -> Condition {
    let requested = office.home.as_ref().and_then(Home::stop_request) == Some(StopRequest::Now);
    if requested { Condition::Stopped } else { Condition::Interrupted { signal } }
}

struct Sitting<'a> {
    office: &'a Office<'a>,
    request: &'a Request,
    earlier: Option<State>,
    /// Set once the run has begun. It outlives an interrupt, so that its stories can be put down.
    run: Option<Run<'a>>,
}

impl<'a> Sitting<'a> {
    async fn sit(
        &mut self,
        start: Start,
        repo: Result<Repo, GitError>,
        confirm: impl AsyncFnOnce(bool) -> bool,
    ) -> Result<Result<(), Stop>, Refusal> {
        let (office, is_new) = (self.office, matches!(start, Start::New(_)));
        if office.world.settings.workflow.dry_run {
            return Ok(self.rehearse(start, repo.ok()).await);
        }
        let (run, mut state) = match self.prepare(start, repo).await {
            Ok(ready) => ready,
            Err(stop) => return Ok(Err(stop)),
        };
        if is_new {
            // Preflight has fetched the base, which may have finished some of the stories.
            let (start, _) = ingest::ingest(
                office.world,
                self.request,
                self.earlier.as_ref(),
                &run.board_on_base().await,
            )?;
            state = match start.into_state() {
                Ok(state) => state,
                Err(halt) => return Ok(Err(halt.into())),
            };
        }
        state.base = Some(run.site.upstream.base.clone());
        office.herald.emit(Event::Planned(proposal::for_run(&run, &state, !is_new).into()));
        if (is_new || state.keys.is_empty()) && !confirm(is_new).await {
            return Err(Refusal::Declined);
        }
        Ok(self.execute(run, state, is_new).await)
    }

    /// A dry run: the plan, and a state file that says so.
    async fn rehearse(&self, start: Start, repo: Option<Repo>) -> Result<(), Stop> {
        let (office, is_new) = (self.office, matches!(start, Start::New(_)));
        let state = start.into_state()?;
        let state =
            State { dry_run: true, base: self.request.base.clone().or(state.base), ..state };
        office.herald.emit(Event::Planned(
            proposal::for_dry_run(office, repo, &state, !is_new).await.into(),
        ));
        for step in instruction::activation_steps(&office.world.settings.workflow) {
            office.herald.emit(Event::Instruction { text: step.clone() });
        }
        if self.earlier.as_ref().is_some_and(State::is_unfinished) {
            office
                .herald
                .notice(None, "loop-status.yaml holds an unfinished run, and is left as it is");
            return Ok(());
        }
        self.archive_earlier()?;
        Ok(office.ledger.begin(state)?)
    }

    async fn prepare(
        &self,
        start: Start,
        repo: Result<Repo, GitError>,
    ) -> Result<(Run<'a>, State), Stop> {
        let office = self.office;
        if let Ok(repo) = &repo {
            repo.exclude(&repo.locate(&office.world.project.state_file()))?;
        }
        let state = start.into_state()?;
        let base = self.request.base.clone().or(state.base.clone());
        let (site, crew) = preflight::require(office, repo, base).await?;
        let worktrees = worktree::folder_for(&site.repo, &office.world.worktrees, &state).await?;
        Ok((Run { office, site, crew, worktrees }, state))
    }

    async fn execute(&mut self, run: Run<'a>, mut state: State, is_new: bool) -> Result<(), Stop> {
        let office = self.office;
        // Taking over the prompt version's file rewrites it, and may drop fields that we do not know.
        if is_new || state.keys.is_empty() {
            self.archive_earlier()?;
        }
        state.started.get_or_insert(run.now());
        (state.status, state.finished, state.blocking_condition) =
            (RunStatus::InProgress, None, None);
        if state.keys.is_empty() {
            state.keys = ingest::keys_of(&state);
        }
        office.restore_pauses(run.crew, &state);
        run.site.home.prune_logs(
            state.stories.iter().chain(&state.set_aside).map(|story| story.key.as_str()),
        );
        office.ledger.begin(state)?;
        office.herald.emit(Event::Started);

        let run = self.run.insert(run);
        let _awake = KeepAwake::start(&office.world.env);
        instruction::activate(run).await?;
        schedule::deliver_all(run).await
    }

    fn archive_earlier(&self) -> std::io::Result<()> {
        let Office { world, home, herald, .. } = self.office;
        let file = world.project.root.join(world.project.state_file());
        let is_worth_keeping =
            self.earlier.as_ref().is_none_or(|state| !state.dry_run && !state.stories.is_empty());
        if file.exists() && is_worth_keeping {
            let beside =
                || Home::new(&world.project.root.join(&world.project.artifacts), "".as_ref());
            let copy = home.clone().unwrap_or_else(beside).archive(&file, world.now())?;
            herald.notice(
                None,
                format!("the earlier loop-status.yaml is kept as {}", copy.display()),
            );
        }
        Ok(())
    }
}
