use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::parse;
use crate::error::Result;
use crate::ptx::ast::*;
use crate::ptx::{Source, Space, Type};

const EVERY_RULE: &str = include_str!("every_rule.ptx");

fn parse_text(text: &str) -> Result<Module> {
    parse(Source::new("t.ptx", text))
}

/// The body starts on line 2.
fn parse_body(body: &str) -> Result<Module> {
    parse_text(&format!(".version 8.0 .target sm_80 .entry k() {{\n{body}\n}}\n"))
}

fn first_instruction<'a>(module: &'a Module, arena: &'a Arena) -> Instruction<'a> {
    match module.statements(&module.functions[0], arena).remove(0) {
        Statement::Instruction(instruction) => instruction,
        other => panic!("{other:?} is no instruction"),
    }
}

fn show(module: &Module, operands: &[Operand]) -> String {
    let one = |operand: &Operand| match &operand.kind {
        OperandKind::Name(name) => module.text(*name).to_owned(),
        OperandKind::Offset(name, by) => format!("offset({} {by})", module.text(*name)),
        OperandKind::Element(name, at) => {
            format!("element({} {})", module.text(*name), show(module, &[**at]))
        }
        OperandKind::Not(name) => format!("not({})", module.text(*name)),
        OperandKind::Minus(name) => format!("minus({})", module.text(*name)),
        OperandKind::Number(number) => format!("{number:?}"),
        OperandKind::Sink => "sink".to_owned(),
        OperandKind::Vector(items) => format!("vector({})", show(module, items)),
        OperandKind::Pair(items) => format!("pair({})", show(module, &items[..])),
        OperandKind::Address(items) => format!("address({})", show(module, items)),
        OperandKind::List(items) => format!("list({})", show(module, items)),
    };
    operands.iter().map(one).collect::<Vec<_>>().join(" ")
}

fn fold(expression: &str) -> Number {
    let module = parse_body(&format!("mov {expression};")).unwrap();
    let arena = Arena::new();
    match first_instruction(&module, &arena).operands[..] {
        [Operand { kind: OperandKind::Number(number), .. }] => number,
        _ => panic!("{expression} is no number"),
    }
}

#[test]
fn one_rule_reads_every_instruction() {
    for (mnemonic, operands, expected) in [
        ("ret", "", ""),
        ("mov.u32", "%r1, %tid.x", "%r1 %tid.x"),
        ("ld.global.L2::128B.b32", "$a, [%r+-8]", "$a address(offset(%r -8))"),
        ("ld.const[2].b32", "a, [b - 8 + 2*2].unified", "a address(offset(b -4))"),
        ("cvt.rn .f32 .s32", "a, b[%r1 + 1]", "a element(b offset(%r1 1))"),
        ("tcgen05.ld.sync.aligned.16x64b.x1.b32", "{a}, [16]", "vector(a) address(Integer(16))"),
        ("setp.lt.and.s32", "p|_, WARP_SZ, (1), !q", "pair(p sink) Integer(32) Integer(1) not(q)"),
        ("vmad.s32.s32.s32", "a, -b.h0, W, !0", "a minus(b.h0) W Integer(1)"),
        ("call.uni", "(r), f, (1), ()", "list(r) f list(Integer(1)) list()"),
        ("tex.2d", "{a, b}|p, [t, {x, y}]", "pair(vector(a b) p) address(t vector(x y))"),
    ] {
        let text = format!("@!p {mnemonic} {operands};");
        let module = parse_body(&text).unwrap();
        let arena = Arena::new();
        let instruction = first_instruction(&module, &arena);
        assert_eq!(module.text(instruction.span), text);
        assert_eq!(module.text(instruction.mnemonic), mnemonic);
        assert_eq!(show(&module, instruction.operands), expected);
        assert!(instruction.guard.is_some_and(|g| g.negated && module.text(g.predicate) == "p"));
    }
}

