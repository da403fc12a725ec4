//! The run's caps on money and tokens. What earlier sittings of the run spent counts too.

use super::halt::{Condition, Halt};
use crate::settings::Workflow;
use crate::usage::Usage;

pub fn check(caps: &Workflow, used: Usage) -> Result<(), Halt> {
    let out_of_money = dollars_left(caps, used).is_some_and(|left| left <= 0.0);
    if out_of_money || out_of_tokens(caps, used) { Err(reached(caps, used)) } else { Ok(()) }
}

pub fn dollars_left(caps: &Workflow, used: Usage) -> Option<f64> {
    caps.max_cost_usd.map(|cap| cap - used.cost_usd.unwrap_or(0.0))
}

pub fn reached(caps: &Workflow, used: Usage) -> Halt {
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

fn out_of_tokens(caps: &Workflow, used: Usage) -> bool {
    caps.max_tokens.is_some_and(|cap| used.tokens >= cap)
}

#[cfg(test)]
mod tests {
    use super::*;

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
