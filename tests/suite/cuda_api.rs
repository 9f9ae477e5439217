//! The stand-ins for CUDA's libraries, driven by a client that needs no toolkit (`tests/cuda/`).
#![cfg(stand_ins)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::common::{Finished, command, finish, root};

pub static CLIENT: LazyLock<String> = LazyLock::new(|| {
    let client = format!("{}/cuda-client", env!("CARGO_TARGET_TMPDIR"));
    let mut rustc = Command::new(std::env::var("RUSTC").unwrap_or_else(|_| "rustc".into()));
    let built =
        finish(rustc.args(["--edition=2024", "client.rs", "-o", &client]).current_dir(data()));
    assert_eq!(built.code, Some(0), "{}", built.stderr);
    client
});

fn data() -> PathBuf {
    root().join("tests/cuda")
}

fn exec(program: &[&str]) -> Finished {
    finish(&mut command(&data(), &[&["exec", "--"], program].concat()))
}

fn play(runtime: &str, script: &Path) -> Finished {
    exec(&[&CLIENT, runtime, script.to_str().unwrap()])
}

/// For what no GPU can tell. Each call's result must be the one that the script gives.
fn play_text(script: &str) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    let script: String = script.lines().map(|line| format!("{}\n", line.trim())).collect();
    fs::write(&file, &script).unwrap();
    let finished = play("13", file.path());
    assert_eq!(finished.stdout, script, "{}", finished.stderr);
    finished
}

