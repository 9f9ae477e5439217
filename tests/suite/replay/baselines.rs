use super::*;

const STORE: &str = "    st.global.u32 [%rd1], %r1;\n";

#[test]
fn only_new_findings_fail_wherever_the_old_ones_move() {
    let folder = Folder::with(&[("k.ptx", KERNELS), ("launch.toml", RACY_LAUNCH)]);
    folder.ptxray("replay k.ptx --write-baseline known.json");
    let moved = format!("\n\n// moved\n{}", KERNELS.replace("%rd", "%address"));
    folder.write("new/m.ptx", &moved);
    folder.write("new/launch.toml", &RACY_LAUNCH.replace("block = 2", "block = 64"));
    let replay = || folder.replay("new --kernel racy --baseline known.json");
    expect(replay(), 0, &["new/m.ptx racy completed known"]);

    folder.write("new/m.ptx", &KERNELS.replace(STORE, &format!("{STORE}bar.sync 0;\n{STORE}")));
    expect(replay(), 1, &["new/m.ptx racy completed failed"]);
}

#[test]
fn a_kernel_that_cannot_finish_can_be_accepted() {
    let folder = Folder::with(&[("k.ptx", ENDLESS), ("k.toml", ENDLESS_LAUNCH)]);
    let replay = |flag| folder.replay(&format!("k.ptx --max-steps 10 {flag} known.json"));
    expect(replay("--write-baseline"), 2, &["k.ptx endless limit unchecked"]);
    expect(replay("--baseline"), 0, &["k.ptx endless limit known"]);
}
