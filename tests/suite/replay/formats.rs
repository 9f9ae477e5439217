use super::*;

/// A row of each result that needs no baseline.
fn mixed() -> Folder {
    Folder::with(&[
        ("in/a & b.ptx", KERNELS),
        ("in/a & b.toml", RACY_LAUNCH),
        ("in/bad.ptx", ".version 7.0\n.target sm_80\n<\u{1b}\"\n"),
        ("in/c.ptx", &KERNELS.replace("racy", "racy2").replace("twice", "twice2")),
    ])
}

#[test]
fn the_table_reads_as_reviewed() {
    insta::assert_snapshot!(mixed().ptxray("replay in").transcript());
}

#[test]
fn junit_reads_as_reviewed() {
    let xml = mixed().ptxray("replay in --format junit").stdout;
    let timeless = xml.lines().map(|line| line.split(" time=").next().unwrap());
    insta::assert_snapshot!(Vec::from_iter(timeless).join("\n"));
}

#[test]
fn sarif_reads_as_reviewed() {
    let mut sarif = mixed().ptxray("replay in --format sarif").json();
    sarif["runs"][0]["tool"]["driver"]["version"] = "any".into();
    insta::assert_snapshot!(serde_json::to_string_pretty(&sarif).unwrap());
}

#[test]
fn an_output_that_cannot_be_written_costs_no_other() {
    let folder = mixed();
    let replay = folder.ptxray("replay in --json in/c.ptx/r.json --junit out/r.xml");
    assert_eq!(replay.code, Some(2));
    assert!(replay.stderr.contains("cannot write `in/c.ptx/r.json`"));
    assert!(folder.read("out/r.xml").ends_with("</testsuites>\n"));
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 1);
}
