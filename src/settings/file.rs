//! Reads one settings file into checked values, naming the line of the first fault.

use std::path::Path;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::Settings;
use super::keys::Vocabulary;
use crate::input::{self, FileError};

const DEPENDENCIES: &str = "dependencies.";

/// The file's values under their dotted names.
pub(super) fn parse(
    path: &Path,
    text: &str,
    vocabulary: &Vocabulary,
) -> Result<Vec<(String, Value)>, FileError> {
    let table = DeTable::parse(text).map_err(|error| input::toml_fault(path, text, &error))?;
    let mut values = Vec::new();
    collect("", table.into_inner(), vocabulary, &mut values)
        .map_err(|(at, cause)| FileError::new(path, Some(input::line_of(text, at)), cause))?;
    Ok(values)
}

fn collect(
    prefix: &str,
    table: DeTable<'_>,
    vocabulary: &Vocabulary,
    values: &mut Vec<(String, Value)>,
) -> Result<(), (usize, String)> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    for (key, value) in entries {
        let name = format!("{prefix}{}", key.get_ref());
        let fault = |cause| (key.span().start, cause);
        let is_table = value.get_ref().is_table();
        // An unquoted story number such as `4.3` is a dotted key to TOML.
        let is_story = name.starts_with(DEPENDENCIES);
        if vocabulary.is_setting(&name) || (is_story && !is_table) {
            let value = Value::deserialize(value.into_deserializer())
                .and_then(|value| assemble([(name.as_str(), &value)]).map(|_| value))
                .map_err(|error| fault(format!("`{name}`: {}", reword(error.message()))))?;
            values.push((name, value));
        } else if !(is_story || vocabulary.is_table(&name)) {
            let advice = vocabulary.advice(&name, is_table);
            return Err(fault(format!("unknown key `{name}`; {advice}")));
        } else if let DeValue::Table(inner) = value.into_inner() {
            collect(&format!("{name}."), inner, vocabulary, values)?;
        } else {
            return Err(fault(format!("`{name}` is a table: write [{name}] above its keys")));
        }
    }
    Ok(())
}

/// The settings that these values give, with defaults for the rest.
pub(super) fn assemble<'a>(
    values: impl IntoIterator<Item = (&'a str, &'a Value)>,
) -> Result<Settings, toml::de::Error> {
    let mut root = Table::new();
    for (name, value) in values {
        insert(&mut root, name, value.clone());
    }
    root.try_into()
}

fn insert(table: &mut Table, name: &str, value: Value) {
    let Some((head, rest)) = name.split_once('.') else {
        table.insert(name.into(), value);
        return;
    };
    if let Value::Table(inner) = table.entry(head).or_insert_with(|| Table::new().into()) {
        if name.starts_with(DEPENDENCIES) {
            inner.insert(rest.into(), value);
        } else {
            insert(inner, rest, value);
        }
    }
}

/// Puts serde's names for types in the words of a settings file.
fn reword(message: &str) -> String {
    [
        ("invalid type:", "found"),
        ("expected f64", "expected a number"),
        ("expected i64", "expected a whole number"),
        ("expected a boolean", "expected true or false, without quotes"),
        ("expected a string", "expected text in quotes"),
        ("expected a sequence", "expected a list such as [\"a\", \"b\"]"),
    ]
    .iter()
    .fold(message.into(), |message: String, (theirs, ours)| message.replace(theirs, ours))
}