/// By the manual's section 4.5. The last five, where it is loose or differs, are ptxas 13.0's.
#[test]
fn integer_expressions_keep_their_signedness() {
    for (expression, expected) in [
        ("017 + 0b11 + 0X1fU", 49),
        ("1 + 2 * 3 << 1 | 1", 15),
        ("10 - 3 - 2", 5),
        ("~0x0f0ff0f0", !0x0f0f_f0f0),
        ("-8 >> 60", -1),
        ("(.u64)-8 >> 60", 15),
        ("(.s64)~0 >> 60", -1),
        ("~0 >> 60", 15),
        ("0xf000000000000000 >> 60", 15),
        ("-7 / 2", -3),
        ("-8 / 2U", i64::MAX - 3),
        ("-7 % 5", 4),
        ("-1 < 1", 1),
        ("-1 < 1U", 0),
        ("2 >= 2 && 1 != 1 || 3 == 3", 1),
        ("0 ? 1 : 0 ? 2 : 3", 3),
        ("1.5 <= 2.0", 1),
        ("(-7 % 4) - 9 >> 60", 15),
        ("(-1 & -1) >> 60", -1),
        ("(-1 ^ 0) >> 60", -1),
        ("1 << 65", 2),
        ("(1 ? -1 : 1U) >> 60", -1),
    ] {
        assert_eq!(fold(expression), Number::Integer(expected as u64), "{expression}");
    }
}

#[test]
fn floats_are_doubles_unless_written_as_bits() {
    assert_eq!(fold("1. / 3.0 + 2E2"), Number::Double((1.0f64 / 3.0 + 200.0).to_bits()));
    assert_eq!(fold("-.5e-1"), Number::Double((-0.05f64).to_bits()));
    assert_eq!(fold("0d7FF0000000000001"), Number::Double(0x7ff0_0000_0000_0001));
    assert_eq!(fold("-0F3f800000"), Number::Single(0xbf80_0000));
}

#[test]
fn variables_keep_their_attributes_and_initialisers() {
    let module = parse_text(EVERY_RULE).unwrap();
    let [grid, a, b, zero, bytes, sampler, image, dynamic] = &module.variables[..] else {
        panic!()
    };
    assert_eq!(
        (grid.linkage, grid.managed, grid.align, grid.vector),
        (Linkage::Visible, true, Some(8), 2)
    );
    assert_eq!(grid.dimensions, [None, Some(2)]);
    assert_eq!((a.storage, b.linkage), (Storage::Memory(Space::Const), Linkage::Weak));
    assert_eq!(b.initializer, Some(Initializer::Number(Number::Single(0x3f80_0000))));
    assert_eq!((zero.linkage, zero.managed), (Linkage::Common, false));
    assert_eq!((image.storage, image.ty), (Storage::Memory(Space::Global), Type::TexRef));
    assert_eq!((dynamic.linkage, &dynamic.dimensions[..]), (Linkage::Extern, &[None][..]));

    let Some(Initializer::List(items)) = &bytes.initializer else { panic!() };
    let [Initializer::Address(masked), byte, Initializer::Address(plain)] = &items[..] else {
        panic!()
    };
    assert_eq!((module.text(masked.name), masked.offset, masked.generic), ("grid", 4, true));
    assert_eq!(
        (masked.mask, plain.mask, plain.offset, plain.generic),
        (Some(0xff00), None, -8, false)
    );
    assert_eq!(*byte, Initializer::Number(Number::Integer(1546 % 256)));
    let Some(Initializer::Fields(fields)) = &sampler.initializer else { panic!() };
    assert_eq!((module.text(fields[0].0), module.text(fields[0].1)), ("filter_mode", "nearest"));
}

