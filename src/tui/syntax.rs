//! Light highlighting of CUDA and PTX, a line at a time.

use ratatui::style::Style;

use super::text::{Text, expand_tabs, span};
use super::theme;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cuda,
    Ptx,
}

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "asm", "auto", "bool", "break", "case", "char", "class", "const", "constexpr", "continue",
    "default", "do", "double", "else", "enum", "extern", "false", "float", "for", "goto", "if",
    "inline", "int", "long", "namespace", "nullptr", "return", "short", "signed", "size_t", "sizeof",
    "static", "struct", "switch", "template", "true", "typedef", "typename", "union", "unsigned",
    "using", "void", "volatile", "while",
];
const BUILTINS: &[&str] = &["blockDim", "blockIdx", "gridDim", "threadIdx", "warpSize"];

/// `is_in_comment` says whether a `/*` is open, before the line and then after it.
pub fn highlight(line: &str, language: Language, is_in_comment: &mut bool) -> Text {
    let line = expand_tabs(line);
    let (mut text, mut rest, mut has_opcode) = (Text::default(), line.as_str(), false);
    while !rest.is_empty() {
        let (length, style) = comment_or_string(rest, is_in_comment).unwrap_or_else(|| {
            let token = &rest[..token_length(rest, language)];
            let style = match language {
                _ if token.starts_with(|c: char| c.is_ascii_digit()) => theme::LITERAL,
                Language::Cuda => cuda_style(token),
                Language::Ptx => ptx_style(token, &mut has_opcode),
            };
            (token.len(), style)
        });
        text.push_span(span(&rest[..length], style));
        rest = &rest[length..];
    }
    text
}

/// Whether a `/*` is still open after these lines.
pub fn ends_in_comment<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let mut is_in_comment = false;
    for line in lines.filter(|line| line.contains("/*") || line.contains("*/")) {
        highlight(line, Language::Cuda, &mut is_in_comment);
    }
    is_in_comment
}

fn comment_or_string(rest: &str, is_in_comment: &mut bool) -> Option<(usize, Style)> {
    if *is_in_comment || rest.starts_with("/*") {
        let from = if *is_in_comment { 0 } else { 2 };
        let end = rest[from..].find("*/").map(|at| from + at + 2);
        *is_in_comment = end.is_none();
        return Some((end.unwrap_or(rest.len()), theme::FAINT));
    }
    if rest.starts_with("//") {
        return Some((rest.len(), theme::FAINT));
    }
    let mut is_escaped = false;
    let end = rest.strip_prefix('"')?.find(|c| {
        let is_end = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    });
    Some((end.map_or(rest.len(), |at| at + 2), theme::LITERAL))
}

/// A word, or else one character. A mark that combines stays with its word.
fn token_length(rest: &str, language: Language) -> usize {
    let is_dotted = language == Language::Ptx || rest.starts_with(|c: char| c.is_ascii_digit());
    let is_inside = |c: char| match c {
        '.' => is_dotted,
        '%' | '@' | '$' | ':' => language == Language::Ptx,
        _ => c.is_alphanumeric() || !c.is_ascii() || matches!(c, '_' | '#'),
    };
    rest.find(|c| !is_inside(c)).unwrap_or(rest.len()).max(1)
}

fn cuda_style(token: &str) -> Style {
    if token.starts_with('#') || KEYWORDS.contains(&token) {
        theme::KEYWORD
    } else if token.starts_with("__") || BUILTINS.contains(&token) {
        theme::BUILTIN
    } else {
        theme::PLAIN
    }
}

fn ptx_style(token: &str, has_opcode: &mut bool) -> Style {
    if token.starts_with('.') {
        *has_opcode = true;
        theme::FAINT
    } else if token.ends_with(':') {
        theme::STRONG
    } else if token.starts_with(['%', '@']) {
        theme::BUILTIN
    } else if token.starts_with(char::is_alphabetic) && !std::mem::replace(has_opcode, true) {
        theme::KEYWORD
    } else {
        theme::PLAIN
    }
}
