//! A stateful stand-in for GitHub, over a real bare repository that the product pushes to by path.
//!
//! ```no_run
//! use std::time::Duration;
//! use testkit::github::{Fault, GitHub, Job, Route};
//!
//! let github = GitHub::start("origin.git");
//! github.configure(|repo| repo.approvals = 1);
//! github.ci(|push| match push.read("src/sum.txt") {
//!     Some(text) if text.contains("bug") => vec![Job::failing("test", "error: wrong sum")],
//!     _ => vec![Job::passing("test").taking(Duration::from_millis(50))],
//! });
//! github.fail(Route::Merge, Fault::LostReply, 1);
//! // Run the product with `github.settings()` and `github.env()`, then:
//! github.maintainer().approve(1);
//! assert!(github.merges().iter().all(|merge| merge.green && !merge.bypassed));
//! ```
//!
//! Nothing runs in the background: pushes are noticed, CI ends and the queue moves when someone
//! looks, as of the time when they happened. Merges need git 2.38 or later.

mod api;
mod ci;
mod config;
mod git;
mod graphql;
mod merging;
mod person;
mod route;
mod server;
mod state;
mod wire;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

pub use self::ci::{Job, Outcome, Push};
pub use self::config::{Config, Fault};
pub use self::person::Person;
pub use self::route::Route;
pub use self::server::{Moment, Request, Then};
use self::server::{Server, Shared};
use self::state::State;
pub use self::state::{MergeRecord, PullRecord};

pub const REPOSITORY: &str = "acme/shop";
/// The only token that the stand-in accepts, unless `Config::token` is changed.
pub const TOKEN: &str = "stand-in-token-5f1c9a7e";
/// Whose token that is.
pub const LOGIN: &str = "loop";

/// The running stand-in. It stops when dropped.
pub struct GitHub {
    shared: Arc<Shared>,
    server: Server,
}

impl GitHub {
    /// Serves an existing bare repository, with no protection and one Actions job that passes.
    pub fn start(bare_repository: impl AsRef<Path>) -> Self {
        let shared = Arc::new(Shared {
            state: Mutex::new(State::new(bare_repository.as_ref())),
            hook: Mutex::default(),
            faults: Mutex::default(),
            requests: Mutex::default(),
        });
        Self { server: Server::start(&shared), shared }
    }

    /// The host as `gh` would name it.
    pub fn host(&self) -> String {
        self.server.address().to_string()
    }

    pub fn api_url(&self) -> String {
        format!("http://{}/api/v3", self.host())
    }

    /// The `[forge]` table that points the product here. More keys can be appended.
    pub fn settings(&self) -> String {
        let api_url = self.api_url();
        format!(
            "[forge]\nkind = \"github\"\napi_url = \"{api_url}\"\nrepository = \"{REPOSITORY}\"\n"
        )
    }

    /// The variable that logs the product in.
    pub fn env(&self) -> (&'static str, &'static str) {
        ("GH_ENTERPRISE_TOKEN", TOKEN)
    }

    pub fn configure(&self, change: impl FnOnce(&mut Config)) -> &Self {
        change(&mut self.state().config);
        self
    }

    /// Sets what runs for each head of a pull request, each re-run and each merge group.
    /// The closure must not call the stand-in.
    pub fn ci(&self, jobs: impl Fn(&Push) -> Vec<Job> + Send + 'static) -> &Self {
        self.state().ci.for_pulls = Box::new(jobs);
        self
    }

    /// Sets what runs for the tip of `main`. By default nothing does.
    pub fn base_ci(&self, jobs: impl Fn(&Push) -> Vec<Job> + Send + 'static) -> &Self {
        self.state().ci.for_base = Some(Box::new(jobs));
        self
    }

    /// Spoils the next `times` requests to a route, or with `None` to any route.
    pub fn fail(&self, route: impl Into<Option<Route>>, fault: Fault, times: usize) -> &Self {
        self.shared.faults.lock().unwrap().push((route.into(), fault, times));
        self
    }

    /// Withdraws the faults that are left.
    pub fn recover(&self) {
        self.shared.faults.lock().unwrap().clear();
    }

    /// Calls `hook` before and after each request takes effect, while the client waits.
    /// It may act as a [`Person`].
    pub fn hook(&self, hook: impl FnMut(Moment, &Request) -> Then + Send + 'static) -> &Self {
        *self.shared.hook.lock().unwrap() = Some(Box::new(hook));
        self
    }

    /// Someone with write access.
    pub fn maintainer(&self) -> Person {
        Person::new(person::MAINTAINER, &self.shared)
    }

    /// Someone who can only read.
    pub fn stranger(&self) -> Person {
        Person::new("stranger", &self.shared)
    }

    /// Every request that has been dealt with, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn requests_to(&self, route: Route) -> Vec<Request> {
        let requests = self.shared.requests.lock().unwrap();
        requests.iter().filter(|request| request.route == route).cloned().collect()
    }

    /// Every pull request, by number from 1.
    pub fn pulls(&self) -> Vec<PullRecord> {
        self.shared.current().pulls.iter().map(|pull| pull.record.clone()).collect()
    }

    /// Every merge, in order.
    pub fn merges(&self) -> Vec<MergeRecord> {
        self.shared.current().merges.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }
}