#[test]
fn functions_keep_their_headers_and_statements() {
    let module = parse_text(EVERY_RULE).unwrap();
    let names: Vec<_> =
        module.functions.iter().map(|f| (module.text(f.name), f.body.is_some())).collect();
    assert_eq!(
        names,
        [("vprintf", false), ("stop", true), ("halt", false), ("inner", false), ("k$1", true)]
    );
    assert_eq!((module.version, module.address_size, module.aliases.len()), ((9, 0), Some(64), 1));

    let kernel = &module.functions[4];
    assert_eq!(
        kernel.parameters[0].pointer,
        Some(Pointee { space: Some(Space::Global), align: Some(16) })
    );
    assert_eq!((kernel.parameters[0].align, kernel.parameters[1].align), (None, Some(4)));
    let directives: Vec<_> =
        kernel.directives.iter().map(|d| (module.text(d.name), &d.values[..])).collect();
    assert_eq!(directives, [("maxntid", &[256, 1, 1][..]), ("explicitcluster", &[])]);

    let describe = |statement: &Statement| match statement {
        Statement::Instruction(instruction) => module.text(instruction.mnemonic).to_owned(),
        Statement::Label(label) | Statement::CallTargets { label } => {
            format!("{}:", module.text(*label))
        }
        Statement::Declaration(variable) => {
            format!("{}<{:?}>", module.text(variable.name), variable.range)
        }
        Statement::Location(at) => format!("{}<-{}", at.position.line, at.inlined_at.unwrap().line),
        Statement::OpenScope => "{".to_owned(),
        Statement::CloseScope => "}".to_owned(),
        Statement::BranchTargets { targets, .. } => {
            targets.iter().map(|&t| module.text(t)).collect()
        }
    };
    let body: Vec<_> = module.statements(kernel, &Arena::new()).iter().map(describe).collect();
    let expected = "%p<Some(3)> q<None> 7<-30 L0: ld.shared::cta.v2.f32 L1: { L0L1L0 callees: shape: \
                    call.uni } tex.2d.v4.f32.f32 ret";
    assert_eq!(body.join(" "), expected);
}

#[test]
fn debugging_directives_give_paths_and_bytes() {
    let module = parse_text(EVERY_RULE).unwrap();
    assert_eq!(module.files[&1], "C:\\src\\café \"1\".cu");
    assert_eq!(module.files[&2], "/src/b.cu");
    let strings = module.sections.iter().find(|section| section.name == ".debug_str").unwrap();
    assert_eq!(strings.bytes, [&[107, 0, 0xfe, 0xff, 4][..], &[0; 15], &[4, 3, 2, 1]].concat());
    assert_eq!((module.text(strings.labels[0].0), strings.labels[0].1), ("$L__name", 0));
    let reference = |r: &SectionReference| {
        (r.offset, r.bytes, module.text(r.symbol), r.minus.map(|m| module.text(m)))
    };
    let references: Vec<_> = strings.references.iter().map(reference).collect();
    assert_eq!(
        references,
        [(4, 4, ".debug_loc", None), (8, 4, "L1", Some("L0")), (12, 8, "L0", None)]
    );
}

#[test]
fn lines_of_bytes_mix_with_other_data() {
    let lines = "\n.b8 1,2\n.b8 3, 010\n.b8 4\n.b8 5\n,6\n.b8 7,L\n.b8 257\n.b16 9\n.b8 10\n";
    let module = parse_text(&format!(".version 8.0 .target sm_80 .section .s {{{lines}}}"));
    assert_eq!(module.unwrap().sections[0].bytes, [1, 2, 3, 8, 4, 5, 6, 7, 0, 1, 9, 0, 10]);
}

#[test]
fn only_old_kernels_declare_parameters_in_the_body() {
    for (version, parameters) in [("1.3", 1), ("2.0", 0)] {
        let text = format!(".version {version} .target sm_13 .entry k {{ .param .u32 n; exit; }}");
        assert_eq!(parse_text(&text).unwrap().functions[0].parameters.len(), parameters);
    }
}

#[test]
fn an_error_has_its_place_and_says_what_was_expected() {
    for (body, expected) in [
        ("mov.u32 a, b\nret;", "2:13: expected `,` or `;`, found `ret`"),
        ("mov.u32 a, ;", "2:12: expected an operand, found `;`"),
        ("ld.u32 a, [b;", "2:13: expected `,` or `]`, found `;`"),
        ("/* é */ mov.u32 a, “b”;", "2:20: expected an operand, found `“`"),
        (".reg .b33 a;", "2:6: expected a type, such as `.b32`, found `.b33`"),
        (".local .align 3 .b8 a;", "2:15: an alignment must be a power of two"),
        ("mov.u32 a, 1 / 0;", "2:14: this divides by zero"),
        ("mov.u32 a, 089;", "2:12: this is not an integer of at most 64 bits"),
        ("mov.f32 a, 0f3f80;", "2:12: a `0f` literal has 8 hexadecimal digits"),
        ("t: .branchtargets L<1>;", "2:19: a label in this range is not defined"),
        ("#define N 4", "2:1: expected an instruction, a declaration or `}`, found `#`"),
        (".entry next() {", "2:1: a function cannot be defined inside another; is a `}` missing?"),
        ("ret; /* and", "2:6: this comment is never closed; is the file truncated?"),
    ] {
        assert_eq!(parse_body(body).unwrap_err().to_string(), format!("t.ptx:{expected}"));
    }
}

