//! C++ names as their authors wrote them.

use cpp_demangle::{DemangleOptions, Symbol};

fn demangle_with(name: &str, options: &DemangleOptions) -> Option<String> {
    // nvcc marks its private copies of a symbol with a `$` and a number.
    let mangled = name.split('$').next().filter(|mangled| mangled.starts_with("_Z"))?;
    Symbol::new(mangled).ok()?.demangle_with_options(options).ok()
}

/// The whole signature, or the name itself if it is not mangled.
pub fn demangle(name: &str) -> String {
    demangle_with(name, &DemangleOptions::new()).unwrap_or_else(|| name.to_owned())
}

/// The name with its namespaces and template arguments: `math::reduce<32>`.
pub fn qualified_name(name: &str) -> String {
    demangle_with(name, &DemangleOptions::new().no_params().no_return_type())
        .unwrap_or_else(|| name.to_owned())
}

/// The name without the namespace, class or function that holds it: `reduce<32>`, `best`.
pub fn plain_name(name: &str) -> String {
    let qualified = qualified_name(name);
    let (mut nesting, mut start) = (0, 0);
    for (at, letter) in qualified.char_indices() {
        match letter {
            '<' | '(' | '{' => nesting += 1,
            '>' | ')' | '}' => nesting -= 1,
            ':' if nesting == 0 => start = at + 1,
            _ => {}
        }
    }
    qualified[start..].to_owned()
}

/// The plain name without its template arguments: `reduce`.
pub fn bare_name(name: &str) -> String {
    plain_name(name).split('<').next().unwrap_or_default().to_owned()
}

/// What a filter may call a kernel, from the most exact to the least.
pub fn spellings(name: &str) -> [String; 4] {
    [name.to_owned(), qualified_name(name), plain_name(name), bare_name(name)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_what_holds_them() {
        assert_eq!(plain_name("_ZZ8warp_maxE4best"), "best");
        assert_eq!(plain_name("_ZN4math6reduceILi32EEEvPf"), "reduce<32>");
        assert_eq!(qualified_name("_ZN4math6reduceILi32EEEvPf"), "math::reduce<32>");
        assert_eq!(demangle("_Z5saxpyifPf"), "saxpy(int, float, float*)");
        // Alone, `f` is the mangling of `float`.
        assert_eq!(plain_name("f"), "f");
    }
}
