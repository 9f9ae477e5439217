//! The file in which the user defines what a post left out.

use std::path::{Path, PathBuf};

use super::diagnostics::Failure;
use super::outline::{self, Outline};
use super::{Original, cache};
use crate::error::{Error, Result};
use crate::files;

const HEADING: &str = "\
// These names are used and never defined. Beside the source, this file is read before it.
// Each line is a guess from how the name is used: correct it, and remove its `//`.
";

pub fn path_for(source: &Path) -> PathBuf {
    source.with_extension("stub.h")
}

/// Adds the undefined names to the user's stub file, keeping all that it holds. Where there is
/// none, one is drafted in the cache, since nothing is made in their folder unasked. Returns advice.
pub fn offer(original: &Original, text: &str, failure: &Failure) -> Vec<String> {
    let mut names = failure.undefined_names();
    names.retain(|name| outline::is_identifier(name));
    let Some(first) = names.first() else { return Vec::new() };
    let code = Outline::of(text).code;
    let old = original.stub.as_deref().unwrap_or(HEADING);
    let lines: Vec<String> = (names.iter().filter(|name| !outline::mentions(old, name)))
        .map(|name| format!("\n// {}\n", suggestion(name, &code)))
        .collect();
    let listed = names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let beside = path_for(Path::new(&original.name));
    let beside = beside.display();
    let advice = match original.stub {
        Some(_) if lines.is_empty() => Ok(format!("fill in the line for each in `{beside}`")),
        Some(_) => files::append(&path_for(&original.path), &lines.concat())
            .map(|()| format!("fill in the line that was added for each to `{beside}`")),
        None => draft(original, &(HEADING.to_owned() + &lines.concat())).map(|draft| {
            format!("or copy `{}` to `{beside}`, and fill in its line for each", draft.display())
        }),
    };
    let by_flag = format!("define {listed}; a flag such as `-D {first}=32` does for a constant");
    vec![by_flag, advice.unwrap_or_else(|error| error.to_string())]
}

fn draft(original: &Original, text: &str) -> Result<PathBuf> {
    let folder = cache::stub_folder(&original.path)
        .ok_or_else(|| Error::new("there is no cache folder to list them in"))?;
    let path = path_for(&folder.join(original.path.file_name().unwrap_or_default()));
    files::write(&path, text).map(|()| path)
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
