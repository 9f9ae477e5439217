//! Makes users' text safe for a terminal, where a control character would be a command.

use std::borrow::Cow;

/// Replaces each control character but newline and tab with one visible character.
pub fn visible(text: &str) -> Cow<'_, str> {
    if text.chars().all(|c| stand_in(c).is_none()) {
        return text.into();
    }
    text.replace("\r\n", "\n").chars().map(|c| stand_in(c).unwrap_or(c)).collect()
}

/// As [`visible`], for text that must stay on one line.
pub fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\u{240a}")
}

fn stand_in(c: char) -> Option<char> {
    const CONTROL_PICTURES: u32 = 0x2400;
    match c {
        '\n' | '\t' => None,
        '\0'..='\x1f' => char::from_u32(CONTROL_PICTURES + u32::from(c)),
        '\x7f' => Some('\u{2421}'),
        // The second set of controls, and those that break a line or reorder what is shown.
        '\u{80}'..='\u{9f}'
        | '\u{61c}'
        | '\u{200e}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}' => Some(char::REPLACEMENT_CHARACTER),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_shown_and_layout_is_kept() {
        assert_eq!(visible("\x1b[2J\u{9b}é\ta\r\nb\r"), "␛[2J\u{fffd}é\ta\nb␍");
        assert_eq!(one_line("a\nb"), "a␊b");
    }
}
