//! Reads the errors of nvcc, of the preprocessor behind it, and of clang.

use std::path::Path;

use indexmap::IndexSet;

use super::Original;
use crate::error::{Error, Excerpt};

/// What `#line` calls the text that instantiates a template.
pub const KERNEL_FLAG: &str = "--kernel";
const MOST_SHOWN: usize = 6;

/// Why a compiler refused a text.
#[derive(Debug)]
pub struct Failure {
    pub diagnostics: Vec<Diagnostic>,
    output: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub file: String,
    pub line: u32,
    pub message: String,
}

impl Failure {
    pub fn parse(output: &str) -> Self {
        let diagnostics = output.lines().filter_map(Diagnostic::parse).collect();
        Self { diagnostics, output: output.to_owned() }
    }

    pub fn undefined_names(&self) -> IndexSet<&str> {
        let in_code = self.diagnostics.iter().filter(|found| found.file != KERNEL_FLAG);
        in_code.filter_map(Diagnostic::undefined_name).collect()
    }

    pub fn is_of_linking(&self) -> bool {
        ["undefined reference to", "Unresolved extern"].iter().any(|s| self.output.contains(s))
    }

    /// Quotes the first error, and lists the next few and the `repairs` that were not enough.
    pub fn into_error(self, original: &Original, repairs: &[String]) -> Error {
        let headline = format!("{} does not compile", original.name);
        let Some((first, others)) = self.diagnostics.split_first() else {
            return Error::new(headline).with_help(self.output.trim());
        };
        if first.file == KERNEL_FLAG {
            let message = format!("{} has no such kernel: {}", original.name, first.message);
            let help = "give the template's namespace and all its arguments, as in \
                        `--kernel 'la::reduce<float, 32>'`";
            return repairs.iter().fold(Error::new(message).with_help(help), Error::with_help);
        }
        let mut error = Error::new(format!("{headline}: {}", first.message));
        if let Some(excerpt) = first.excerpt(original) {
            error = error.at(excerpt);
        }
        for other in others.iter().take(MOST_SHOWN) {
            let Diagnostic { line, message, .. } = other;
            error =
                error.with_help(format!("also {}:{line}: {message}", other.file_name(original)));
        }
        if others.len() > MOST_SHOWN {
            error = error.with_help(format!("and {} more", others.len() - MOST_SHOWN));
        }
        repairs.iter().fold(error, Error::with_help)
    }
}

impl Diagnostic {
    /// Takes `file(12): error: text` and `file:12:5: fatal error: text`.
    fn parse(line: &str) -> Option<Self> {
        let kinds = [": error", ": fatal error", ": catastrophic error"];
        let (place, rest) = kinds.iter().find_map(|kind| line.split_once(kind))?;
        let (file, number) = match place.strip_suffix(')') {
            Some(place) => place.rsplit_once('(')?,
            None => {
                let (front, last) = place.rsplit_once(':')?;
                let with_column = front.rsplit_once(':').filter(|(_, n)| n.parse::<u32>().is_ok());
                with_column.unwrap_or((front, last))
            }
        };
        let message = rest.split_once(": ")?.1.trim().to_owned();
        Some(Self { file: file.to_owned(), line: number.parse().ok()?, message })
    }

    pub fn is_in(&self, original: &Original) -> bool {
        Path::new(&self.file) == Path::new(&*original.path.to_string_lossy())
    }

    pub fn undefined_name(&self) -> Option<&str> {
        let signs = [" is undefined", "undeclared identifier", "unknown type name"];
        self.quoted().filter(|_| signs.iter().any(|sign| self.message.contains(sign)))
    }

    pub fn missing_header(&self) -> Option<&str> {
        let signs = ["file not found", "cannot open source file"];
        let quoted = self.quoted().filter(|_| signs.iter().any(|sign| self.message.contains(sign)));
        self.message.strip_suffix(": No such file or directory").or(quoted)
    }

    fn quoted(&self) -> Option<&str> {
        self.message.split(['"', '\'']).nth(1)
    }

    fn file_name<'a>(&'a self, original: &'a Original) -> &'a str {
        if self.is_in(original) { &original.name } else { &self.file }
    }

    /// Marks the name that the message quotes, or else the whole line.
    fn excerpt(&self, original: &Original) -> Option<Excerpt> {
        let contents = crate::files::read_text(Path::new(&self.file)).unwrap_or_default();
        let text = contents.lines().nth(self.line.checked_sub(1)? as usize).unwrap_or_default();
        let name = self.undefined_name().or(self.missing_header());
        let named = name.and_then(|name| {
            super::outline::occurrences(text, name).next().map(|at| at..at + name.len())
        });
        let marked = named.unwrap_or(text.len() - text.trim_start().len()..text.len());
        let file = self.file_name(original).to_owned();
        Some(Excerpt { file, line: self.line, text: text.to_owned(), marked })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compiler_is_understood() {
        let failure = Failure::parse(
            "/a (1)/k.cu(3): error: identifier \"N\" is undefined\n      x[N] = 1;\n\
             /a/k.cu(4): warning #177-D: variable \"y\" was declared but never referenced\n\
             /a/k.cu:7:12: error: use of undeclared identifier 'size'\n\
             /a/k.cu:1:10: fatal error: cutil.h: No such file or directory\n\
             C:\\k.cu:2: fatal error: 'b/c.h' file not found\n\
             2 errors detected in the compilation of \"input.cu\".\n",
        );
        let places = failure.diagnostics.iter().map(|found| (&*found.file, found.line));
        assert!(places.eq([("/a (1)/k.cu", 3), ("/a/k.cu", 7), ("/a/k.cu", 1), ("C:\\k.cu", 2)]));
        assert!(failure.undefined_names().into_iter().eq(["N", "size"]));
        let missing = failure.diagnostics.iter().filter_map(Diagnostic::missing_header);
        assert!(missing.eq(["cutil.h", "b/c.h"]));
    }
}
