//! Undoes what web pages, word processors and wrong encodings do to code. Lines stay where they are.

use encoding_rs::{Encoding, WINDOWS_1252};
use indexmap::IndexMap;

use crate::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Damage {
    Encoding,
    Entities,
    Markup,
    Quotes,
    Spaces,
    Signs,
}

pub struct Repaired {
    pub text: String,
    /// The lines that had each kind.
    pub damage: IndexMap<Damage, Vec<usize>>,
}

#[rustfmt::skip]
const LOOKALIKES: [(&str, &str, Damage); 9] = [
    ("“”„″", "\"", Damage::Quotes),
    ("‘’′´", "'", Damage::Quotes),
    ("\u{a0}\u{2002}\u{2003}\u{2007}\u{2009}\u{202f}\u{3000}", " ", Damage::Spaces),
    ("\u{ad}\u{200b}\u{200c}\u{200d}\u{2060}\u{feff}", "", Damage::Spaces),
    ("–—−‐‑", "-", Damage::Signs),
    ("×", "*", Damage::Signs),
    ("≤", "<=", Damage::Signs),
    ("≥", ">=", Damage::Signs),
    ("…", "...", Damage::Signs),
];

#[rustfmt::skip]
const ENTITIES: [(&str, &str); 6] = [
    ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&nbsp;", " "),
];
const FORUM_TAGS: [&str; 4] = ["[code]", "[/code]", "[codebox]", "[/codebox]"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Code,
    Comment,
    /// `is_typographic` where its closing quote may be so too.
    Literal {
        quote: char,
        is_typographic: bool,
    },
}

impl Damage {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Encoding => "decoded garbled characters",
            Self::Entities => "decoded HTML entities",
            Self::Markup => "removed forum markup",
            Self::Quotes => "straightened typographic quotes",
            Self::Spaces => "replaced non-breaking or invisible spaces",
            Self::Signs => "replaced typographic dashes and signs",
        }
    }
}

pub fn repair(bytes: &[u8]) -> Repaired {
    let mut repaired = Repaired { text: String::new(), damage: IndexMap::new() };
    let (garblings, mut context) = (garblings(), Context::Code);
    let bytes = decode_unicode(bytes);
    for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
        let mut found = |damage| {
            let lines = repaired.damage.entry(damage).or_default();
            if lines.last() != Some(&(index + 1)) {
                lines.push(index + 1);
            }
        };
        let line = strip_markup(decode(line, &garblings, &mut found), &mut found);
        repaired.text += &straighten(&line, &mut context, &mut found);
    }
    repaired
}

/// Bytes that are not Unicode stay, since they may be a lookalike in Windows-1252.
fn decode_unicode(bytes: &[u8]) -> Vec<u8> {
    let is_unicode = Encoding::for_bom(bytes).is_some() || str::from_utf8(bytes).is_ok();
    if is_unicode { files::decode(bytes).into_owned().into_bytes() } else { bytes.to_vec() }
}

/// Each lookalike as it appears once its UTF-8 has been read as Windows-1252, twice or once.
fn garblings() -> Vec<(String, char)> {
    let garble = |text: &str| WINDOWS_1252.decode_without_bom_handling(text.as_bytes()).0.into();
    let letters = LOOKALIKES.iter().flat_map(|(letters, ..)| letters.chars());
    let once: Vec<(String, char)> = letters.map(|c| (garble(&c.to_string()), c)).collect();
    let twice: Vec<_> = once.iter().map(|(text, letter)| (garble(text), *letter)).collect();
    // The last byte of `”` has no character and is often lost; a non-breaking space often turns plain.
    [twice, once, vec![("â€".into(), '”'), ("Â ".into(), '\u{a0}')]].concat()
}

fn decode(line: &[u8], garblings: &[(String, char)], found: &mut dyn FnMut(Damage)) -> String {
    let mut text = String::new();
    for chunk in line.utf8_chunks() {
        text += chunk.valid();
        text += &WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0;
    }
    if !text.is_ascii() {
        for (garbled, letter) in garblings {
            text = text.replace(garbled, &letter.to_string());
        }
    }
    if text.as_bytes() != line {
        found(Damage::Encoding);
    }
    text
}

