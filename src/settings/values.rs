//! Reads single values, refusing those that could only fail later.

use std::path::PathBuf;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

/// Long enough for any wait, and short enough to add to a clock.
const LONGEST_WAIT: Duration = Duration::from_hours(365 * 24);

/// A serde `with` module for a duration that is written as a number of some unit.
macro_rules! duration {
    ($name:ident, unit: $unit:literal, shortest: $shortest:expr) => {
        pub mod $name {
            use super::*;

            pub fn serialize<S: Serializer>(time: &Duration, to: S) -> Result<S::Ok, S::Error> {
                plain_number(time.as_secs_f64() / $unit, to)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
                duration(f64::deserialize(from)? * $unit, $shortest).map_err(Error::custom)
            }
        }
    };
}

duration!(seconds, unit: 1.0, shortest: Duration::from_nanos(1));
duration!(minutes, unit: 60.0, shortest: Duration::from_nanos(1));
duration!(seconds_or_zero, unit: 1.0, shortest: Duration::ZERO);
duration!(minutes_or_zero, unit: 60.0, shortest: Duration::ZERO);

pub mod optional_minutes {
    use super::*;

    pub fn serialize<S: Serializer>(time: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        match time {
            Some(time) => minutes::serialize(time, to),
            None => to.serialize_none(),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        minutes::deserialize(from).map(Some)
    }
}

fn plain_number<S: Serializer>(number: f64, to: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 { to.serialize_u64(number as u64) } else { to.serialize_f64(number) }
}

fn duration(seconds: f64, shortest: Duration) -> Result<Duration, &'static str> {
    match Duration::try_from_secs_f64(seconds) {
        _ if seconds > LONGEST_WAIT.as_secs_f64() => Err("it must be at most a year"),
        Ok(time) if time >= shortest => Ok(time),
        _ if shortest.is_zero() => Err("it must be zero or more"),
        _ => Err("it must be more than zero"),
    }
}

pub fn count<'de, D, T, const LEAST: i64, const MOST: i64>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<i64>,
{
    Some(i64::deserialize(from)?)
        .filter(|count| (LEAST..=MOST).contains(count))
        .and_then(|count| T::try_from(count).ok())
        .ok_or_else(|| Error::custom(format!("it must be from {LEAST} to {MOST}")))
}

const NO_CAP: &str = "it must be more than zero; leave it out for no cap";

pub fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    checked(from, |cap: &f64| cap.is_finite() && *cap > 0.0, NO_CAP).map(Some)
}

pub fn tokens<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    checked(from, |cap: &i64| *cap > 0, NO_CAP).map(|cap| Some(cap.unsigned_abs()))
}

pub fn unset_if_empty<'de, D: Deserializer<'de>>(from: D) -> Result<Option<PathBuf>, D::Error> {
    Ok(non_empty(String::deserialize(from)?).map(PathBuf::from))
}

pub fn branch_prefix<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let valid = |prefix: &String| is_ref_name(&format!("{prefix}key"));
    checked(from, valid, "git allows no branch name that starts so; try one like \"story/\"")
}

pub fn remote<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let valid = |name: &String| is_ref_name(name);
    checked(from, valid, "it must be the name of a git remote, such as \"origin\"")
}

pub fn api_url<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let valid = |url: &String| {
        let has_scheme = url.starts_with("https://") || url.starts_with("http://");
        url.is_empty() || (has_scheme && !url.contains('@'))
    };
    checked(from, valid, "it must start with https:// or http:// and hold no login").map(non_empty)
}

pub fn repository<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let valid =
        |name: &String| name.is_empty() || (name.matches('/').count() == 1 && is_slug_path(name));
    checked(from, valid, "it must have the form \"owner/name\"").map(non_empty)
}

pub fn globs<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let globs = Vec::<String>::deserialize(from)?;
    globs.iter().try_for_each(|glob| globset::Glob::new(glob).map(drop)).map_err(Error::custom)?;
    Ok(globs)
}

fn checked<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
    valid: impl Fn(&T) -> bool,
    rule: &str,
) -> Result<T, D::Error> {
    Some(T::deserialize(from)?).filter(valid).ok_or_else(|| Error::custom(rule))
}

fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn is_slug_path(path: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    path.split('/').all(|part| !matches!(part, "" | "." | "..") && part.chars().all(allowed))
}

/// The rules of `git check-ref-format --branch`, and no leading `+`, which forces a refspec.
fn is_ref_name(name: &str) -> bool {
    let good_part =
        |part: &str| !(part.is_empty() || part.starts_with('.') || part.ends_with(".lock"));
    !name.starts_with(['-', '+'])
        && !name.ends_with('.')
        && !name.contains("..")
        && !name.contains("@{")
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && name.split('/').all(good_part)
}
