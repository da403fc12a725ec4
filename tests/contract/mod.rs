//! What every forge must do, as one suite. `tests/it` runs it against the stand-in GitHub and the
//! local forge, and `tests/real` against the real Gitea.

pub mod any_forge;
pub mod hosted;
pub mod stand_in;
mod work;

use std::rc::Rc;
use std::time::{Duration, Instant};

use bmad_dev_loop::forge::{self, Forge, ForgeError, Location, Merge, MergeOutcome, NewPull, Pull};
use bmad_dev_loop::process::Environment;
use bmad_dev_loop::settings::{ForgeSettings, MergeStrategy};

pub use self::work::Work;

pub const BRANCH: &str = "story/4-1#é";

/// A forge, a repository to make commits in, and the server's back door.
pub struct World<H> {
    pub forge: Rc<dyn Forge>,
    pub work: Work,
    pub host: H,
}

/// What administrators, people and CI do on a hosted forge. The product's token is an administrator's.
pub trait Host {
    /// Reports statuses, passed or failed, on a commit that has just been pushed.
    fn report(&self, commit: &str, statuses: &[(String, bool)]);
    fn protect(&self, required_checks: &[&str], approvals: usize, strict: bool);
    fn forbid_squash(&self);
    fn approve(&self, number: u64);
    /// With one comment on line 1 of `a.txt`.
    fn request_changes(&self, number: u64, can_write: bool, text: &str, comment: &str);
    /// Makes sure that the label exists.
    fn offer_label(&self, name: &str);
    fn labels_and_reviewers(&self, number: u64) -> (Vec<String>, Vec<String>);
}

/// Makes a test of each case, in a world of its own.
macro_rules! cases {
    ($world:expr, any_forge) => {
        $crate::contract::cases!($world, any_forge:
            a_pull_request_is_opened_once_and_found_again
            a_squash_lands_once
            a_merge_commit_lands_once
            a_rebase_lands_once
            a_head_that_moved_is_not_merged
            a_conflict_is_not_merged
            a_closed_pull_request_is_not_merged_and_gives_way_to_a_new_one
        );
    };
    ($world:expr, hosted) => {
        $crate::contract::cases!($world, hosted:
            checks_belong_to_one_commit
            a_failure_on_any_page_is_seen
            an_administrator_waits_for_approval
            an_administrator_does_not_merge_past_a_required_check
            a_branch_that_must_be_current_is_behind
            only_writers_can_request_changes
            drafts_labels_and_reviewers
            a_forbidden_merge_method_stops_preflight
        );
    };
    ($world:expr, $module:ident: $($case:ident)+) => {$(
        #[tokio::test]
        async fn $case() {
            $crate::contract::$module::$case(&$world).await;
        }
    )+};
}
pub(crate) use cases;

/// Finds and connects to a forge as the product does.
pub async fn connect(
    settings: &ForgeSettings,
    remote: &str,
    env: &[(&str, &str)],
) -> Result<Rc<dyn Forge>, ForgeError> {
    let env = Environment::from_iter(env.iter().copied());
    let Location::Hosted(hosted) = forge::locate(settings, Some(remote), &env)? else {
        panic!("{remote} should be hosted");
    };
    Ok(forge::connect(&hosted, &env).await?.forge)
}

/// Asks until there is an answer.
pub async fn eventually<T>(mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(Instant::now() < deadline, "it never happened");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub fn new_pull() -> NewPull {
    let (title, body) = ("feat(4-1): a".to_owned(), "Adds `a`.".to_owned());
    NewPull { branch: BRANCH.into(), base: "main".into(), title, body, draft: false }
}

pub fn merge_of(pull: &Pull) -> Merge {
    Merge {
        number: pull.number,
        head: pull.head.clone(),
        base: "main".into(),
        strategy: MergeStrategy::Squash,
        title: "feat(4-1): a".into(),
        message: format!("Dev-Loop-Head: {}", pull.head),
    }
}

impl<H> World<H> {
    /// Pushes `a.txt` to the story's branch and opens a pull request.
    pub async fn open(&self) -> Pull {
        self.work.push(BRANCH, "a.txt", "a");
        self.forge.open_pull(&new_pull()).await.unwrap()
    }

    /// Merges, trying again for as long as the forge asks.
    pub async fn merge(&self, merge: &Merge) -> MergeOutcome {
        eventually(async || {
            let outcome = self.forge.merge(merge).await.unwrap();
            (!matches!(outcome, MergeOutcome::TryAgain(_))).then_some(outcome)
        })
        .await
    }
}
