//! Reads when a usage limit ends from the sentences in which CLIs say so.

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ToSpan, ZonedDateTime};

/// The longest wait that retrying with back-off is good for.
const SHORT_WAIT: SignedDuration = SignedDuration::from_mins(2);

pub fn is_far_off(time: Timestamp) -> bool {
    time.duration_since(Timestamp::now()) > SHORT_WAIT
}

pub fn from_epoch(seconds: &serde_json::Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_i64()?).ok()
}

/// From "reset after 2h0m0s" or "try again in 51 hours".
pub fn after_delay(message: &str, now: Timestamp) -> Option<Timestamp> {
    let message = message.to_lowercase();
    let leads =
        ["reset after ", "reset in ", "resets in ", "try again in ", "retry after ", "retry in "];
    let (_, rest) = leads.iter().find_map(|lead| message.split_once(lead))?;
    let words: Vec<&str> = rest.split_whitespace().take(6).collect();
    let delay: Span = (1..=words.len()).rev().find_map(|count| {
        words[..count].join(" ").trim_end_matches(|c: char| !c.is_alphabetic()).parse().ok()
    })?;
    now.checked_add(delay.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
}

/// From "try again at 6:48 PM." (today) or "try again at Jan 6th, 2027 1:06 PM.", in `now`'s zone.
pub fn at_local_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let (_, when) = message.rsplit_once("again at ")?;
    let when = when.trim_end_matches(['.', ' ']);
    let local = match when.split_once(", ") {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {rest}")).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    // The seconds were cut off, so the limit lasts into the minute named.
    local.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().checked_add(1.minute()).ok()
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    fn time(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn delays_count_from_now() {
        let read = |message| after_delay(message, time("2027-01-02T10:00Z"));
        assert_eq!(
            read("will reset after 2h0m5s.]\nPlease wait"),
            Some(time("2027-01-02T12:00:05Z"))
        );
        assert_eq!(read("Try again in 51 hours or upgrade"), Some(time("2027-01-04T13:00Z")));
        assert_eq!(read("resets in 2 days 1 hour."), Some(time("2027-01-04T11:00Z")));
        assert_eq!(read("try again in a moment"), None);
    }

    #[test]
    fn clock_times_are_local() {
        let now = time("2027-01-02T10:00Z").to_zoned_datetime(TimeZone::fixed(offset(2)));
        let read = |message| at_local_time(message, &now);
        assert_eq!(read("or try again at 6:48 PM."), Some(time("2027-01-02T16:49Z")));
        assert_eq!(read("Try again at Jan 6th, 2027 1:06 PM."), Some(time("2027-01-06T11:07Z")));
        assert_eq!(read("try again later."), None);
    }
}
