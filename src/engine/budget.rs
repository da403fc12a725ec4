//! The run's caps on money and tokens. What earlier sittings of the run spent counts too.

use std::cell::Cell;

use super::halt::{Condition, Halt};
use crate::settings::Workflow;
use crate::usage::Usage;

pub fn check(caps: &Workflow, used: Usage) -> Result<(), Halt> {
    let out_of_money = dollars_left(caps, used).is_some_and(|left| left <= 0.0);
    if out_of_money || out_of_tokens(caps, used) { Err(reached(caps, used)) } else { Ok(()) }
}

fn dollars_left(caps: &Workflow, used: Usage) -> Option<f64> {
    caps.max_cost_usd.map(|cap| cap - used.cost_usd.unwrap_or(0.0))
}

fn reached(caps: &Workflow, used: Usage) -> Halt {
    let (setting, spent) = match caps.max_cost_usd {
        Some(cap) if !out_of_tokens(caps, used) => {
            (format!("max_cost_usd = {cap}"), format!("${:.2}", used.cost_usd.unwrap_or(0.0)))
        }
        _ => {
            let cap = caps.max_tokens.unwrap_or_default();
            (format!("max_tokens = {cap}"), format!("{} tokens", used.tokens))
        }
    };
    Condition::BudgetReached(format!("{spent} used, and {setting}")).remedy("raise the cap")
}

/// Some agents know the price of only some models, which shows no sooner than their first step.
pub fn check_metered(caps: &Workflow, agent: &str, spent: Usage) -> Result<(), Halt> {
    if caps.max_cost_usd.is_none() || spent.tokens == 0 || spent.cost_usd.is_some() {
        return Ok(());
    }
    let cause = format!("`max_cost_usd` is set, but {agent} reported no cost for its tokens");
    Err(Condition::BudgetReached(cause).remedy("set `max_tokens` instead of `max_cost_usd`"))
}

/// The dollars that running agents may spend. One that reports its cost only when it ends has to
/// stop itself, so each gets a share that no other has been given.
#[derive(Default)]
pub struct Purse {
    promised: Cell<f64>,
}

pub struct Share<'a> {
    pub dollars: f64,
    purse: &'a Purse,
}

impl Purse {
    /// `None` without a cap.
    pub fn share(&self, caps: &Workflow, used: Usage) -> Option<Share<'_>> {
        let free = dollars_left(caps, used)? - self.promised.get();
        let dollars = free.max(0.0) / caps.jobs as f64;
        self.promised.update(|promised| promised + dollars);
        Some(Share { dollars, purse: self })
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.purse.promised.update(|promised| promised - self.dollars);
    }
}

fn out_of_tokens(caps: &Workflow, used: Usage) -> bool {
    caps.max_tokens.is_some_and(|cap| used.tokens >= cap)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_never_add_up_to_more_than_is_left() {
        let caps = Workflow { max_cost_usd: Some(10.0), jobs: 2, ..Workflow::default() };
        let purse = Purse::default();
        let share = || purse.share(&caps, Usage { tokens: 1, cost_usd: Some(2.0) }).unwrap();
        let (first, second) = (share(), share());
        assert_eq!([first.dollars, second.dollars], [4.0, 2.0]);
        drop(first);
        assert_eq!(share().dollars, 3.0);
    }

    #[test]
    fn the_cap_that_was_hit_is_the_one_named() {
        let caps =
            Workflow { max_cost_usd: Some(2.0), max_tokens: Some(100), ..Workflow::default() };
        let verdict = |tokens, dollars| {
            let halt = check(&caps, Usage { tokens, cost_usd: Some(dollars) }).err();
            halt.map(|halt| halt.condition.to_string())
        };
        assert_eq!(verdict(99, 1.99), None);
        assert_eq!(
            verdict(100, 1.0).unwrap(),
            "budget reached — 100 tokens used, and max_tokens = 100"
        );
        assert_eq!(verdict(5, 2.5).unwrap(), "budget reached — $2.50 used, and max_cost_usd = 2");
    }
}
