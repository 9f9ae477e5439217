//! Relative links, and the headings that they name.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::pages::markdown_files;

/// As GitHub makes them.
fn anchors(markdown: &str) -> Vec<String> {
    let (mut anchors, mut text) = (Vec::new(), String::new());
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::Heading(_)) => {
                text.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
                anchors.push(text.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let has_anchor = |text: String| anchors(&text).iter().any(|known| known == anchor);
    target.exists() && (anchor.is_empty() || fs::read_to_string(target).is_ok_and(has_anchor))
}

#[test]
fn every_link_resolves() {
    let mut links = Vec::new();
    for page in markdown_files() {
        for event in Parser::new_ext(&fs::read_to_string(&page).unwrap(), Options::ENABLE_TABLES) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
            {
                links.push((page.clone(), dest_url.to_string()));
            }
        }
    }
    assert!(!links.is_empty());
    links.retain(|(page, link)| !resolves(page, link));
    assert!(links.is_empty(), "{links:#?}");
}
