//! The top-level items of C++ text that may not compile, found by brackets alone.

use std::ops::Range;

const CONTROL_WORDS: [&str; 6] = ["if", "else", "for", "while", "do", "switch"];
const DECLARING_WORDS: [&str; 13] = [
    "struct",
    "class",
    "union",
    "enum",
    "typedef",
    "using",
    "template",
    "static_assert",
    "texture",
    "__device__",
    "__constant__",
    "__managed__",
    "constexpr",
];
/// These take brackets that are not the function's parameters.
const ATTRIBUTES: [&str; 4] =
    ["__launch_bounds__", "__attribute__", "__cluster_dims__", "__declspec"];

pub struct Outline {
    /// The text, with spaces in place of comments, literals and directives.
    pub code: String,
    items: Vec<Range<usize>>,
}

/// A definition, with its body.
#[derive(Clone)]
pub struct Function<'a> {
    pub range: Range<usize>,
    pub name: &'a str,
    /// All that comes before the name.
    pub head: &'a str,
    parameters: &'a str,
}

pub struct Parameter<'a> {
    /// Without any default value.
    pub declaration: &'a str,
    pub name: Option<&'a str>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let code = mask(text);
        let (mut items, mut start, mut depth) = (Vec::new(), 0, 0u32);
        for (at, byte) in code.bytes().enumerate() {
            match byte {
                b'{' if depth == 0 && opens_namespace(&code[start..at]) => start = at + 1,
                b'}' if depth == 0 => start = at + 1,
                b'{' | b'(' => depth += 1,
                b'}' | b')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            let is_last =
                byte == b';' || byte == b'}' && !code[at + 1..].trim_start().starts_with(';');
            if depth == 0 && is_last && start <= at {
                items.push(at + 1 - code[start..=at].trim_start().len()..at + 1);
                start = at + 1;
            }
        }
        Self { code, items }
    }

    pub fn mentions(&self, word: &str) -> bool {
        mentions(&self.code, word)
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.items.iter().filter_map(|range| self.function(range.clone()))
    }

    /// The items that could stand in a function's body, and define no function or type.
    pub fn statements(&self) -> impl Iterator<Item = Range<usize>> {
        let is_statement = |range: &&Range<usize>| {
            let range = *range;
            let text = &self.code[range.clone()];
            let head = text.split(['{', '(', '=']).next().unwrap_or_default();
            let declares = DECLARING_WORDS.iter().any(|word| mentions(head, word));
            !declares && !mentions(head, "__global__") && self.function(range.clone()).is_none()
        };
        self.items.iter().filter(is_statement).cloned()
    }

    /// Counted from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.code.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1
    }

    fn function(&self, range: Range<usize>) -> Option<Function<'_>> {
        let text = &self.code[range.clone()];
        let before_body = &text[..text.find('{')?];
        let name_before = |open: usize| last_word(&before_body[..open]);
        let mut opens = before_body.match_indices('(').map(|(open, _)| open);
        let open = opens.find(|&open| {
            let is_outermost = before_body[..open].matches('(').count()
                == before_body[..open].matches(')').count();
            is_outermost && !ATTRIBUTES.contains(&name_before(open))
        })?;
        let name = name_before(open);
        let head = before_body[..open].trim_end().strip_suffix(name)?;
        let close = before_body.rfind(')').filter(|&close| close > open)?;
        let is_statement = head.trim().is_empty() || CONTROL_WORDS.contains(&name);
        let parameters = &before_body[open + 1..close];
        (!is_statement).then_some(Function { range, name, head, parameters })
    }
}

impl<'a> Function<'a> {
    pub fn is(&self, qualifier: &str) -> bool {
        mentions(self.head, qualifier)
    }

