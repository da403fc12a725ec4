//! What agents spend, and the conversations that they spend it in.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::settings::AgentKind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Input, cached or not, plus output.
    pub tokens: u64,
    /// Only ever a figure that the agent itself reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(tokens: u64) -> Self {
        Self { tokens, cost_usd: None }
    }

    /// What this running total has grown by since an earlier reading of it.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(earlier.tokens),
            cost_usd: self.cost_usd.map(|now| (now - earlier.cost_usd.unwrap_or(0.0)).max(0.0)),
        }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            cost_usd: self.cost_usd.into_iter().chain(other.cost_usd).reduce(f64::add),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::add)
    }
}

/// A conversation that an agent can be asked to continue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    /// Whose it is. The settings may name another agent by the time that a run resumes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentKind>,
    /// The CLI's running total at its last report. Some CLIs carry it over when they continue, and
    /// it must then be subtracted.
    #[serde(default)]
    pub counted: Usage,
}

impl Conversation {
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), agent: None, counted: Usage::default() }
    }

    pub fn is_with(&self, agent: AgentKind) -> bool {
        self.agent.is_none_or(|own| own == agent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_appears_only_if_one_was_reported() {
        let priced = Usage { tokens: 1, cost_usd: Some(0.5) };
        assert_eq!(Usage::tokens(1) + Usage::tokens(2), Usage::tokens(3));
        assert_eq!(
            [priced, Usage::tokens(2), priced].into_iter().sum::<Usage>().cost_usd,
            Some(1.0)
        );
        assert_eq!(Usage::tokens(3).since(priced), Usage::tokens(2));
    }
}
