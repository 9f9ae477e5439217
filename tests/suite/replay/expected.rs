use super::*;

/// The kernel leaves 0, 2, 4, 6 in `x`.
fn expecting(keys: &str) -> Folder {
    let launch = format!("expect.x = {{ {keys} }}\n{TWICE_LAUNCH}");
    Folder::with(&[("k.ptx", KERNELS), ("k.toml", &launch), ("plain.toml", TWICE_LAUNCH)])
}

#[test]
fn tolerances_add_up_as_numpys_do() {
    for (keys, code) in [
        ("values = [-0.0, 2, 4, 6]", 0),
        ("values = [0, 2, 4, 8]", 1),
        ("values = [0, 2, 4, 8], atol = 2", 0),
        ("values = [0, 2, 4, 8], rtol = 0.25", 0),
        ("values = [0, 2, 4, 8], rtol = 0.125, atol = 0.5", 1),
        ("values = [0, 2, 4, 8], rtol = 0.125, atol = 1", 0),
        ("values = [0, 2, 4, inf], rtol = 1", 1),
        ("values = [0, 2, 4, nan], atol = 100", 1),
        ("fill = 3, atol = 3", 0),
        ("fill = 3, atol = 2", 1),
        ("values = [0, 2, 4]", 2),
        ("fill = 0, atol = -1", 2),
        ("atol = 1", 2),
    ] {
        assert_eq!(expecting(keys).ptxray("run k.ptx --no-check").code, Some(code), "{keys}");
    }
}

#[test]
fn a_wrong_result_names_its_first_element_and_fails_a_batch() {
    let folder = expecting("values = [0, 2, 5, 7]");
    let run = folder.ptxray("run k.ptx").stderr;
    assert!(run.contains("error[wrong-result]: `x[2]` is 4.0, and the launch file expects 5.0"));
    assert!(run.contains("differs in 2 of 4 elements"), "{run}");
    expect(folder.replay("k.ptx --kernel twice"), 1, &["k.ptx twice completed failed"]);
}

#[test]
fn an_array_is_compared_in_the_buffers_type_and_travels_in_a_bundle() {
    let folder = expecting("file = 'saved/wide.npy'");
    folder.ptxray("run k.ptx --launch plain.toml --buffer wide=f64[]=0,2,4,6 --save saved");
    assert_eq!(folder.ptxray("run k.ptx --bundle b").code, Some(0));
    fs::remove_dir_all(folder.path("saved")).unwrap();
    assert_eq!(folder.ptxray("run k.ptx").code, Some(2));
    assert_eq!(folder.ptxray("run b").code, Some(0));
    assert_eq!(folder.ptxray("run b --buffer x=f32[4]=1").code, Some(1));
}
