//! The text that `cuobjdump -ptx` prints: modules with banners between them.

use crate::error::{Error, Excerpt, Result};
use crate::ptx::Source;

/// Whether the line heads a fatbin's entry, or a member of a static library.
pub fn is_banner(line: &str) -> bool {
    let line = line.trim_end();
    (line.starts_with("Fatbin ") && line.ends_with(" code:"))
        || (line.starts_with("member ") && line.ends_with(':'))
}

/// Where the banners start that begin with `word`.
fn banners<'a>(text: &'a str, word: &'static str) -> impl Iterator<Item = usize> + 'a {
    memchr::memmem::find_iter(text.as_bytes(), word).filter(|&at| {
        (at == 0 || text[..at].ends_with('\n')) && text[at..].lines().next().is_some_and(is_banner)
    })
}

pub fn is_dump(text: &str) -> bool {
    banners(text, "Fatbin ").next().is_some()
}

/// Each module runs from its `.version` to the next banner, and keeps the dump's line numbers.
pub fn modules(name: &str, text: &str) -> Result<Vec<Source>> {
    let mut cuts: Vec<usize> = banners(text, "Fatbin ").chain(banners(text, "member ")).collect();
    let last = cuts.iter().copied().max().unwrap_or(0);
    if ends_before_its_code(&text[last..]) {
        let end = text.trim_end().len();
        return Err(Error::new("the file ends too soon: its last module has no code")
            .at(Excerpt::new(name, text, end..end))
            .with_help("it looks truncated; check that it was written or copied whole"));
    }
    cuts.extend([0, text.len()]);
    cuts.sort_unstable();
    let (mut sources, mut counted, mut line) = (Vec::new(), 0, 1u32);
    for bounds in cuts.windows(2) {
        let lines = text[bounds[0]..bounds[1]].split_inclusive('\n');
        let preamble = lines.take_while(|line| !line.trim_start().starts_with(".version"));
        let start = bounds[0] + preamble.map(str::len).sum::<usize>();
        if start < bounds[1] {
            let newlines = memchr::memchr_iter(b'\n', &text.as_bytes()[counted..start]).count();
            (counted, line) = (start, line.saturating_add(newlines.try_into().unwrap_or(u32::MAX)));
            sources.push(Source::new(name, &text[start..bounds[1]]).starting_at_line(line));
        }
    }
    Ok(sources)
}

/// The parser finds a cut in the code, but would take one before it for a module with no kernel.
fn ends_before_its_code(entry: &str) -> bool {
    let last_line = entry.rsplit('\n').next().unwrap_or_default();
    let stops_in_header =
        [".version", ".target", ".address_size"].iter().any(|word| last_line.starts_with(word));
    entry.starts_with("Fatbin ptx") && (stops_in_header || !entry.contains(".version"))
}
