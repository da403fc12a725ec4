//! Rate limits: obeying one that was reached, and staying well clear of them.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use tokio::time::Instant;

use super::Reply;

const HOUR: Duration = Duration::from_secs(3600);
const WRITE_GAP: Duration = Duration::from_secs(1);
/// What GitHub asks for when it names no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);

/// Our own use of the forge's quota.
///
/// An eighth of the hourly quota may be spent at any speed. Beyond that, requests are spaced so as
/// to spend at most another eighth an hour, which makes a quarter.
pub struct Limits {
    pace_writes: bool,
    next_write: Instant,
    /// When each of the last hour's charged requests was made, up to the eighth.
    charged: VecDeque<Instant>,
    /// When the requests made beyond the eighth will have been waited for.
    paid_until: Instant,
}

impl Limits {
    pub fn new(pace_writes: bool) -> Self {
        let now = Instant::now();
        Self { pace_writes, next_write: now, charged: VecDeque::new(), paid_until: now }
    }

    pub fn slow_down(&mut self) {
        self.pace_writes = true;
    }

    /// Books the next moment at which a write may be sent, if writes are being paced.
    pub fn turn_to_write(&mut self) -> Option<Instant> {
        let turn = if self.pace_writes { self.next_write } else { Instant::now() };
        self.next_write = turn.max(Instant::now()) + WRITE_GAP;
        self.pace_writes.then_some(turn)
    }

    /// Counts a request, unless it was free or the forge has no quota.
    pub fn count(&mut self, status: StatusCode, headers: &HeaderMap) {
        let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u32>().ok();
        let Some(quota) = number("x-ratelimit-limit") else { return };
        if status == StatusCode::NOT_MODIFIED {
            return;
        }
        let (now, eighth) = (Instant::now(), (quota / 8).max(1));
        while self.charged.front().is_some_and(|at| now - *at >= HOUR) {
            self.charged.pop_front();
        }
        // Other tools draw on the same quota.
        let nearly_spent = number("x-ratelimit-remaining").is_some_and(|left| left < quota / 20);
        if self.charged.len() < eighth as usize && !nearly_spent {
            self.charged.push_back(now);
        } else {
            self.paid_until = self.paid_until.max(now) + HOUR / eighth;
        }
    }

    /// How long the next poll has to wait.
    pub fn owed(&self) -> Duration {
        self.paid_until.saturating_duration_since(Instant::now())
    }
}

/// How long to wait, if this answer says that a limit was reached.
pub fn wait_demanded(reply: &Reply) -> Option<Duration> {
    let spent = reply.header("x-ratelimit-remaining") == Some("0");
    let limited = match reply.status {
        429 => true,
        403 => spent || retry_after(reply).is_some() || reply.message().contains("rate limit"),
        // GraphQL reports its limit in a 200.
        200 => spent && reply.body.contains("\"RATE_LIMIT"),
        422 => reply.message().contains("submitted too quickly"),
        _ => false,
    };
    let reset = || {
        let second = reply.header("x-ratelimit-reset").filter(|_| spent)?.parse().ok()?;
        Some(until(Timestamp::from_second(second).ok()?, reply))
    };
    limited.then(|| retry_after(reply).or_else(reset).unwrap_or(DEFAULT_WAIT))
}

/// The `Retry-After` header, which holds seconds or a date.
pub fn retry_after(reply: &Reply) -> Option<Duration> {
    match reply.header("retry-after")?.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds).min(HOUR)),
        Err(_) => Some(until(date(reply, "retry-after")?, reply)),
    }
}

/// Measures by the forge's clock, as ours may be wrong. The extra second covers rounding.
fn until(then: Timestamp, reply: &Reply) -> Duration {
    let now = date(reply, "date").unwrap_or_else(Timestamp::now);
    let wait = Duration::try_from(then.duration_since(now)).unwrap_or_default();
    wait.min(HOUR) + Duration::from_secs(1)
}

fn date(reply: &Reply, header: &str) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(reply.header(header)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_signalling_a_limit_gives_its_wait() {
        let date = ("date", "Thu, 01 Jan 1970 00:01:40 GMT");
        let spent = [date, ("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "130")];
        let wait = |status, headers: &[_], body| {
            wait_demanded(&Reply::sample(status, headers, body)).map(|wait| wait.as_secs())
        };
        assert_eq!(wait(403, &[("retry-after", "7")], ""), Some(7));
        assert_eq!(
            wait(429, &[date, ("retry-after", "Thu, 01 Jan 1970 00:01:50 GMT")], ""),
            Some(11)
        );
        assert_eq!(wait(429, &[("retry-after", "18446744073709551615")], ""), Some(3600));
        assert_eq!(wait(403, &spent, ""), Some(31));
        assert_eq!(wait(200, &spent, r#"{"errors": [{"type": "RATE_LIMITED"}]}"#), Some(31));
        assert_eq!(wait(403, &[], r#"{"message": "a secondary rate limit"}"#), Some(60));
        assert_eq!(wait(200, &spent, "{}"), None);
        assert_eq!(wait(403, &[], r#"{"message": "Resource not accessible"}"#), None);
    }

    /// The most requests charged in any hour of three, with four requests to a poll.
    async fn busiest_hour(status: StatusCode, quota: &str) -> (usize, Duration) {
        let headers = Reply::sample(200, &[("x-ratelimit-limit", quota)], "").headers;
        let (mut limits, start) = (Limits::new(false), Instant::now());
        let (mut polls, mut longest_gap) = (Vec::new(), Duration::ZERO);
        while start.elapsed() < 3 * HOUR {
            (0..4).for_each(|_| limits.count(status, &headers));
            polls.push(Instant::now());
            let gap = limits.owed().max(Duration::from_secs(5));
            longest_gap = longest_gap.max(gap);
            tokio::time::advance(gap).await;
        }
        let in_hour =
            |(n, from): (usize, &Instant)| polls.partition_point(|at| *at < *from + HOUR) - n;
        (4 * polls.iter().enumerate().map(in_hour).max().unwrap(), longest_gap)
    }

    #[tokio::test(start_paused = true)]
    async fn polling_stays_within_a_quarter_of_the_quota_and_unchanged_answers_are_free() {
        assert!(busiest_hour(StatusCode::OK, "5000").await.0 <= 1250);
        assert!(busiest_hour(StatusCode::OK, "1000").await.0 <= 250);
        assert_eq!(busiest_hour(StatusCode::NOT_MODIFIED, "1000").await.1.as_secs(), 5);
    }

    #[tokio::test(start_paused = true)]
    async fn writes_are_spaced_once_a_limit_was_signalled() {
        let mut limits = Limits::new(false);
        assert_eq!([limits.turn_to_write(), limits.turn_to_write()], [None, None]);
        limits.slow_down();
        assert_eq!(limits.turn_to_write(), Some(Instant::now() + WRITE_GAP));
        assert_eq!(limits.turn_to_write(), Some(Instant::now() + 2 * WRITE_GAP));
    }
}