fn strip_markup(mut line: String, found: &mut dyn FnMut(Damage)) -> String {
    if line.trim_start().starts_with("```") {
        found(Damage::Markup);
        return "\n".to_owned();
    }
    let tags = FORUM_TAGS.map(|tag| (tag, "", Damage::Markup));
    let entities = ENTITIES.map(|(entity, plain)| (entity, plain, Damage::Entities));
    for (markup, plain, damage) in tags.into_iter().chain(entities) {
        // `table[code]` is an index.
        let is_index = markup == "[code]" && !line.trim_start().starts_with(markup);
        if line.contains(markup) && !is_index {
            found(damage);
            line = line.replace(markup, plain);
        }
    }
    line
}

/// Leaves comments and the insides of literals alone.
fn straighten(line: &str, context: &mut Context, found: &mut dyn FnMut(Damage)) -> String {
    let (mut out, mut letters) = (String::new(), line.char_indices());
    while let Some((at, letter)) = letters.next() {
        let (here, after) = (&line[at..], &line[at + letter.len_utf8()..]);
        let lookalike = LOOKALIKES.iter().find(|(letters, ..)| letters.contains(letter));
        let plain = lookalike.and_then(|(_, plain, _)| plain.chars().next()).unwrap_or(letter);
        let (mut is_code, mut is_pair) = (false, false);
        match *context {
            Context::Code if here.starts_with("//") => return out + here,
            Context::Code if here.starts_with("/*") => {
                (*context, is_pair) = (Context::Comment, true)
            }
            Context::Code if matches!(plain, '"' | '\'') => {
                let is_typographic = plain != letter || !after.contains(letter);
                (*context, is_code) = (Context::Literal { quote: plain, is_typographic }, true);
            }
            Context::Code => is_code = true,
            Context::Comment if here.starts_with("*/") => {
                (*context, is_pair) = (Context::Code, true)
            }
            Context::Literal { .. } if letter == '\\' => is_pair = true,
            Context::Literal { quote, is_typographic }
                if letter == quote || letter == '\n' || is_typographic && plain == quote =>
            {
                (*context, is_code) = (Context::Code, true);
            }
            _ => {}
        }
        match lookalike.filter(|_| is_code) {
            Some(&(_, plain, damage)) => {
                found(damage);
                out += if plain == "-" && is_decrement(&out, after) { "--" } else { plain };
            }
            None => out.push(letter),
        }
        if is_pair {
            out.extend(letters.next().map(|(_, second)| second));
        }
    }
    out
}

/// Forums turn `--` into one dash, which then stands where a minus makes no sense.
fn is_decrement(before: &str, after: &str) -> bool {
    after.trim_start().starts_with([')', ';', ']', ','])
        || before.trim_end().ends_with(';') && after.starts_with(char::is_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repaired(text: &str) -> String {
        repair(text.as_bytes()).text
    }

    #[test]
    fn lookalikes_change_only_in_code() {
        assert_eq!(repaired("f(“a – b”, ‘c’);\u{a0}// it’s\n"), "f(\"a – b\", 'c'); // it’s\n");
        assert_eq!(
            repaired("f(\"say “hi”\\\"\", \"x”); /* ×\n× */ 2×3"),
            "f(\"say “hi”\\\"\", \"x\"); /* ×\n× */ 2*3"
        );
        assert_eq!(
            repaired("for (; i ≥ 0; –i) a[j–] = b – c;"),
            "for (; i >= 0; --i) a[j--] = b - c;"
        );
    }

    #[test]
    fn wrong_encodings_are_undone() {
        assert_eq!(repaired("f(â€œaâ€\u{9d},Â\u{a0}â€œbâ€);"), "f(\"a\", \"b\");");
        assert_eq!(repair(b"f(\x93a\x94,\xa01);").text, "f(\"a\", 1);");
        assert_eq!(repair(b"\xff\xfex\0;\0").text, "x;");
    }

    #[test]
    fn markup_goes_and_lines_stay() {
        let Repaired { text, damage } = repair(b"```cpp\n[code]a &lt; t[0];\nt[code];\n[/code]\n");
        assert_eq!(text, "\na < t[0];\nt[code];\n\n");
        assert_eq!(damage[&Damage::Markup], [1, 2, 4]);
        assert_eq!(damage[&Damage::Entities], [2]);
    }
}
