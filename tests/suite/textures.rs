//! What is reported about textures and surfaces. Their values are tested by recorded cases.

use std::fs;

use crate::common::{Finished, ptxray_in};

const BUFFERS: &str = r#"
    [[launch]]
    block = 4
    args = ["out"]
    [buffers]
    texels = { type = "f32", values = [10, 20, 30, 40] }
    unwritten = { type = "f32", len = 4 }
    out = { type = "f32", len = 4 }
"#;
const TEXTURE: &str = "[textures]\nimage = { buffer = 'texels' }\n";
const SURFACE: &str = "[surfaces]\ncanvas = { buffer = 'texels', size = [2, 2] }\n";
const FETCH: &str = "tex.1d.v4.f32.s32 {value, _, _, _}, [image, {t}];";

/// Runs four threads, each of which ends by storing `value`.
fn run(body: &str, tables: &str, flags: &[&str]) -> Finished {
    let ptx = format!(
        ".version 7.8\n.target sm_80\n.address_size 64
        .global .texref image;
        .global .surfref canvas;
        .global .samplerref smooth = {{ filter_mode = linear }};
        .entry k(.param .u64 out) {{
            .reg .b32 t, x, value; .reg .b64 to; .reg .pred p;
            mov.u32 t, %tid.x;
            {body}
            ld.param.u64 to, [out];
            mad.wide.u32 to, t, 4, to;
            st.global.b32 [to], value;
        }}"
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    fs::write(folder.path().join("launch.toml"), format!("{BUFFERS}{tables}")).unwrap();
    ptxray_in(folder.path(), &[&["run", "k.ptx", "--launch", "launch.toml"], flags].concat())
}

fn kinds(body: &str, tables: &str) -> Vec<String> {
    let report = run(body, tables, &["--format", "json"]).json();
    assert_eq!(report["status"], "completed");
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|finding| finding["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_surface_access_past_its_row_is_out_of_bounds_though_inside_the_buffer() {
    let load = |mode| format!("shl.b32 x, t, 2; suld.b.2d.b32.{mode} value, [canvas, {{x, 0}}];");
    assert_eq!(kinds(&load("trap"), SURFACE), ["out-of-bounds"]);
    assert!(run(&load("trap"), SURFACE, &[]).transcript().contains("reads 4 bytes at x = 8"));
    assert!(kinds(&load("zero"), SURFACE).is_empty());
}

#[test]
fn a_surface_coordinate_in_texels_is_misaligned() {
    assert_eq!(kinds("suld.b.2d.b32.trap value, [canvas, {t, 0}];", SURFACE), ["misaligned"]);
}

#[test]
fn a_fetch_races_with_a_write_to_the_same_memory() {
    let body = "xor.b32 x, t, 1; tex.1d.v4.f32.s32 {value, _, _, _}, [image, {x}];
                shl.b32 x, t, 2; sust.b.2d.b32.zero [canvas, {x, 0}], t;";
    assert_eq!(kinds(body, &format!("{TEXTURE}{SURFACE}")), ["data-race"]);
}

#[test]
fn an_unwritten_texel_is_undefined() {
    assert_eq!(kinds(FETCH, &TEXTURE.replace("texels", "unwritten")), ["uninitialized-read"]);
    assert!(kinds(FETCH, TEXTURE).is_empty());
}

#[test]
fn a_separate_sampler_filters_as_it_is_declared() {
    let body = "tex.1d.v4.f32.f32 {value, _, _, _}, [image, smooth, {1.25}];
                setp.ne.f32 p, value, 17.5; @p trap;
                istypep.surfref p, image; @p trap;
                istypep.texref p, image; @!p trap;";
    assert!(kinds(body, "[textures]\nimage = { buffer = 'texels', size = [4] }").is_empty());
}

#[test]
fn what_cannot_be_bound_is_an_error_with_its_cause() {
    let texture = |keys| format!("[textures]\nimage = {{ buffer = 'texels', {keys} }}");
    for (tables, cause) in [
        (String::new(), "`image` is bound to no texture"),
        (texture("size = [4, 2]"), "its texels take 32 bytes, and `texels` has 16"),
        (texture("size = [4294967295, 4294967295, 9]"), "and `texels` has 16"),
        (texture("channels = 3"), "1, 2 or 4 channels"),
        (texture("size = [2, 2], pitch = 4"), "at least 8"),
        (texture("size = [2], levels = 0"), "1 to 2 levels"),
        (texture("normalized_read = true"), "only 8-bit and 16-bit integers"),
        (SURFACE.replace(" }", ", filter = 'linear' }"), "a surface is not sampled"),
    ] {
        let finished = run(FETCH, &tables, &[]);
        assert_eq!(finished.code, Some(2), "{tables}");
        assert!(finished.transcript().contains(cause), "{}", finished.transcript());
    }
}
