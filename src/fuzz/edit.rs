//! Edits that keep most of an input sound, so that it gets past the first check.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::Value;

const EXTREMES: &str = "0 1 2 3 5 7 8 15 16 17 31 32 33 63 64 65 127 128 255 256 1023 1024 1025 \
    4096 65535 65536 1048576 16777216 1073741824 2147483647 2147483648 4294967292 4294967295 \
    4294967296 68719476736 9223372036854775807 9223372036854775808 18446744073709551615 \
    18446744073709551616 -1 -2 -4 -16 -32768 -2147483648 -9223372036854775808 0.5 1e308 \
    0f7FC00000 0fFF800000 0f00000001 0f7F7FFFFF 0dFFF8000000000000 0d7FEFFFFFFFFFFFFF";
/// What the seeds have too little of.
const WORDS: &str = "_ ! - + * / % & | ~ << >> ? : @ ( ) [ ] { } < > , ; = \" é \u{1b} \u{202e} \
    .b8 .b16 .b128 .s8 .u16 .s64 .f16 .f16x2 .bf16 .f64 .pred .v2 .v4 .v8 .local .shared .const \
    .param .global .shared::cluster .reg .extern .weak .align .func .entry .texref .volatile .sat \
    %clock %clock64 %globaltimer %laneid %smid %tid.x %ctaid.z %lanemask_lt WARP_SZ generic inf nan";
const SCHEDULES: [&str; 4] = ["fast", "timed", "random", "emulation"];
const FLAGS: [&str; 6] =
    ["--strict", "--no-check", "--profile", "--jobs", "sm_60", "sm_35 --reconvergence-fault"];
/// How many lines are searched for a token of some class.
const TRIES: usize = 60;

pub fn binary(input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (at, width) = (rng.usize(..=input.len()), 1 << rng.usize(..4));
    let new = match rng.u8(..4) {
        0 => donor.iter().copied().skip(rng.usize(..=donor.len())).take(width).collect(),
        1 => extreme(rng).into(),
        _ => extreme(rng).parse::<i128>().unwrap_or(0).to_le_bytes()[..width].to_vec(),
    };
    let end = if rng.u8(..8) == 0 { at } else { input.len().min(at + new.len()) };
    [&input[..at], &new, &input[end..]].concat()
}

pub fn text(input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    edit_lines(input, donor, rng, |lines| 0..lines.len())
}

/// Mostly in the code, and seldom in the launch.
pub fn case(input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..10) {
        0 | 1 => edit_lines(&with_header(input, "#", rng), donor, rng, code_lines),
        2 => edit_lines(input, donor, rng, |lines| 0..code_lines(lines).start),
        _ => edit_lines(input, donor, rng, code_lines),
    }
}

pub fn script(input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    if rng.u8(..10) > 0 {
        return edit_lines(input, donor, rng, |lines| 1..lines.len());
    }
    let scene = String::from_utf8_lossy(donor);
    let start: Vec<&str> = scene.split_whitespace().take(2).collect();
    with_header(input, &start.join(" "), rng)
}

/// Mostly one value of the DWARF, which leaves all offsets as they were.
pub fn sections(input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    let dwarf_lines = |lines: &[&str]| code_lines(lines).end..lines.len();
    if rng.u8(..4) == 0 {
        return edit_lines(input, donor, rng, dwarf_lines);
    }
    let text = String::from_utf8_lossy(input);
    let mut lines: Vec<&str> = text.lines().collect();
    let Some(at) = rng.choice(dwarf_lines(&lines)) else { return input.to_vec() };
    let numbers: Vec<_> =
        tokens(lines[at]).filter(|t| class(&lines[at][t.clone()]) == "0").collect();
    let Some(number) = rng.choice(numbers) else { return input.to_vec() };
    let value = if lines[at].starts_with(".b8") { rng.u32(..256) } else { rng.u32(..2048) };
    let line = replaced(lines[at], number, &(value >> (rng.u8(..3) * 2)).to_string());
    lines[at] = &line;
    lines.join("\n").into_bytes()
}

