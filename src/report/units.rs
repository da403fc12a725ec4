//! Numbers as people say them.

use jiff::Timestamp;

use crate::usage::Usage;

/// `0.4s`, `42s`, `12m 04s` or `3h 05m`.
pub fn duration(seconds: f64) -> String {
    match (seconds as u64).max(1) {
        _ if seconds < 0.95 => format!("{:.1}s", seconds.max(0.0)),
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}

pub fn seconds_between(start: Timestamp, end: Timestamp) -> f64 {
    end.duration_since(start).as_secs_f64().max(0.0)
}

/// `950`, `184k` or `2.4M`.
pub fn tokens(tokens: u64) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..999_500 => format!("{:.0}k", tokens as f64 / 1e3),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

pub fn dollars(cost: f64) -> String {
    format!("${cost:.2}")
}

/// As much as the agent reported, which may be nothing.
pub fn usage(usage: Usage) -> Option<String> {
    let tokens = (usage.tokens > 0).then(|| format!("{} tokens", tokens(usage.tokens)));
    let parts: Vec<String> = tokens.into_iter().chain(usage.cost_usd.map(dollars)).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// `1 story`, `3 stories`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_change_with_the_size() {
        let shown = [-3.0, 0.42, 59.6, 724.0, 3600.0].map(duration);
        assert_eq!(shown, ["0.0s", "0.4s", "59s", "12m 04s", "1h 00m"]);
        assert_eq!([999, 184_200, 999_600].map(tokens), ["999", "184k", "1.0M"]);
    }

    #[test]
    fn no_dollar_figure_is_invented() {
        assert_eq!(usage(Usage::default()), None);
        assert_eq!(usage(Usage { tokens: 5, cost_usd: None }).unwrap(), "5 tokens");
    }
}
