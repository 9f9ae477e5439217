//! Control characters and markup in all that a user names stay text in all that we write.

use super::{Desk, PRINT, assert_refused, c_string, module, printing};

/// Commands to a terminal, overrides of direction, and markup.
const HOSTILE: &str = "\x1b[8m\x1b]0;t\x07\u{9b}\u{202e}\u{200f}\u{2028}\u{ffff}`|<b>{0}[a](b)";

/// `NAME.ptx` races, prints and fails an assertion, with the hostile text in every name and string.
fn hostile() -> (Desk, String) {
    let (desk, name) = (Desk::new(), format!("m{HOSTILE}\n$(id)"));
    let recorded: String =
        format!("{name}.cu").bytes().map(|byte| format!("\\{byte:03o}")).collect();
    let declarations = format!(
        "{}\n.extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);\n\
         .shared .b32 s;\n.file 1 \"{recorded}\"\n.file 2 \"gone/{recorded}.h\"\n\
         .section .debug_str {{ $name: .b8 {} }}",
        printing(HOSTILE),
        c_string(HOSTILE),
    );
    let body = format!(
        ".loc 1 1 0\nmov.u32 %r1, %tid.x;\n.loc 2 1 0, function_name $name, inlined_at 1 1 0\n\
         st.shared.u32 [s], %r1; /* {HOSTILE} */\n.loc 1 2 0\nsetp.ne.u32 %p, %r1, 0; @%p ret;\n{PRINT}\n\
         {{ .param .b64 t; .param .b32 n; st.param.b64 [t], %d1; st.param.b32 [n], 2;\n\
         call __assertfail, (t, t, n, t, t); }}"
    );
    let buffer = serde_json::to_string(HOSTILE).unwrap();
    desk.write(&format!("{name}.ptx"), module(&declarations, &body))
        .write(
            &format!("{name}.cu"),
            format!("__global__ void k() {{ f(\"{HOSTILE}\");\ng(\"{HOSTILE}\"); }}"),
        )
        .write(
            "launch.toml",
            format!(
                "buffers.{buffer} = {{ type = 'u8', len = 1 }}\n[[launch]]\ngrid = 1\nblock = 64"
            ),
        );
    (desk, name + ".ptx")
}

#[track_caller]
fn assert_inert(text: &str) {
    let is_active =
        |c: char| c.is_control() && !"\n\t".contains(c) || "\u{202e}\u{200f}\u{2028}".contains(c);
    assert!(!text.contains(is_active), "{text:?}");
    assert!(text.contains('␛'), "{text}");
}

#[test]
fn reports_and_errors() {
    let (desk, ptx) = hostile();
    desk.write("script", "list\ndisassemble\ncontinue\ninfo findings\nbacktrace\ninfo memory\n");
    desk.write("seen", HOSTILE);
    let option = format!("--{HOSTILE}");
    let lines: [&[&str]; _] = [
        &["run", &ptx, "--profile", "--printf-order", "--print", HOSTILE, "--bundle", HOSTILE],
        &["run", &ptx, "--explore", "2", "--printf-order"],
        &["run", &ptx, "--kernel", HOSTILE],
        &["run", &ptx, "--grid", HOSTILE],
        &["run", &option],
        &["diff", &ptx, &ptx],
        &["explain", &ptx, "--observed", "seen"],
        &["debug", &ptx, "--script", "script"],
        &["replay", &ptx],
        &["replay", &ptx, "--format", "junit"],
    ];
    for words in lines {
        let mut command = crate::common::command(&desk.path(""), words);
        let seen = crate::common::finish(command.env("CLICOLOR_FORCE", "1")).transcript();
        let own_styles = regex_lite::Regex::new("\x1b\\[([0-79][0-9;]*)?m").unwrap();
        assert_inert(&own_styles.replace_all(&seen, ""));
    }
}

#[test]
fn markdown_has_markup_only_in_code() {
    let (desk, ptx) = hostile();
    let markdown = desk.run_words(&["explain", &ptx, "--format", "markdown"]).stdout;
    assert_inert(&markdown);
    let prose = markdown.split("```").step_by(2).flat_map(|text| text.split('`').step_by(2));
    for text in prose {
        assert!(!text.contains("<b>") && !text.contains("[a]("), "{text}");
    }
}

#[test]
fn junit_and_sarif_have_no_markup_of_the_users() {
    let (desk, ptx) = hostile();
    desk.run_words(&["replay", &ptx, "--junit", "r.xml", "--sarif", "r.sarif"]);
    let xml = desk.read("r.xml");
    assert!(xml.contains("&lt;b&gt;") && !xml.contains("<b>") && !xml.contains('\u{ffff}'));
    let sarif: serde_json::Value = serde_json::from_str(&desk.read("r.sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][1];
    let message = result["message"]["text"].as_str().unwrap();
    assert_inert(message);
    assert!(message.contains("{{0}}") && !message.contains("[a](b)"), "{message}");
    let uri =
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap();
    assert!(uri.chars().all(|c| c.is_ascii_alphanumeric() || "%/.-_".contains(c)), "{uri}");
}

#[test]
fn a_buffers_name_cannot_write_outside_the_folder() {
    let desk = Desk::new();
    desk.write("k.ptx", module("", ""));
    for name in ["../x", r"..\x", desk.path("x").to_str().unwrap()] {
        desk.write(
            "k.toml",
            format!("buffers.'{name}' = {{ type = 'u8', len = 1 }}\n[[launch]]\nblock = 1"),
        );
        assert_refused(&desk.run("run k.ptx --save out"), "cannot name a buffer");
        assert!(!desk.path("x.npy").exists());
    }
}

#[test]
fn a_compiler_is_given_no_word_of_the_users() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::new();
    let words = desk.path("words");
    let script = format!(
        "#!/bin/sh\necho \"$@\" >> '{}'\necho 'input.cu(1): error: {HOSTILE}'\nexit 1\n",
        words.display()
    );
    desk.write("nvcc", script);
    std::fs::set_permissions(desk.path("nvcc"), PermissionsExt::from_mode(0o755)).unwrap();
    for name in ["-oUSER.cu", "@USER.cu", "a 'b\" $(USER) `USER`/k.cu"] {
        desk.write(name, "__global__ void k() {}\n");
        let flags = ["run", "--compiler", "./nvcc", "-I", "$(USER)", "-DUSER=$(USER)", "--", name];
        let end = desk.run_words(&flags);
        assert_refused(&end, "does not compile");
        assert_inert(&end.stderr);
    }
    let words = desk.read("words");
    assert!(words.contains("input.cu") && !words.contains("USER"), "{words}");
}
