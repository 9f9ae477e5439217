//! Reports of findings that are made to order.

use crate::check::finding::Finding;
use crate::launch::{Overrides, Setup};
use crate::program::Frame;
use crate::report::{Sources, json, text};
use crate::runner::{self, Job};
use crate::tests::repository::root;

fn a_race() -> Finding {
    let folder = root().join("ptx-samples/max_reduce_hoisted");
    let job = Job::load(&[folder], None, &Overrides::default(), None).unwrap();
    let setup = Setup::new(&job.program, &job.plan, None).unwrap();
    runner::run(&setup, &runner::Options::default()).findings.remove(0)
}

fn plain_text(finding: &Finding) -> String {
    anstream::adapter::strip_str(&text::finding(finding, &Sources::default())).to_string()
}

#[test]
fn consequences_are_brief_in_text_and_flat_in_json() {
    let caused = |consequences| Finding { consequences, ..a_race() };
    let cause = caused(vec![caused(vec![a_race()]), a_race()]);
    let text = plain_text(&cause);
    assert_eq!(text.matches("-->").count(), 1, "{text}");
    assert_eq!(text.matches("- data-race at kernel.cu:15: ").count(), 3, "{text}");

    let flat = serde_json::to_value(json::findings(&[a_race(), cause])).unwrap();
    let causes = flat.as_array().unwrap().iter().map(|entry| entry["consequence_of"].as_u64());
    assert_eq!(causes.collect::<Vec<_>>(), [None, None, Some(1), Some(2), Some(1)]);
}

#[test]
fn a_header_that_can_be_read_is_still_not_quoted() {
    let toolkit = tempfile::tempdir().unwrap();
    let header = toolkit.path().join("include/crt/atomics.hpp");
    std::fs::create_dir_all(header.parent().unwrap()).unwrap();
    std::fs::write(&header, "return __inside_the_header();\n").unwrap();
    let mut finding = a_race();
    for site in &mut finding.sites {
        let file = header.display().to_string();
        site.place.frames.insert(0, Frame { function: None, file, line: 1, column: 1 });
    }
    assert_eq!(plain_text(&finding), plain_text(&a_race()));
}
