//! Makes text from users, agents and logs safe to show and small enough to keep.

/// Why bytes could not be read as text.
#[derive(Debug, thiserror::Error)]
#[error("line {line} is not UTF-8 text; save the file as UTF-8")]
pub struct NotText {
    line: usize,
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if !malformed {
        return Ok(text.into_owned());
    }
    let is_sound = |line: &&str| !line.contains(char::REPLACEMENT_CHARACTER);
    Err(NotText { line: text.lines().take_while(is_sound).count() + 1 })
}

/// Drops terminal escapes, direction overrides and control characters other than newline and tab.
pub fn plain(text: &str) -> String {
    // The stripper eats tabs, and all that follows an escape which never ends, so it only sees what
    // lies between tabs and line ends.
    let is_gap = |c| matches!(c, '\t' | '\n');
    let mut plain = String::with_capacity(text.len());
    for piece in text.split_inclusive(is_gap) {
        let (words, gap) = piece.split_at(piece.trim_end_matches(is_gap).len());
        if words.contains('\x1b') {
            plain += &strip_ansi_escapes::strip_str(words);
        } else {
            plain += words;
        }
        plain += gap;
    }
    plain.retain(|c| matches!(c, '\n' | '\t') || !(c.is_control() || overrides_direction(c)));
    plain
}

fn overrides_direction(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One plain line of at most `max_chars` characters, ending in an ellipsis if it was cut.
pub fn line(text: &str, max_chars: usize) -> String {
    clip(&plain(text).split_whitespace().collect::<Vec<_>>().join(" "), max_chars)
}

/// At most `max_chars` characters, ending in an ellipsis if the text was cut.
pub fn clip(text: &str, max_chars: usize) -> String {
    match text.chars().nth(max_chars) {
        None => text.to_owned(),
        Some(_) => text.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// The last `max_bytes` of the text, or a little less so as not to split a character.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_cannot_drive_a_terminal() {
        let hostile = "a\x1b[31m\tb\x1b]0;title\x07\r\n\u{9b}\u{202e}é";
        assert_eq!(plain(hostile), "a\tb\né");
    }

    #[test]
    fn an_unfinished_escape_hides_no_later_line() {
        assert_eq!(plain("a\x1b]0;title\nb\x1bPc\nd"), "a\nb\nd");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(line(" 搜索\n and  more ", 4), "搜索 …");
        assert_eq!(line("fits", 4), "fits");
        assert_eq!(tail("搜索", 4), "索");
    }

    #[test]
    fn decoding_follows_the_byte_order_mark() {
        assert_eq!(decode(b"\xef\xbb\xbfa").unwrap(), "a");
        assert_eq!(decode(b"\xff\xfea\0").unwrap(), "a");
        assert_eq!(decode(b"a\ncaf\xe9").unwrap_err().line, 2);
    }
}
