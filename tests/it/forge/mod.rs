//! The forge adapters: the contract, and what is peculiar to GitHub and to HTTP.

mod checks;
mod http;
mod merging;

use bmad_dev_loop::forge::ForgeError;

use crate::contract::{cases, stand_in};

mod github_contract {
    use super::*;

    cases!(stand_in::world(|config| config.rulesets = true).await, any_forge);
    cases!(stand_in::world(|config| config.rulesets = true).await, hosted);
}

/// Classic branch protection, and no `merge-async`.
mod older_github_contract {
    use super::*;

    cases!(stand_in::world(|config| config.merge_async = false).await, any_forge);
    cases!(stand_in::world(|config| config.merge_async = false).await, hosted);
}

mod local_contract {
    use std::rc::Rc;

    use bmad_dev_loop::forge::local::Local;
    use bmad_dev_loop::git::Repo;
    use bmad_dev_loop::process::{Environment, Supervisor};

    use crate::contract::{Work, World, cases};

    cases!(world().await, any_forge);

    async fn world() -> World<()> {
        let work = Work::new();
        let supervisor = Supervisor::new(env!("CARGO_BIN_EXE_bmad-dev-loop").into());
        let env = Environment::from_iter(work.env());
        let repo = Repo::discover(&work.path(), &env, &supervisor).await.unwrap();
        let forge = Local::new(repo, work.path().join(".git/pulls"), "sprint-status.yaml".into());
        World { forge: Rc::new(forge), work, host: () }
    }
}

/// The cause and the hint of a refusal, on one line.
#[track_caller]
fn refusal<T>(result: Result<T, ForgeError>) -> String {
    match result.map(drop) {
        Err(ForgeError::Refused { cause, hint }) => format!("{cause}; {hint}"),
        other => panic!("not refused: {other:?}"),
    }
}

fn is_transient<T>(result: &Result<T, ForgeError>) -> bool {
    matches!(result, Err(ForgeError::Transient { .. }))
}