/// One value of the document, be it a number, text or Base64.
pub fn json(input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
    let documents = serde_json::from_slice(input).ok().zip(serde_json::from_slice(donor).ok());
    let Some((mut document, other)): Option<(Value, Value)> = documents else {
        return text(input, donor, rng);
    };
    edit_value(&mut document, &other, rng);
    document.to_string().into_bytes()
}

fn edit_value(value: &mut Value, donor: &Value, rng: &mut Rng) {
    match value {
        _ if !donor.is_null() && rng.u8(..30) == 0 => *value = donor.clone(),
        Value::Object(fields) if !fields.is_empty() => {
            // The later of two, since a bundle's envelope comes first.
            let index = rng.usize(..fields.len()).max(rng.usize(..fields.len()));
            let index = if fields.contains_key("toml") && rng.bool() { 0 } else { index };
            let (key, field) = fields.iter_mut().nth(index).expect("the index is in range");
            edit_value(field, &donor[key], rng);
        }
        Value::Array(items) if !items.is_empty() => match rng.usize(..items.len()) {
            index if rng.u8(..8) == 0 => items.push(items[index].clone()),
            index => edit_value(&mut items[index], &donor[0], rng),
        },
        Value::String(string) => {
            let donor = donor.as_str().unwrap_or_default().as_bytes();
            *string = match BASE64_STANDARD.decode(&*string) {
                Ok(bytes) if bytes.len() > 16 => {
                    BASE64_STANDARD.encode(binary(&bytes, &bytes, rng))
                }
                _ => String::from_utf8_lossy(&text(string.as_bytes(), donor, rng)).into_owned(),
            };
        }
        Value::Bool(flag) => *flag = !*flag,
        _ => *value = extreme(rng).parse().unwrap_or_default(),
    }
}

fn with_header(input: &[u8], start: &str, rng: &mut Rng) -> Vec<u8> {
    let mut header = format!("{start} {} {}", SCHEDULES[rng.usize(..4)], rng.u8(..));
    for flag in FLAGS.iter().filter(|_| rng.u8(..8) == 0) {
        header = format!("{header} {flag}");
    }
    [header.as_bytes(), &input[memchr::memchr(b'\n', input).unwrap_or(0)..]].concat()
}

fn code_lines(lines: &[&str]) -> Range<usize> {
    let find = |directive| lines.iter().position(|line| line.starts_with(directive));
    find(".version").unwrap_or(0)..find(".section").unwrap_or(lines.len())
}

fn edit_lines(
    input: &[u8],
    donor: &[u8],
    rng: &mut Rng,
    region: fn(&[&str]) -> Range<usize>,
) -> Vec<u8> {
    let (text, donor) = (String::from_utf8_lossy(input), String::from_utf8_lossy(donor));
    let (mut lines, donor): (Vec<_>, Vec<_>) = (text.lines().collect(), donor.lines().collect());
    let range = region(&lines);
    let Some(mut at) = rng.choice(range.clone()) else { return input.to_vec() };
    if lines[at].trim_start().starts_with(".loc") {
        at = rng.usize(range.clone());
    }
    let donor = donor.get(region(&donor)).unwrap_or_default();
    let (own, other) = (lines[range.clone()].to_vec(), rng.usize(range));
    let made;
    match rng.u8(..16) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, lines[other]),
        2 => lines.swap(at, other),
        3 | 4 => {
            let start = rng.usize(..=donor.len());
            let foreign = donor[start..].iter().take(rng.usize(1..4));
            made = foreign.map(|line| adopted(line, &own, rng)).collect::<Vec<_>>().join("\n");
            lines.insert(at, &made);
        }
        5 => {
            let guard = token_of_class("%p", &own, rng).map(|predicate| format!("@{predicate} "));
            made = guard.unwrap_or_default() + lines[at];
            lines[at] = &made;
        }
        _ => {
            made = edit_token(lines[at], &own, donor, rng);
            lines[at] = &made;
        }
    }
    lines.join("\n").into_bytes()
}

