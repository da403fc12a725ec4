//! Reads what it can of a board that is not valid YAML, by handing the library smaller pieces.

use super::Status;
use super::read::{FLAT, Reader, is_nested};
use crate::project::edit::{self, Splice};
use crate::project::yaml::{self, Section, Value, YamlError};

/// Reads each section that holds rows by itself.
pub fn sections(reader: &mut Reader<'_>) -> Result<(), YamlError> {
    let mut first_fault = None;
    let mut follows_flat = false;
    for section in yaml::sections(reader.source) {
        if yaml::is_key(section.key, FLAT) {
            flat(reader, &section)?;
            follows_flat = true;
        } else if is_nested(section.key) {
            // Under a key such as `sprint_goal`, a fault can hide no story.
            let fault = nested(reader, &section).err().filter(|_| section.text.contains("status:"));
            first_fault = first_fault.or(fault);
            follows_flat = false;
        } else {
            follows_flat = follows_flat && rest_of_flat(reader, &section);
        }
    }
    // Beside a flat map, the other sections are only commentary.
    let has_flat_rows = reader.rows.iter().any(|row| row.primary);
    first_fault.filter(|_| !has_flat_rows).map_or(Ok(()), Err)
}

fn whole(reader: &mut Reader<'_>, text: &str, offset: usize) -> Result<(), YamlError> {
    yaml::parse(text, offset)?.iter().for_each(|document| reader.document(document));
    Ok(())
}

/// Failing all else, blanks the values that are no YAML. Every other byte keeps its offset.
fn nested(reader: &mut Reader<'_>, section: &Section<'_>) -> Result<(), YamlError> {
    whole(reader, section.text, section.offset).or_else(|error| {
        let blanks = edit::lines(section.text).filter_map(blank_if_faulty).collect();
        whole(reader, &edit::splice(section.text, blanks), section.offset).map_err(|_| error)
    })
}

fn blank_if_faulty((offset, line): (usize, &str)) -> Option<Splice> {
    let (key, value) = line.split_once(": ")?;
    let start = offset + key.len() + 2;
    let faulty = yaml::parse(line.trim_start(), 0).is_err();
    faulty.then(|| (start..start + value.len(), " ".repeat(value.len())))
}

/// Failing all else, takes each line as a row, whatever its indentation.
fn flat(reader: &mut Reader<'_>, section: &Section<'_>) -> Result<(), YamlError> {
    let has_nested_rows =
        edit::bare_lines(section.text).any(|line| line.trim_start().starts_with("status:"));
    let outcome = if has_nested_rows {
        nested(reader, section)
    } else {
        whole(reader, section.text, section.offset)
    };
    if let Err(YamlError::Syntax { .. }) = outcome {
        line_by_line(reader, section);
        return Ok(());
    }
    outcome
}

/// Takes the rows below a stray `word: text` that cut the flat map short, or below the list that
/// BMAD ends the file with. False if the section is neither.
fn rest_of_flat(reader: &mut Reader<'_>, section: &Section<'_>) -> bool {
    let first_line = edit::bare_lines(section.text).next().unwrap_or_default();
    let is_last_list = yaml::is_key(section.key, "action_items");
    let is_stray = (is_last_list || yaml::text_field(first_line, section.key).is_some())
        && yaml::parse(section.text, section.offset).is_err();
    if is_stray {
        let known = reader.rows.len();
        line_by_line(reader, section);
        let mut found = reader.rows.split_off(known);
        found.retain(|row| {
            let mut statuses = row.cells.iter().filter_map(|cell| cell.status.as_ref());
            row.written != "status" && statuses.any(Status::is_known)
        });
        reader.rows.append(&mut found);
    }
    is_stray
}

fn line_by_line(reader: &mut Reader<'_>, section: &Section<'_>) {
    reader.primary = true;
    for (offset, line) in edit::lines(section.text).skip(1) {
        let row = line.trim_start();
        row_on_line(reader, row, section.offset + offset + line.len() - row.len());
    }
}

fn row_on_line(reader: &mut Reader<'_>, line: &str, offset: usize) {
    if line.is_empty() || line.starts_with('#') {
        return;
    }
    if let Ok([map]) = yaml::parse(line, offset).as_deref()
        && matches!(map.value, Value::Map(_))
    {
        return reader.flat(map);
    }
    let is_part_of_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let name = line.trim_start_matches(|c: char| !c.is_alphanumeric());
    if let Some(name) = name.split(|c| !is_part_of_name(c)).next().filter(|name| name.contains('-'))
    {
        reader.unreadable(name, offset);
    }
}