    pub fn parameters(&self) -> Vec<Parameter<'a>> {
        parameters(self.parameters)
    }

    /// What stands between the brackets of `template <...>`.
    pub fn template_parameters(&self) -> Option<&'a str> {
        let list = self.head.strip_prefix("template")?.trim_start().strip_prefix('<')?;
        let mut depth = 1;
        let end = list.find(|letter| {
            depth += i32::from(letter == '<') - i32::from(letter == '>');
            depth == 0
        })?;
        Some(&list[..end])
    }
}

pub fn parameters(list: &str) -> Vec<Parameter<'_>> {
    let mut depth = 0;
    let declarations = list.split(|letter| {
        depth += i32::from(matches!(letter, '<' | '(')) - i32::from(matches!(letter, '>' | ')'));
        letter == ',' && depth == 0
    });
    declarations
        .map(|declaration| declaration.split('=').next().unwrap_or_default().trim())
        .filter(|declaration| !matches!(*declaration, "" | "void"))
        .map(|declaration| {
            let declarator = declaration.split('[').next().unwrap_or_default().trim_end();
            let name = Some(last_word(declarator));
            Parameter { declaration, name: name.filter(|&n| is_identifier(n) && n != declarator) }
        })
        .collect()
}

pub fn is_identifier(text: &str) -> bool {
    text.chars().all(is_word_letter) && text.starts_with(|first: char| !first.is_ascii_digit())
}

pub fn mentions(code: &str, word: &str) -> bool {
    occurrences(code, word).next().is_some()
}

/// Where `word` stands as a whole word.
pub fn occurrences<'a>(code: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    code.match_indices(word).map(|(at, _)| at).filter(move |&at| {
        !code[..at].ends_with(is_word_letter)
            && !code[at + word.len()..].starts_with(is_word_letter)
    })
}

/// As many bytes of spaces, with the line breaks kept.
pub fn blank(text: &str) -> String {
    text.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
}

fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn last_word(text: &str) -> &str {
    let text = text.trim_end();
    &text[text.trim_end_matches(is_word_letter).len()..]
}

/// `extern "C"` has lost its literal by now.
fn opens_namespace(head: &str) -> bool {
    mentions(head, "namespace") || head.trim() == "extern"
}

fn mask(text: &str) -> String {
    let (mut code, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let hidden = match first {
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            '/' if rest.starts_with("//") => end_of(rest, '\n'),
            '#' => end_of(rest, '\n'),
            // In `1'000` it only parts digits.
            '\'' if code.ends_with(|last: char| last.is_ascii_digit()) => 1,
            '"' | '\'' => end_of(rest, first),
            _ => 0,
        };
        let (taken, after) = rest.split_at(hidden.max(first.len_utf8()));
        if hidden == 0 {
            code.push(first)
        } else {
            code += &blank(taken)
        }
        rest = after;
    }
    code
}

/// Just past the next `closer` or line break that no backslash escapes.
fn end_of(text: &str, closer: char) -> usize {
    let mut letters = text.char_indices().skip(1).filter(|&(_, letter)| letter != '\r');
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' {
            letters.next();
        } else if letter == closer || letter == '\n' {
            return at + 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_told_from_statements_and_types() {
        let outline = Outline::of(
            "#define OPEN { \\\n (\nnamespace n { struct S { int f() { return '}'; } };\n\
             template <int N, class T = A<int>> __global__ void __launch_bounds__(64)\n\
             k(const T* __restrict__ in, P<int, 2> p, int m[4], int, float s = 1) { /* } */ } }\n\
             for (int i = 0; i < 3; ++i) { x(); }\nint main() { puts(\"{\"); }",
        );
        let functions: Vec<Function> = outline.functions().collect();
        assert!(functions.iter().map(|function| function.name).eq(["k", "main"]));
        let names = functions[0].parameters().into_iter().map(|parameter| parameter.name);
        assert!(names.eq([Some("in"), Some("p"), Some("m"), None, Some("s")]));
        assert_eq!(functions[0].template_parameters(), Some("int N, class T = A<int>"));
        assert!(outline.statements().map(|range| outline.line_of(range.start)).eq([6]));
    }
}
