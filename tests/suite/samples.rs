//! The whole report of every sample, as a user reads it.

use crate::common::{folders_in, ptxray};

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
