//! From the name that a user writes to the symbol that the compiler gave a kernel or variable.

use super::Plan;
use crate::error::{Error, Result};
use crate::program::names;
use crate::suggest;

impl Plan {
    /// Which of `symbols` launch number `launch` runs.
    pub fn find_kernel(&self, launch: usize, symbols: &[&str]) -> Result<usize> {
        let found = match (&self.launches[launch].kernel, symbols.len()) {
            (_, 0) => Err(Error::new("the module has no kernel")),
            (Some(name), _) => find_symbol(name, "kernel", symbols),
            (None, 1) => Ok(0),
            (None, count) => Err(Error::new(format!("the module has {count} kernels"))
                .with_help("choose one with `--kernel`, or with `kernel` in the launch file")
                .with_help(suggest_symbol("", "kernel", symbols))),
        };
        found
            .map_err(|error| self.origin.entry("launch").child(launch).child("kernel").place(error))
    }
}

/// Tries the spellings of a symbol from the most exact to the least.
pub(super) fn find_symbol(wanted: &str, noun: &str, symbols: &[&str]) -> Result<usize> {
    let spellings: [fn(&str) -> String; 5] =
        [str::to_owned, names::demangle, names::qualified_name, names::plain_name, |symbol| {
            names::plain_name(symbol).split('<').next().unwrap_or_default().to_owned()
        }];
    let bare = |name: &str| name.trim_start_matches("void ").replace(' ', "");
    let bare = |name: &str| without_literal_types(&bare(name));
    for spell in spellings {
        let is_match = |&index: &usize| bare(&spell(symbols[index])) == bare(wanted);
        match (0..symbols.len()).filter(is_match).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Ok(only),
            ref several => {
                let error = Error::new(format!("`{wanted}` names {} {noun}s", several.len()));
                return Err(several.iter().take(12).fold(error, |error, &index| {
                    let symbol = symbols[index];
                    error.with_help(format!("write `{}` or `{symbol}`", names::demangle(symbol)))
                }));
            }
        }
    }
    Err(Error::new(format!("the module has no {noun} named `{wanted}`"))
        .with_help(suggest_symbol(wanted, noun, symbols)))
}

/// `reduce<(unsignedint)32>` is the demangler's spelling of `reduce<32>`.
fn without_literal_types(name: &str) -> String {
    let (mut plain, mut rest) = (String::new(), name);
    while let Some(at) = rest.find(['<', ',']) {
        plain += &rest[..=at];
        rest = &rest[at + 1..];
        rest =
            rest.strip_prefix('(').and_then(|cast| cast.split_once(')')).map_or(rest, |cut| cut.1);
    }
    plain + rest
}

fn suggest_symbol(wanted: &str, noun: &str, symbols: &[&str]) -> String {
    let plain: Vec<String> = symbols.iter().map(|symbol| names::plain_name(symbol)).collect();
    suggest::instead_of(wanted, &format!("{noun}s"), plain.iter().map(String::as_str))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_spelling_that_is_not_ambiguous_will_do() {
        let symbols = ["_ZN4math6reduceILi32EEEvPf", "_ZN4math6reduceILi64EEEvPf", "_Z5saxpyifPf"];
        let find = |name| find_symbol(name, "kernel", &symbols);
        let names =
            [symbols[0], "reduce<64>", "math::reduce<32>", "saxpy", "saxpy(int,float,float*)"];
        assert_eq!(names.map(find), [0, 1, 0, 2, 2].map(Ok));
        assert_eq!(find_symbol("k<32>", "kernel", &["_Z1kILj16EEvv", "_Z1kILj32EEvv"]), Ok(1));
        assert_eq!(find("reduce").unwrap_err().message(), "`reduce` names 2 kernels");
        assert_eq!(find("saxpi").unwrap_err().help(), ["did you mean `saxpy`?"]);
    }
}