#[test]
fn a_file_cut_anywhere_in_a_kernel_is_called_truncated() {
    for end in
        EVERY_RULE.find(".visible .entry").unwrap() + 1..=EVERY_RULE.find("ret;").unwrap() + 4
    {
        let error = parse_text(&EVERY_RULE[..end]).unwrap_err();
        let text = format!("{error} {:?}", error.help());
        assert!(text.contains("truncated"), "{text}");
    }
}

#[test]
fn sass_and_empty_files_are_named() {
    let sass = "\tcode for sm_80\n\t\tFunction : k\n  /*0000*/  MOV R1, c[0x0][0x28] ;\n";
    assert!(parse_text(sass).unwrap_err().message().starts_with("this is SASS"));
    assert_eq!(parse_text(" \n").unwrap_err().message(), "t.ptx is empty");
}

#[test]
fn deep_nesting_is_an_error_and_not_a_stack_overflow() {
    for (before, open) in [
        ("mov ", "("),
        ("mov ", "-"),
        ("mov ", "["),
        ("mov ", "a["),
        ("mov ", "1?"),
        ("mov ", "(.u64)"),
        (".global .u8 a = ", "{"),
        ("", "{"),
    ] {
        let error = parse_body(&format!("{before}{}", open.repeat(100_000))).unwrap_err();
        assert_eq!(error.message(), "this is nested too deeply", "{open}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn mutated_text_parses_or_has_a_placed_error(
        edits in prop::collection::vec(
            (any::<Index>(), 0..6usize, select(" \n\0é\u{a0}\"\\.,;:@!%$_#<>(){}[]+-*/|?=019efxU".chars().collect::<Vec<_>>())),
            1..5,
        ),
    ) {
        let mut text: Vec<char> = EVERY_RULE.chars().collect();
        for (at, removed, inserted) in edits {
            let at = at.index(text.len());
            text.splice(at..text.len().min(at + removed), [inserted]);
        }
        match parse_text(&String::from_iter(text)) {
            Ok(module) => prop_assert!(!module.targets.is_empty()),
            Err(error) => prop_assert!(error.excerpt().is_some_and(|excerpt| excerpt.column() > 0)),
        }
    }
}

#[test]
fn a_module_parsed_in_parts_is_the_module_or_is_refused() {
    let whole = |text: &str| {
        format!("{:?}", Module { source: Source::default(), ..parse_text(text).unwrap() })
    };
    let in_parts = |text: &str| {
        super::parallel::in_parts(text, 1, super::Bodies::Checked)
            .map(|module| format!("{module:?}"))
    };
    assert_eq!(in_parts(EVERY_RULE), Some(whole(EVERY_RULE)));
    let module = |middle: &str| {
        format!(
            ".version 8.0 .target sm_80\n.entry a() {{ ret; }}{middle}\n.entry z() {{ ret; }}\n"
        )
    };
    assert_eq!(in_parts(&module("")), Some(whole(&module(""))));
    for misleading in [
        "/*\n.entry b() { ret; } // */",
        "\n.entry b() {\n.func c();\n}",
        ".section .s { .b8 1 }\n.func c(); .section .s { .b8 2 }",
        "\n.entry b() { ret }",
    ] {
        assert_eq!(in_parts(&module(misleading)), None, "{misleading}");
    }
}

#[test]
fn only_plain_bytes_make_a_table() {
    let initializer = |declaration: &str| {
        let module = parse_text(&format!(".version 8.0 .target sm_80 .global {declaration};"));
        module.unwrap().variables.remove(0).initializer.unwrap()
    };
    let list = |values: [u64; 2]| {
        Initializer::List(values.map(|value| Initializer::Number(Number::Integer(value))).into())
    };
    assert_eq!(initializer(".b8 a[] = {0, 255,\n7}"), Initializer::Bytes([0, 255, 7].into()));
    assert_eq!(initializer(".b8 a[] = {1, 256}"), list([1, 256]));
    assert_eq!(initializer(".b8 a[] = {1, 010}"), list([1, 8]));
    assert_eq!(initializer(".b16 a[] = {1, 2}"), list([1, 2]));
}
