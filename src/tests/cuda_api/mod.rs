//! The table of CUDA's calls, against the libraries' exports and the manual.

mod headers;

use std::collections::BTreeSet;
use std::fs;

use crate::cuda::api::{Library, entries};
use crate::tests::repository::root;

fn exports(library: Library) -> BTreeSet<String> {
    let list = root().join(format!("src/cuda/shim/exports/{}.txt", library.soname()));
    fs::read_to_string(list).unwrap().split_whitespace().map(String::from).collect()
}

#[test]
fn every_implemented_call_is_exported() {
    let all = Library::ALL.map(|library| (library, exports(library)));
    for entry in entries() {
        let mut suitable =
            all.iter().filter(|(library, _)| entry.only_in.is_none_or(|only| only == *library));
        assert!(suitable.any(|(_, names)| names.contains(entry.name)), "{}", entry.name);
    }
}

#[test]
fn the_manual_lists_the_calls_that_work() {
    let manual = fs::read_to_string(root().join("docs/cuda-api.md")).unwrap();
    let list = manual.split_once("## Calls that work").unwrap().1;
    let mut listed = BTreeSet::new();
    for row in list.lines().filter(|line| line.starts_with('|')).skip(2) {
        let cells: Vec<&str> = row.split('|').collect();
        for (cell, prefixes) in cells[2..].iter().zip([&["cuda", "cu"][..], &["cuda"], &["cu"]]) {
            let names = cell.split([',', ' ', '`']).filter(|name| !name.is_empty());
            listed.extend(
                names.flat_map(|name| prefixes.iter().map(move |prefix| format!("{prefix}{name}"))),
            );
        }
    }
    let public = entries().map(|entry| entry.plain_name().to_owned());
    let implemented: BTreeSet<String> =
        public.filter(|name| !name.starts_with("__") && name != "cuGetExportTable").collect();
    let different: Vec<_> = listed.symmetric_difference(&implemented).collect();
    assert!(different.is_empty(), "{different:?}");
}
