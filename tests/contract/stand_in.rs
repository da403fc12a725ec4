//! The stand-in GitHub as a world for the cases.

use bmad_dev_loop::settings::ForgeSettings;
use testkit::github::{Config, GitHub, Job, REPOSITORY};

use super::{Host, Work, World, connect};

pub fn settings(github: &GitHub) -> ForgeSettings {
    let (api_url, repository) = (Some(github.api_url()), Some(REPOSITORY.into()));
    ForgeSettings { api_url, repository, ..ForgeSettings::default() }
}

/// A GitHub with no CI, on which our token is an administrator's.
pub async fn world(configure: impl FnOnce(&mut Config)) -> World<GitHub> {
    let work = Work::with_remote(None);
    let remote = work.remote.clone().unwrap();
    let host = GitHub::start(&remote);
    host.ci(|_| Vec::new()).configure(|config| config.admin = true).configure(configure);
    let forge = connect(&settings(&host), &remote, &[host.env()]).await.unwrap();
    World { forge, work, host }
}

impl Host for GitHub {
    fn report(&self, commit: &str, statuses: &[(String, bool)]) {
        let job = |(name, passed): &(String, bool)| {
            if *passed { Job::passing(name) } else { Job::failing(name, "") }.as_status()
        };
        let (commit, jobs) = (commit.to_owned(), statuses.iter().map(job).collect::<Vec<_>>());
        self.ci(move |push| if push.commit == commit { jobs.clone() } else { Vec::new() });
    }

    fn protect(&self, required_checks: &[&str], approvals: usize, strict: bool) {
        self.configure(|config| {
            config.required_checks = required_checks.iter().map(ToString::to_string).collect();
            (config.approvals, config.strict) = (approvals, strict);
        });
    }

    fn forbid_squash(&self) {
        self.configure(|config| config.methods.retain(|method| *method != "squash"));
    }

    fn approve(&self, number: u64) {
        self.maintainer().approve(number);
    }

    fn request_changes(&self, number: u64, can_write: bool, text: &str, comment: &str) {
        let person = if can_write { self.maintainer() } else { self.stranger() };
        person.request_changes(number, text, &[("a.txt", 1, comment)]);
    }

    /// GitHub creates a label when it is first used.
    fn offer_label(&self, _name: &str) {}

    fn labels_and_reviewers(&self, number: u64) -> (Vec<String>, Vec<String>) {
        let pull = self.pulls().swap_remove(number as usize - 1);
        (pull.labels, pull.reviewers)
    }
}
