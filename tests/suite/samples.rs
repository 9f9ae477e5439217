//! The whole report of every sample, as a user reads it.

use ptxray::check::finding::Finding;
use ptxray::launch::{Overrides, Setup};
use ptxray::program::Frame;
use ptxray::report::{Sources, json, text};
use ptxray::runner::{self, Job};

use crate::common::{folders_in, ptxray, root};

#[test]
fn reports_read_as_reviewed() {
    for folder in folders_in("ptx-samples") {
        let name = folder.file_name().unwrap().to_str().unwrap();
        for build in ["nvcc13-O3", "nvcc13-G"] {
            let module = format!("ptx-samples/{name}/{build}.ptx");
            let run =
                ptxray(&["run", &module, "--launch", &format!("ptx-samples/{name}/launch.toml")]);
            insta::assert_snapshot!(format!("{name}-{build}"), run.stderr);
        }
    }
}

#[test]
fn the_json_report_reads_as_reviewed() {
    let run = ptxray(&["run", "ptx-samples/max_reduce_hoisted", "--format", "json"]);
    insta::assert_snapshot!(run.transcript());
}

/// Both lines were recorded on an H100.
#[test]
fn the_optimiser_changes_the_racy_maximum_as_on_hardware() {
    let values = |build| {
        let module = format!("ptx-samples/max_reduce_hoisted/nvcc13-{build}.ptx");
        ptxray(&["run", &module, "--print", "values"]).stdout
    };
    let optimised = "16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 \
                     24 25 26 27 28 29 30 31 28 29 30 31 30 31 31 31";
    assert_eq!(values("O3"), format!("values = {optimised}\n"));
    assert_eq!(values("G"), format!("values ={}\n", " 31".repeat(32)));
}

#[test]
fn the_readme_shows_what_its_command_prints() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- "));
    let run = ptxray(&command.unwrap().split(' ').collect::<Vec<_>>());
    for line in run.stdout.lines().chain(run.stderr.lines()) {
        assert!(readme.lines().any(|shown| shown == line), "the README lacks:\n{line}");
    }
}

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