fn edit_token(line: &str, own: &[&str], donor: &[&str], rng: &mut Rng) -> String {
    let all: Vec<Range<usize>> = tokens(line).collect();
    let Some(place) = rng.choice(&all).cloned() else { return word(rng).to_owned() };
    let token = &line[place.clone()];
    let new = match (rng.u8(..20), class(token)) {
        (0, _) => String::new(),
        (1, _) => word(rng).to_owned(),
        (2, _) if rng.u8(..8) == 0 => [token, word(rng)][rng.usize(..2)].repeat(1 << rng.u8(..13)),
        (2, _) => format!("{token}{}", word(rng)),
        (3, _) => format!("{token}{}{}", word(rng), extreme(rng)),
        (4 | 5, _) => line[all[rng.usize(..all.len())].clone()].to_owned(),
        (6..=8, "." | ".b") => format!("{token}{}", token_of_class(".", donor, rng).unwrap_or("")),
        (_, class @ ("." | ".b" | "a")) => {
            token_of_class(class, if rng.bool() { own } else { donor }, rng).unwrap_or("").into()
        }
        (6..=10, _) | (_, "0") => extreme(rng).to_owned(),
        (11, _) => token_of_class("", own, rng).unwrap_or("").to_owned(),
        (_, class) => token_of_class(class, own, rng).unwrap_or("").to_owned(),
    };
    replaced(line, place, &new)
}

/// Another module's line, with registers and labels of this one.
fn adopted(line: &str, own: &[&str], rng: &mut Rng) -> String {
    let places: Vec<Range<usize>> = tokens(line).collect();
    places.into_iter().rev().fold(line.to_owned(), |adopted, place| {
        let token = &line[place.clone()];
        let native = token.starts_with(['%', '$']).then(|| token_of_class(class(token), own, rng));
        replaced(&adopted, place, native.flatten().unwrap_or(token))
    })
}

fn replaced(line: &str, place: Range<usize>, new: &str) -> String {
    [&line[..place.start], new, &line[place.end..]].concat()
}

/// Names, numbers and modifiers.
fn tokens(line: &str) -> impl Iterator<Item = Range<usize>> {
    let is_inside = |c: char| c.is_ascii_alphanumeric() || "_$".contains(c);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + line[end..].find(|c| is_inside(c) || ".%".contains(c))?;
        end = line.len() - line[start + 1..].trim_start_matches(is_inside).len();
        Some(start..end)
    })
}

/// Tokens of a class can stand for each other: numbers, types, other modifiers, words, labels, and
/// each family of registers.
fn class(token: &str) -> &str {
    match token.as_bytes() {
        [b'0'..=b'9', ..] => "0",
        [b'.', b'b' | b'f' | b's' | b'u', b'0'..=b'9', ..] => ".b",
        [b'.', ..] => ".",
        [b'$', ..] => "$",
        [b'%', ..] => token.trim_end_matches(|c: char| c.is_ascii_digit()),
        _ => "a",
    }
}

/// Of any class, if `wanted` is empty.
fn token_of_class<'a>(wanted: &str, lines: &[&'a str], rng: &mut Rng) -> Option<&'a str> {
    (0..TRIES).find_map(|_| {
        let line = *rng.choice(lines).filter(|line| !line.starts_with(".reg"))?;
        let all = tokens(line).map(|place| &line[place]);
        rng.choice(all.filter(|t| wanted.is_empty() || class(t) == wanted).collect::<Vec<_>>())
    })
}

fn extreme(rng: &mut Rng) -> &'static str {
    one_of(EXTREMES, rng)
}

fn word(rng: &mut Rng) -> &'static str {
    one_of(WORDS, rng)
}

fn one_of(words: &'static str, rng: &mut Rng) -> &'static str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap_or_default()
}
