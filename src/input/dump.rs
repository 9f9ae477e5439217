//! The text that `cuobjdump -ptx` prints: modules with banners between them.

use crate::ptx::Source;

/// Whether the line heads a fatbin's entry, or a member of a static library.
pub fn is_banner(line: &str) -> bool {
    let line = line.trim_end();
    (line.starts_with("Fatbin ") && line.ends_with(" code:"))
        || (line.starts_with("member ") && line.ends_with(':'))
}

pub fn is_dump(text: &str) -> bool {
    let starts_banner = |at: usize| {
        (at == 0 || text[..at].ends_with('\n')) && text[at..].lines().next().is_some_and(is_banner)
    };
    memchr::memmem::find_iter(text.as_bytes(), "Fatbin ").any(starts_banner)
}

/// Each module runs from its `.version` to the next banner, and keeps the dump's line numbers.
pub fn modules(name: &str, text: &str) -> Vec<Source> {
    let mut sources = Vec::new();
    let mut close = |open: Option<(usize, u32)>, end: usize| {
        let Some((start, first_line)) = open else { return };
        sources.push(Source::new(name, &text[start..end]).starting_at_line(first_line));
    };
    let (mut open, mut offset) = (None, 0);
    for (line, number) in text.split_inclusive('\n').zip(1..=u32::MAX) {
        if is_banner(line) {
            close(open.take(), offset);
        } else if open.is_none() && line.trim_start().starts_with(".version") {
            open = Some((offset, number));
        }
        offset += line.len();
    }
    close(open, text.len());
    sources
}
