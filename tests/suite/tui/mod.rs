//! The debugger's screen: drawn on a test backend, and on a terminal by the real binary.

mod screens;

#[cfg(unix)]
mod picture;
#[cfg(unix)]
mod pty;
#[cfg(unix)]
mod real_terminal;

use std::fs;

use crate::common::root;

/// The flag that refreshes snapshots refreshes the generated parts of the docs too.
fn assert_current(path: &str, wanted: &str) {
    let file = root().join(path);
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(&file, wanted).unwrap();
    }
    let is_current = fs::read_to_string(&file).is_ok_and(|found| found == wanted);
    assert!(
        is_current,
        "{path} is out of date: run `INSTA_UPDATE=always cargo test --test suite tui`"
    );
}

#[test]
fn the_manual_has_the_key_table() {
    const PAGE: &str = "docs/debugger.md";
    let page = fs::read_to_string(root().join(PAGE)).unwrap();
    let start = page.find("| Keys |").expect("the page has a table of keys");
    let end = page[start..].find("\n\n").map_or(page.len(), |length| start + length + 1);
    assert_current(PAGE, &[&page[..start], &ptxray::tui::keys::markdown(), &page[end..]].concat());
}

#[test]
fn each_key_has_one_meaning() {
    let bindings = ptxray::tui::keys::table().into_iter().flat_map(|(_, bindings)| bindings);
    for (key, command) in bindings.flat_map(|binding| binding.keys) {
        assert_eq!(key.command(), Some(command), "{key}");
    }
}
