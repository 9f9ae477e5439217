//! Several modules as one program, as `nvcc -rdc` makes them.

use serde_json::json;

use crate::common::{Finished, ptxray_in};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// Each module has a private `own`, and they share `total` and `add`.
const CALLER: &str = "
.extern .global .u32 total;
.extern .func (.param .u32 sum) add(.param .u32 value);
.global .u32 own = 100;
.visible .entry caller(.param .u64 out) {
    .reg .b32 %r<4>; .reg .b64 %out;
    ld.global.u32 %r0, [own];
    { .param .u32 value; .param .u32 sum; st.param.u32 [value], %r0;
      call (sum), add, (value); ld.param.u32 %r1, [sum]; }
    ld.global.u32 %r2, [total];
    ld.param.u64 %out, [out];
    st.global.v2.u32 [%out], {%r1, %r2};
}";

const LIBRARY: &str = "
.visible .global .u32 total = 5;
.global .u32 own = 20;
.visible .func (.param .u32 sum) add(.param .u32 value) {
    .reg .b32 %r<3>;
    ld.param.u32 %r0, [value]; ld.global.u32 %r1, [own]; add.u32 %r0, %r0, %r1;
    red.global.add.u32 [total], %r0;
    st.param.u32 [sum], %r0;
}";

fn run(modules: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let names: Vec<String> = (0..modules.len()).map(|index| format!("part{index}.ptx")).collect();
    for (name, text) in names.iter().zip(modules) {
        std::fs::write(folder.path().join(name), format!("{HEADER}{text}\n")).unwrap();
    }
    let flags = "--grid 1 --block 1 --arg out=u32[2] --print out --format json".split(' ');
    let args: Vec<&str> =
        ["run"].into_iter().chain(names.iter().map(String::as_str)).chain(flags).collect();
    ptxray_in(folder.path(), &args)
}

#[test]
fn externs_bind_across_modules_and_private_names_do_not() {
    for modules in [[CALLER, LIBRARY], [LIBRARY, CALLER]] {
        assert_eq!(run(&modules).json()["buffers"]["out"], json!([120, 125]));
    }
}

#[test]
fn a_missing_module_is_named_by_what_it_would_define() {
    let alone = run(&[CALLER]);
    assert_eq!(alone.code, Some(2));
    assert!(alone.stderr.contains("no module defines the function `add`"), "{}", alone.stderr);
}