#[test]
fn every_call_gives_what_it_gave_on_an_h100() {
    let mut differences = String::new();
    for entry in fs::read_dir(data().join("calls")).unwrap() {
        let script = entry.unwrap().path();
        let recorded = fs::read_to_string(&script).unwrap();
        for runtime in ["12", "13"] {
            let Finished { stdout, stderr, .. } = play(runtime, &script);
            let name = format!("{} with CUDA {runtime}", script.display());
            let diff = similar::TextDiff::from_lines(&recorded, &stdout);
            differences +=
                &diff.unified_diff().context_radius(0).header(&name, "ptxray").to_string();
            differences.extend(stderr.lines().filter(|line| line.starts_with("ptxray:")));
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn a_call_that_is_not_implemented_fails_and_is_named_once() {
    let finished = play_text(
        "cudaIpcGetMemHandle _ 0 -> 801
         cudaIpcGetMemHandle _ 0 -> 801
         cudaGetLastError -> 801
         cuMemCreate _ 0 0 0 -> 801",
    );
    let said: Vec<&str> =
        finished.stderr.lines().filter(|line| line.starts_with("ptxray:")).collect();
    assert_eq!(
        said,
        [
            "ptxray: cudaIpcGetMemHandle is not implemented, and returns cudaErrorNotSupported",
            "ptxray: cuMemCreate is not implemented, and returns CUDA_ERROR_NOT_SUPPORTED",
        ]
    );
}

#[test]
fn a_static_runtime_is_told_to_relink_and_nvrtc_is_not() {
    let (runtime, nvrtc) = ("0x4ae7f45b6cfbd56b 0xf99dfd1239d98789", "0x41cce63ad35191da 0");
    for (table, is_told, code) in [(runtime, true, 2), (nvrtc, false, 0)] {
        let finished = play_text(&format!("cuGetExportTable _ [ {table} ] -> 801"));
        let outcome = (finished.stderr.contains("`nvcc -cudart shared`"), finished.code);
        assert_eq!(outcome, (is_told, Some(code)), "{}", finished.stderr);
    }
}

#[test]
fn stale_handles_and_wild_pointers_are_errors() {
    play_text(
        "cudaStreamCreate >s -> 0
         cudaEventCreate >e -> 0
         cudaStreamSynchronize $e -> 400
         cudaStreamDestroy $s -> 0
         cudaStreamSynchronize $s -> 400
         cudaMalloc 64 4 -> 1
         cuModuleLoadData _ 64 -> 1
         cudaGraphCreate >g 0 -> 0
         cudaGraphAddEmptyNode _ $g [ 0 ] -1 -> 1
         cudaGraphGetNodes $g _ [ -1 ] -> 1
         cudaMallocPitch _ _ -1 -1 -> 1",
    );
}

#[test]
fn a_wild_count_costs_no_memory() {
    let script = tempfile::NamedTempFile::new().unwrap();
    let call = "cudaLaunchKernelExC [ { 1*6 } 0 0 [ 0 ] 8000000 ] 0 0 -> 1\n";
    fs::write(&script, call).unwrap();
    let line = r#""$0" 13 "$1" && grep VmHWM /proc/$PPID/status"#;
    let said = exec(&["sh", "-c", line, &CLIENT, script.path().to_str().unwrap()]).stdout;
    let peak = said.strip_prefix(call).and_then(|status| status.split_whitespace().nth(1));
    assert!(peak.is_some_and(|kib| kib.parse::<u64>().unwrap() < 256 << 10), "{said}");
}

#[test]
fn an_array_outlives_a_free_that_is_refused() {
    play_text(
        "cudaMallocArray >a [ { 32 0 0 0 2 } ] 4 4 0 -> 0
         cudaStreamCreate >s -> 0
         cudaStreamBeginCapture $s 0 -> 0
         cudaFreeArray $a -> 900
         cudaStreamEndCapture $s _ -> 901
         cudaFreeArray $a -> 0",
    );
}

#[test]
fn the_socket_and_the_libraries_are_private_and_go_with_the_program() {
    let line = r#"cd "$(dirname "$PTXRAY_SOCKET")" && test -f libcuda.so.1 && stat -c %a . && pwd"#;
    let said = exec(&["sh", "-c", line]).stdout;
    let folder = said.strip_prefix("700\n").map(|folder| Path::new(folder.trim_end()));
    assert!(folder.is_some_and(|folder| !folder.exists()), "{said}");
}

#[test]
fn a_linker_joins_pieces_of_ptx() {
    let folder = tempfile::tempdir().unwrap();
    let head = ".version 7.0\n.target sm_80\n.address_size 64\n";
    let caller = ".extern .func set();\n.visible .entry run() { call set; ret; }";
    let callee =
        ".visible .global .u32 value;\n.visible .func set() { st.global.u32 [value], 42; ret; }";
    let [caller, callee] = [("caller", caller), ("callee", callee)].map(|(name, text)| {
        fs::write(folder.path().join(name), format!("{head}{text}")).unwrap();
        folder.path().join(name).display().to_string()
    });
    play_text(&format!(
        r#"cudaFree 0 -> 0
           cuLinkCreate_v2 0 0 0 >linker -> 0
           cuLinkAddFile_v2 $linker 1 "{caller}" 0 0 0 -> 0
           cuLinkAddFile_v2 $linker 1 "{callee}" 0 0 0 -> 0
           cuLinkComplete $linker >image 0 -> 0
           cuModuleLoadData >module $image -> 0
           cuModuleGetFunction >run $module "run" -> 0
           cuLaunchKernel $run 1 1 1 1 1 1 0 0 0 0 -> 0
           cuModuleGetGlobal_v2 >value 0 $module "value" -> 0
           cuMemcpyDtoH_v2 ? $value 4 -> 0, 42"#
    ));
}

#[test]
fn nodes_of_a_graph_race_unless_an_edge_orders_them() {
    for (dependencies, races) in [("0 0", true), ("[ $first ] 1", false)] {
        let finished = play_text(&format!(
            "cudaMalloc >p 4 -> 0
             cudaGraphCreate >g 0 -> 0
             cudaGraphAddEmptyNode >root $g 0 0 -> 0
             cudaGraphAddMemsetNode >first $g [ $root ] 1 [ $p 0 {{ 1 4 }} 1 1 ] -> 0
             cudaGraphAddEmptyNode _ $g [ $first ] 1 -> 0
             cudaGraphAddMemsetNode _ $g {dependencies} [ $p 0 {{ 2 4 }} 1 1 ] -> 0
             cudaGraphInstantiate >x $g 0 -> 0
             cudaGraphLaunch $x 0 -> 0
             cudaGraphLaunch $x 2 -> 0
             cudaMemset $p 3 4 -> 0
             cudaFree $p -> 0"
        ));
        assert_eq!(finished.stderr.contains("data-race"), races, "{}", finished.stderr);
    }
}

#[test]
fn a_host_node_orders_later_calls_and_no_other_branch() {
    for (dependencies, races) in [("0 0", true), ("[ $host ] 1", false)] {
        let finished = play_text(&format!(
            "cudaMalloc >p 8 -> 0
             cudaStreamCreateWithFlags >s 1 -> 0
             cudaGraphCreate >g 0 -> 0
             cudaGraphAddMemsetNode >first $g 0 0 [ $p 0 {{ 1 4 }} 2 1 ] -> 0
             cudaGraphAddHostNode >host $g [ $first ] 1 [ &note 1 ] -> 0
             cudaGraphAddMemsetNode _ $g {dependencies} [ $p 0 {{ 2 4 }} 1 1 ] -> 0
             cudaGraphInstantiate >x $g 0 -> 0
             cudaGraphLaunch $x $s -> 0
             cudaMemset $p+4 3 4 -> 0
             cudaFree $p -> 0"
        ));
        assert_eq!(finished.stderr.contains("data-race"), races, "{}", finished.stderr);
    }
}

#[test]
fn a_host_function_behind_a_waiting_kernel_is_named() {
    let finished = play_text(
        r#"cudaMalloc >p 8 -> 0
           cudaMemset $p 0 8 -> 0
           cuModuleLoad >module "gpu.ptx" -> 0
           cuModuleGetFunction >take $module "take" -> 0
           cuLaunchKernel $take 1 1 1 1 1 1 0 0 [ [ $p ] [ $p+4 ] ] 0 -> 0
           cudaLaunchHostFunc 0 &note 1 -> 0"#,
    );
    let is_named = finished.stderr.contains("a host function is enqueued behind a kernel");
    assert_eq!((is_named, finished.code), (true, Some(1)), "{}", finished.stderr);
}

#[test]
fn programs_that_never_call_cuda_are_unharmed() {
    let finished = exec(&["sh", "-c", "echo one | cat; echo two >&2; exit 7"]);
    assert_eq!((finished.code, &*finished.stdout), (Some(7), "one\n"));
    assert!(finished.stderr.starts_with("two\n"), "{}", finished.stderr);
}

#[test]
fn each_process_has_a_device_of_its_own() {
    let scripts = ["calls/assertion.calls", "calls/last_error.calls"];
    let line = scripts.map(|script| format!("'{}' 13 {script}", *CLIENT)).join("; ");
    let recorded = scripts.map(|script| fs::read_to_string(data().join(script)).unwrap());
    assert_eq!(exec(&["sh", "-c", &line]).stdout, recorded.concat());
}

#[test]
fn an_overrun_of_shared_memory_does_not_land_in_a_neighbour() {
    for allocate in ["cudaMallocManaged", "cudaHostAlloc"] {
        let finished = play_text(&format!(
            r#"{allocate} >above 4096 1 -> 0
               {allocate} >p 4096 1 -> 0
               {allocate} >below 4096 1 -> 0
               cuModuleLoad >module "gpu.ptx" -> 0
               cuModuleGetFunction >run $module "move_at" -> 0
               cuLaunchKernel $run 1 1 1 1 1 1 0 0 [ [ $p ] [ $p ] [ 4096 ] ] 0 -> 0
               cuLaunchKernel $run 1 1 1 1 1 1 0 0 [ [ $p ] [ $p ] [ -4 ] ] 0 -> 0"#
        ));
        let report = finished.stderr;
        assert!(
            report.contains("read past the end") && report.contains("seen 2 times"),
            "{report}"
        );
    }
}

#[test]
fn a_crash_gets_a_hint_and_no_leaks() {
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, "cudaMalloc >p 4 -> 0\n").unwrap();
    for (signal, has_crashed) in [("SEGV", true), ("CONT", false)] {
        let line = format!(r#"ulimit -c 0; "$0" 13 "$1"; kill -{signal} $$"#);
        let report = exec(&["sh", "-c", &line, &CLIENT, script.path().to_str().unwrap()]).stderr;
        let said = ["note[leak]", "the host's code crashed"].map(|words| report.contains(words));
        assert_eq!(said, [!has_crashed, has_crashed], "{report}");
    }
}

#[test]
fn a_built_program_is_explained_by_the_launch_or_the_call_at_fault() {
    let folder = tempfile::tempdir().unwrap();
    let on = |subcommand: &[&str], calls: &str| {
        let script = folder.path().join("script");
        let start = "include register.calls\nlet one 0x100000001\ncudaMalloc >p 4\n";
        fs::write(&script, format!("{start}cudaMemset $p 0 4\n{calls}")).unwrap();
        let words = [subcommand, &["--", &CLIENT, "13", script.to_str().unwrap()]].concat();
        finish(command(&data(), &words).env("XDG_CACHE_HOME", folder.path()))
    };
    let two_threads = "cudaLaunchKernel $add $one 1 0x100000002 1 [ [ $p ] [ 1 ] ] 0 0\n";
    let answer = on(&["explain", "--format", "json"], two_threads).json();
    assert_eq!([&answer["verdict"], &answer["findings"][0]["kind"]], ["bug", "out-of-bounds"]);

    // The next chunk is brought in while the kernel may still work on the last.
    let refilled_early = "cudaStreamCreate >fill\ncudaStreamCreate >work\n\
        cudaLaunchKernel $add $one 1 $one 1 [ [ $p ] [ 1 ] ] 0 $work\n\
        cudaMemsetAsync $p 7 4 $fill\n";
    assert!(on(&["explain"], refilled_early).stdout.contains("error[data-race]"));
    assert!(on(&["run", "--explore", "1"], refilled_early).stderr.contains("no launch by itself"));
    let waited =
        refilled_early.replace("cudaMemsetAsync", "cudaStreamSynchronize $work\ncudaMemsetAsync");
    assert_eq!(on(&["run"], &waited).code, Some(0));
}
