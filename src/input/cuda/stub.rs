//! The file in which the user defines what a post left out.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Original;
use super::diagnostics::Failure;
use super::outline::{self, Outline};

const HEADING: &str = "\
// These names are used and never defined. ptxray reads this file before the source.
// Each line is a guess from how the name is used: correct it, and remove its `//`.
";

pub fn path_for(source: &Path) -> PathBuf {
    source.with_extension("stub.h")
}

/// Adds the undefined names to the stub file, keeping all that it holds. Returns advice.
pub fn offer(original: &Original, text: &str, failure: &Failure) -> Option<String> {
    let mut names = failure.undefined_names();
    names.retain(|name| outline::is_identifier(name));
    if names.is_empty() {
        return None;
    }
    let code = Outline::of(text).code;
    let old = original.stub.as_deref().unwrap_or(HEADING);
    let lines: Vec<String> = (names.iter().filter(|name| !outline::mentions(old, name)))
        .map(|name| format!("\n// {}\n", suggestion(name, &code)))
        .collect();
    let new = old.to_owned() + &lines.concat();
    let write = |file: &mut std::fs::File| file.write_all(new.as_bytes());
    let names = names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let shown = path_for(Path::new(&original.name));
    if !lines.is_empty()
        && let Err(error) = crate::files::write_atomically(&path_for(&original.path), write)
    {
        return Some(format!("define {names}; {error}"));
    }
    Some(format!("define {names} in `{}`, which has a line to fill in for each", shown.display()))
}

fn suggestion(name: &str, code: &str) -> String {
    let after = |at: usize| code[at + name.len()..].trim_start();
    let is_before =
        |test: &dyn Fn(&str) -> bool| outline::occurrences(code, name).map(after).any(test);
    if is_before(&|rest| rest.starts_with(char::is_alphabetic)) {
        format!("typedef float {name};")
    } else if is_before(&|rest| rest.starts_with('(')) {
        format!("__device__ float {name}(float x) {{ return x; }}")
    } else if is_before(&|rest| rest.starts_with('[')) {
        format!("__device__ float {name}[4096];")
    } else if !name.contains(char::is_lowercase) {
        format!("#define {name} 32")
    } else {
        format!("__device__ int {name} = 32;")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_fits_the_use() {
        let suggest = |name| suggestion(name, "real x = blend(table[SIZE - count]);");
        assert_eq!(suggest("real"), "typedef float real;");
        assert_eq!(suggest("blend"), "__device__ float blend(float x) { return x; }");
        assert_eq!(suggest("table"), "__device__ float table[4096];");
        assert_eq!(suggest("SIZE"), "#define SIZE 32");
        assert_eq!(suggest("count"), "__device__ int count = 32;");
    }
}
