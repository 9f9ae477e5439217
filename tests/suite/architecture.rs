//! The modules of `src` depend on each other in the order of the table in `docs/architecture.md`.

use std::fs;

use regex_lite::Regex;

use crate::common::{matching, root};

fn documented_order() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| `src/`")).skip(2);
    let cells = rows.map_while(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split(',')).map(top_module).collect()
}

/// The first name in a path.
fn top_module(path: &str) -> String {
    path.trim_matches([' ', '`', '\n']).split(['/', '\\', '.', ':']).next().unwrap().to_owned()
}

/// The top-level modules that the code reaches from `root`, which is a pattern for the crate's root.
fn modules_used(code: &str, root: &str) -> Vec<String> {
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let paths = Regex::new(&format!(r"[^:\w](?:{root})::(?:(\w+)|\{{([^;]*)\}};)")).unwrap();
    let inner_lists = Regex::new(r"\{[^{}]*\}").unwrap();
    let names = |found: regex_lite::Captures| {
        let list = inner_lists.replace_all(found.get(1).or(found.get(2)).unwrap().as_str(), "");
        Vec::from_iter(list.split(',').map(top_module))
    };
    paths.captures_iter(&code).flat_map(names).collect()
}

#[test]
fn paths_are_read_from_imports_and_expressions() {
    let code = "use crate::{a, b::{c, d}};\n// crate::e\nlet x = crate::f::g(super::h);";
    assert_eq!(modules_used(code, "crate"), ["a", "b", "f"]);
}

#[test]
fn a_module_uses_only_those_above_it() {
    let (order, source) = (documented_order(), root().join("src"));
    let rank = |module: &str| order.iter().position(|known| known == module);
    let mut faults = Vec::new();
    for file in matching("src/**/*.rs") {
        let name = file.strip_prefix(&source).unwrap();
        let module = top_module(name.to_str().unwrap());
        if ["lib", "main"].contains(&&*module) {
            continue;
        }
        assert!(rank(&module).is_some(), "docs/architecture.md does not list `{module}`");
        let depth = name.components().count() - usize::from(name.ends_with("mod.rs"));
        let root = format!("crate|{}", vec!["super"; depth].join("::"));
        let used = modules_used(&fs::read_to_string(&file).unwrap(), &root).into_iter();
        let later = used.filter(|used| rank(used) > rank(&module));
        faults.extend(later.map(|used| format!("{} uses `{used}`", name.display())));
    }
    assert!(faults.is_empty(), "against docs/architecture.md:\n{}", faults.join("\n"));
}
