//! Growing pauses between tries.

use std::time::Duration;

/// Yields a limited number of pauses, each twice the last up to a ceiling.
#[derive(Clone, Debug)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
    tries_left: u32,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration, tries: u32) -> Self {
        Self { next: first, longest, tries_left: tries }
    }

    /// For a forge or a remote. With the default poll interval: from a second up to a minute.
    pub fn for_forge(poll_interval: Duration, tries: u32) -> Self {
        Self::new(poll_interval / 30, poll_interval * 2, tries)
    }

    /// For a model provider. With the default poll interval: from 30 seconds up to 15 minutes.
    pub fn for_agent(poll_interval: Duration, tries: u32) -> Self {
        Self::new(poll_interval, poll_interval * 30, tries)
    }
}

impl Iterator for Backoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.tries_left = self.tries_left.checked_sub(1)?;
        let pause = self.next;
        self.next = (pause * 2).min(self.longest);
        Some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_ceiling_and_then_end() {
        let pauses = Backoff::for_forge(Duration::from_secs(30), 8).map(|pause| pause.as_secs());
        assert_eq!(pauses.collect::<Vec<_>>(), [1, 2, 4, 8, 16, 32, 60, 60]);
    }
}
