//! Builds the stand-ins for CUDA's libraries, which the binary embeds (`src/cuda/shim/`).

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SHIM: &str = "src/cuda/shim";
/// Each soname, and whether the real library gives its symbols that name as their version.
const LIBRARIES: [(&str, bool); 3] =
    [("libcuda.so.1", false), ("libcudart.so.12", true), ("libcudart.so.13", true)];

fn main() {
    println!("cargo::rerun-if-changed={SHIM}");
    // `include_dir!` does not notice a new file by itself.
    println!("cargo::rerun-if-changed=ptx-samples");
    println!("cargo::rustc-check-cfg=cfg(stand_ins)");
    let is_supported = variable("CARGO_CFG_TARGET_OS") == "linux"
        && matches!(&*variable("CARGO_CFG_TARGET_ARCH"), "x86_64" | "aarch64")
        && variable("CARGO_CFG_TARGET_POINTER_WIDTH") == "64"
        && variable("CARGO_CFG_TARGET_ENDIAN") == "little";
    if is_supported {
        println!("cargo::rustc-cfg=stand_ins");
        for (soname, is_versioned) in LIBRARIES {
            build(soname, is_versioned);
        }
    }
}

fn build(soname: &str, is_versioned: bool) {
    let out = PathBuf::from(variable("OUT_DIR"));
    let list = fs::read_to_string(format!("{SHIM}/exports/{soname}.txt")).expect("a list exists");
    let exports: Vec<&str> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    let (object, script) = (out.join(format!("{soname}.o")), out.join(format!("{soname}.map")));
    compile(soname, &exports, &object);

    // All three libraries bind to the first `ptxray_forward`, so that a thread has one connection.
    let mut versions = "PTXRAY { global: ptxray_forward; };\n".to_owned();
    if is_versioned {
        versions += &format!("{soname} {{ global: {}; local: *; }};\n", exports.join("; "));
    }
    fs::write(&script, versions).expect("OUT_DIR is writable");

    // rustc passes the linker a version script of its own, and GNU ld cannot take both.
    let mut link = Command::new(env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".to_owned()));
    link.args(["-shared", "-s", "-Wl,--gc-sections,-z,nodelete", &format!("-Wl,-soname,{soname}")]);
    link.args(["-Xlinker", "--version-script", "-Xlinker"]).args([script, object]);
    run(link.args(["-ldl", "-lpthread", "-o"]).arg(out.join(soname)));
}

fn compile(soname: &str, exports: &[&str], object: &Path) {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.env("SONAME", soname).env("EXPORTS", exports.join(","));
    rustc.args(["--edition=2024", "--crate-type=staticlib", "--emit=obj", "--target"]);
    rustc.arg(variable("TARGET")).args(["-Copt-level=s", "-Cpanic=abort", "-Ccodegen-units=1"]);
    run(rustc.args(["-Clto", &format!("{SHIM}/lib.rs"), "-o"]).arg(object));
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn run(command: &mut Command) {
    let program = command.get_program().display().to_string();
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    assert!(status.success(), "{program} could not build the stand-ins for CUDA's libraries");
}
