//! `--fmad` against an H100's recordings, and against what ptxas 13.0 emits for each pattern.

use std::fmt::Write;
use std::fs;

use sha2::{Digest, Sha256};

use crate::common::{self, ptxray, ptxray_in, root};

/// Each product has more digits than fit, and each sum cancels, so every way to round differs.
const INPUTS: [f32; 4] = [1.1, 2.3, -2.53, 1.000_000_4];

/// Code that leaves its result in `r`, and the value of the machine code that ptxas makes of it.
fn patterns() -> Vec<(&'static str, f32)> {
    let [a, b, c, d] = INPUTS;
    let (fused, apart) = (a.mul_add(b, c), a * b + c);
    let (first_fused, second_fused) = (a.mul_add(b, c * d), c.mul_add(d, a * b));
    assert!(fused != apart && first_fused != second_fused && second_fused != a * b + c * d);
    vec![
        ("mul.f32 p,a,b; add.f32 r,p,c;", fused),
        ("mul.f32 p,a,b; neg.f32 q,c; sub.f32 r,p,q;", fused),
        ("mul.f32 p,a,b; neg.f32 q,c; sub.f32 r,q,p;", -fused),
        ("mul.f32 p,a,b; neg.f32 q,p; sub.f32 r,q,c;", -fused),
        ("mul.f32 p,a,b; mov.b32 q,p; add.f32 r,c,q;", fused),
        ("mul.ftz.f32 p,a,b; add.ftz.f32 r,p,c;", fused),
        ("mul.f32 a,a,b; add.f32 r,a,c;", fused),
        ("mul.f32 p,a,b; mov.f32 a,c; mov.f32 q,d; mov.f32 s,d; add.f32 r,p,a;", fused),
        ("mul.f32 p,a,b; bar.sync 0; add.f32 r,p,c;", fused),
        ("mul.f32 p,a,b; bra.uni L; L: add.f32 r,p,c;", fused),
        ("mul.f32 p,a,b; mov.f32 r,d; @!g add.f32 r,p,c;", fused),
        ("mul.f32 p,a,b; add.f32 r,p,c; add.f32 q,p,d; st.global.f32 [o+20],q;", fused),
        ("mul.f32 p,a,b; mul.f32 q,c,d; add.f32 r,p,q;", first_fused),
        ("mul.f32 p,a,b; mul.f32 q,c,d; add.f32 r,q,p;", second_fused),
        ("mul.f32 p,a,b; mul.f32 q,c,d; add.f32 r,p,q; st.global.f32 [o+20],p;", second_fused),
        (
            "mul.f32 p,a,b; mul.f32 q,c,d; add.f32 r,p,q; add.f32 s,p,d; st.global.f32 [o+20],s;",
            second_fused,
        ),
        ("mul.f32 p,a,b; add.f32 r,p,c; st.global.f32 [o+20],p;", apart),
        ("mul.rn.f32 p,a,b; add.f32 r,p,c;", apart),
        ("mul.f32 p,a,b; add.rn.f32 r,p,c;", apart),
        ("mul.ftz.f32 p,a,b; add.f32 r,p,c;", apart),
        ("mul.f32 p,a,b; abs.f32 q,p; add.f32 r,q,c;", apart),
        ("mul.f32 p,a,b; @g ret; add.f32 r,p,c;", apart),
        ("mov.f32 p,d; @!g mul.f32 p,a,b; add.f32 r,p,c;", apart),
    ]
}

fn results(target: &str, bodies: &[&str]) -> Vec<f32> {
    let folder = tempfile::tempdir().unwrap();
    let mut ptx = format!(".version 8.0\n.target {target}\n.address_size 64\n");
    let mut plan = String::from("module = 'k.ptx'\nfmad = true\n");
    for (at, body) in bodies.iter().enumerate() {
        let _ = writeln!(
            ptx,
            ".entry k{at}(.param .u64 out) {{ .reg .f32 a,b,c,d,p,q,r,s; .reg .u64 o; .reg .pred g;
            ld.param.u64 o,[out]; ld.global.v4.f32 {{a,b,c,d}},[o]; setp.gt.f32 g,c,d;
            {body} st.global.f32 [o+16],r; ret; }}"
        );
        let [a, b, c, d] = INPUTS;
        let _ = writeln!(
            plan,
            "[buffers.x{at}]\ntype = 'f32'\nvalues = [{a}, {b}, {c}, {d}, 0, 0]
            [[launch]]\nkernel = 'k{at}'\ngrid = 1\nblock = 1\nargs = ['x{at}']"
        );
    }
    fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    fs::write(folder.path().join("k.toml"), plan).unwrap();
    let run = ptxray_in(folder.path(), &["run", "k.toml", "--save", "."]);
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    let result = |at| {
        let (_, bytes) = common::saved(&folder.path().join(format!("x{at}.npy")));
        f32::from_le_bytes(bytes.as_chunks().0[4])
    };
    (0..bodies.len()).map(result).collect()
}

#[test]
fn products_fuse_where_ptxas_fuses_them() {
    let (bodies, wanted): (Vec<_>, Vec<_>) = patterns().into_iter().unzip();
    for ((body, got), wanted) in bodies.iter().zip(results("sm_80", &bodies)).zip(wanted) {
        assert_eq!(got, wanted, "{body}");
    }
}

#[test]
fn a_debug_build_is_never_fused() {
    let [a, b, c, _] = INPUTS;
    assert_eq!(results("sm_80, debug", &["mul.f32 p,a,b; add.f32 r,p,c;"]), [a * b + c]);
}

/// Without the flag these agree only within a tolerance.
#[test]
fn fused_builds_give_the_hardware_s_bits_in_as_many_steps() {
    for case in ["tests/cases/fft_butterflies", "tests/cases/libm_double_pricing"] {
        let saved = tempfile::tempdir().unwrap();
        let plain = ["run", case, &format!("{case}/nvcc13-O3.ptx"), "--format", "json"];
        let fused = [&plain[..], &["--fmad", "--save", saved.path().to_str().unwrap()]].concat();
        assert_eq!(ptxray(&fused).json()["stats"], ptxray(&plain).json()["stats"]);
        let recorded = fs::read_to_string(root().join(case).join("h100.json")).unwrap();
        let recorded: serde_json::Value = serde_json::from_str(&recorded).unwrap();
        for (name, digest) in recorded["nvcc13-O3"]["buffers"].as_object().unwrap() {
            let (_, bytes) = common::saved(&saved.path().join(format!("{name}.npy")));
            assert_eq!(format!("{:x}", Sha256::digest(bytes))[..16], *digest, "{case}: {name}");
        }
    }
}
