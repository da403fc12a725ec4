//! Field readers for state files that a person or the prompt version wrote.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

/// A timestamp, or a bare date or time taken as UTC.
pub fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Timestamp>, D::Error> {
    let Some(text) = filled(input)? else { return Ok(None) };
    let as_utc =
        |_| TimeZone::UTC.to_timestamp(text.trim_end_matches(" UTC").parse::<civil::DateTime>()?);
    let unreadable = |_| Error::custom(format!("`{text}` is not a time like 2026-07-18T19:18:24Z"));
    text.parse().or_else(as_utc).map(Some).map_err(unreadable)
}

/// `12`, `"12"` or `"#12"`.
pub fn pull_number<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    let Some(text) = filled(input)? else { return Ok(None) };
    let unreadable = |_| Error::custom(format!("`{text}` is not a pull request's number"));
    text.trim_start_matches('#').parse().map(Some).map_err(unreadable)
}

/// A value that may be left blank.
pub fn or_default<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

fn filled<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(input)?.filter(|text| !text.is_empty()))
}
