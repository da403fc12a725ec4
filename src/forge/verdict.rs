//! The CI gate: from one commit's checks to what the loop does next.

use globset::Glob;

use super::{Check, CheckState};

/// What one commit's checks amount to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Green,
    /// Undecided, waiting for these.
    Waiting(Vec<String>),
    /// Nothing ran, or everything was skipped, and nothing more is expected.
    NoChecks,
    /// These failed. Others may still be running.
    Red(Vec<Check>),
    /// Nothing is running and nothing failed, but these ended without a result.
    Interrupted(Vec<Check>),
    /// A check will not start, for this reason.
    NeverStarted(String),
}

/// Judges a commit's checks. `settled` says that no check beyond `required` is still expected.
///
/// Every check counts, whether or not it is required.
pub fn judge(checks: &[Check], required: &[String], settled: bool) -> Verdict {
    use CheckState::{Failed, Interrupted, NeverStarted, Passed, Pending, Unknown};
    let those = |wanted: fn(&CheckState) -> bool| -> Vec<Check> {
        checks.iter().filter(|check| wanted(&check.state)).cloned().collect()
    };

    let failed = those(|state| *state == Failed);
    if !failed.is_empty() {
        return Verdict::Red(failed);
    }
    for check in checks {
        if let NeverStarted(why) = &check.state {
            return Verdict::NeverStarted(format!("{}: {why}", check.name));
        }
    }

    let pending = those(|state| *state == Pending);
    let interrupted = those(|state| matches!(state, Interrupted(_) | Unknown(_)));
    // A required check that is missing may well depend on an interrupted one.
    if pending.is_empty() && !interrupted.is_empty() {
        return Verdict::Interrupted(interrupted);
    }

    let missing = missing(checks, required).map(|name| format!("{name} (not reported yet)"));
    let awaited: Vec<String> = pending.into_iter().map(|check| check.name).chain(missing).collect();
    if !awaited.is_empty() {
        Verdict::Waiting(awaited)
    } else if !settled {
        Verdict::Waiting(vec!["checks that may still appear".to_owned()])
    } else if checks.iter().any(|check| check.state == Passed) {
        Verdict::Green
    } else {
        Verdict::NoChecks
    }
}

/// The required names that no check answers to.
fn missing<'a>(checks: &'a [Check], required: &'a [String]) -> impl Iterator<Item = &'a String> {
    required.iter().filter(|name| !is_reported(checks, name))
}

fn is_reported(checks: &[Check], required: &str) -> bool {
    let mut names = checks.iter().map(|check| check.name.as_str());
    if names.clone().any(|name| name == required) {
        return true;
    }
    // Gitea's rules hold glob patterns.
    required.contains(['*', '?', '{', '['])
        && Glob::new(required).is_ok_and(|glob| {
            let pattern = glob.compile_matcher();
            names.any(|name| pattern.is_match(name))
        })
}

#[cfg(test)]
mod tests {
    use super::CheckState::*;
    use super::*;

    fn checks(states: &[CheckState]) -> Vec<Check> {
        let check = |(n, state): (usize, _)| Check::new(n.to_string(), format!("job {n}"), state);
        states.iter().cloned().enumerate().map(check).collect()
    }

    fn waiting(on: &[&str]) -> Verdict {
        Verdict::Waiting(on.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn green_needs_a_pass_and_nothing_in_doubt() {
        let why = String::new;
        let all = [
            Pending,
            Passed,
            Skipped,
            Failed,
            Interrupted(why()),
            NeverStarted(why()),
            Unknown(why()),
        ];
        for a in &all {
            for b in &all {
                let both = checks(&[a.clone(), b.clone()]);
                let green = matches!((a, b), (Passed, Passed | Skipped) | (Skipped, Passed));
                assert_eq!(judge(&both, &[], true) == Verdict::Green, green, "{a:?}, {b:?}");
                assert_ne!(judge(&both, &[], false), Verdict::Green);
                assert_ne!(judge(&both, &["absent".into()], true), Verdict::Green);
            }
        }
    }

    #[test]
    fn no_evidence_is_not_green() {
        assert_eq!(judge(&[], &[], true), Verdict::NoChecks);
        assert_eq!(judge(&checks(&[Skipped]), &["job 0".into()], true), Verdict::NoChecks);
        assert_eq!(judge(&[], &[], false), waiting(&["checks that may still appear"]));
    }

    #[test]
    fn the_first_failure_decides() {
        let all = checks(&[Pending, Failed, Interrupted("cancelled".into())]);
        assert_eq!(judge(&all, &[], false), Verdict::Red(vec![all[1].clone()]));
    }

    #[test]
    fn an_interruption_waits_for_running_checks_but_not_for_missing_ones() {
        let all = checks(&[Unknown("stale".into()), Pending]);
        assert_eq!(judge(&all, &[], true), waiting(&["job 1"]));
        let verdict = judge(&all[..1], &["deploy".into()], false);
        assert_eq!(verdict, Verdict::Interrupted(all[..1].to_vec()));
    }

    #[test]
    fn a_check_that_cannot_start_gives_its_cause() {
        let all = checks(&[Pending, NeverStarted("billing".into())]);
        assert_eq!(judge(&all, &[], false), Verdict::NeverStarted("job 1: billing".into()));
    }

    #[test]
    fn required_checks_are_names_or_patterns() {
        let all = [Check::new("1", "CI / test [linux] (push)", Passed)];
        for required in ["CI / test [linux] (push)", "CI / *", "*", "CI*({push,pull_request})"] {
            assert_eq!(judge(&all, &[required.into()], true), Verdict::Green, "{required}");
        }
        assert_eq!(judge(&all, &["CI".into()], true), waiting(&["CI (not reported yet)"]));
        assert_eq!(judge(&all, &["[".into()], true), waiting(&["[ (not reported yet)"]));
    }
}
