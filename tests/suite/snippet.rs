//! Runs a few lines of PTX as the body of a kernel.

use serde_json::Value;

use crate::common::{Finished, ptxray_in};

/// The body has `%t` (the thread), `%b` (the block), `%out` and `%own` (the thread's word of `out`,
/// counted over the grid), the spare registers `%r0` to `%r9`, `%d0` to `%d3` and `%p0` to `%p3`, and
/// 64 shared words at `cells`, of which `%cell` is the thread's.
pub fn kernel(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n\
         .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);\n\
         .global .b8 format[4] = {{37, 100, 10, 0}};\n\
         .visible .entry snippet(.param .u64 out) {{\n\
         .reg .b32 %t, %b, %cell, %r<10>; .reg .b64 %out, %own, %d<4>; .reg .pred %p<4>;\n\
         .shared .align 16 .b32 cells[64];\n\
         mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %r0, %ntid.x; mad.lo.u32 %r0, %b, %r0, %t;\n\
         ld.param.u64 %out, [out]; mad.wide.u32 %own, %r0, 4, %out;\n\
         mov.u32 %cell, cells; mad.lo.u32 %cell, %t, 4, %cell;\n{body}\nret;\n}}\n"
    )
}

/// Prints `%r1` as a line.
pub const PRINT: &str = "{ .local .align 8 .b32 value; .param .b64 a; .param .b64 b; .param .b32 c;
    st.local.b32 [value], %r1; cvta.local.u64 %d2, value; cvta.global.u64 %d3, format;
    st.param.b64 [a], %d3; st.param.b64 [b], %d2; call (c), vprintf, (a, b); }";

/// `flags` are split at spaces. The report is JSON, and includes `out`.
pub fn run(body: &str, flags: &str) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("snippet.ptx"), kernel(body)).unwrap();
    let mut args = vec!["run", "snippet.ptx", "--format", "json", "--print", "out"];
    args.extend(flags.split(' '));
    ptxray_in(folder.path(), &args)
}

/// The kinds of the findings that are not notes.
pub fn kinds(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|f| f["severity"] != "note").map(|f| f["kind"].as_str().unwrap()).collect()
}
