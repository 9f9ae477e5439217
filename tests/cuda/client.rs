//! Makes the CUDA calls that a script lists, and prints the script with what each one gave.
//! README.md has the language. Usage: `client 12|13 SCRIPT`, in the folder of `kernels.ptx`.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Mutex;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn fflush(stream: *mut c_void) -> i32;
}

type Function = extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u64;
type Tokens<'a> = std::str::SplitWhitespace<'a>;

/// What a slot holds until a call writes it.
const UNTOUCHED: u32 = 0xaaaa_aaaa;
const SLOT_BYTES: usize = 2048;

static NOTES: Mutex<Vec<String>> = Mutex::new(Vec::new());

extern "C" fn note(data: u64) {
    NOTES.lock().unwrap().push(data.to_string());
}

extern "C" fn note_status(_stream: u64, status: i32, data: u64) {
    NOTES.lock().unwrap().push(format!("{data}:{status}"));
}

extern "C" fn bytes_per_thread(threads: i32) -> u64 {
    threads as u64 * 96
}

/// A copy that lives for ever, on pages of its own, with zeros after it.
fn keep(bytes: &[u8]) -> u64 {
    let room = vec![0; bytes.len() + 3 * 4096].leak();
    let start = room.as_ptr().align_offset(4096);
    room[start..][..bytes.len()].copy_from_slice(bytes);
    room[start..].as_ptr() as u64
}

fn read<T>(address: u64) -> T {
    unsafe { (address as *const T).read_unaligned() }
}

fn text(address: u64) -> String {
    if address == 0 {
        return "null".into();
    }
    unsafe { CStr::from_ptr(address as *const c_char) }.to_string_lossy().into()
}

fn number(token: &str) -> u64 {
    match token.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
        None if token.contains('.') => token.parse::<f32>().unwrap().to_bits().into(),
        None => token.parse::<i64>().unwrap_or_else(|_| panic!("`{token}` is no number")) as u64,
    }
}

fn ints(address: u64, count: u64) -> String {
    let int = |at| match read(address + 4 * at) {
        UNTOUCHED => "-".to_owned(),
        word => (word as i32).to_string(),
    };
    (0..count).map(int).collect::<Vec<_>>().join(" ")
}

#[derive(Default)]
struct Script {
    runtime: String,
    variables: BTreeMap<String, u64>,
    /// This line's outputs: the token and its slot.
    slots: Vec<(String, u64)>,
}

impl Script {
    fn value(&mut self, token: &str, rest: &mut Tokens) -> u64 {
        match token.split_at(1) {
            ("[", _) => keep(&self.fields(rest, 8)),
            ("$", sum) => {
                let (name, offset) = sum.split_once('+').unwrap_or((sum, "0"));
                self.variables.get(name).unwrap_or_else(|| panic!("no ${name}")) + number(offset)
            }
            ("\"", quoted) => keep(quoted.trim_end_matches('"').as_bytes()),
            ("<", path) => keep(&std::fs::read(path).unwrap()),
            ("&", "note") => note as *const () as u64,
            ("&", "note_status") => note_status as *const () as u64,
            ("&", "bytes_per_thread") => bytes_per_thread as *const () as u64,
            (">" | "?" | "_", form) => {
                let slot = match form.strip_prefix('=') {
                    Some(first) => keep(&number(first).to_le_bytes()),
                    None => keep(&[UNTOUCHED as u8; SLOT_BYTES]),
                };
                self.slots.push((token.into(), slot));
                slot
            }
            _ => number(token),
        }
    }

    fn fields(&mut self, tokens: &mut Tokens, width: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        loop {
            match tokens.next().expect("a bracket is open") {
                "]" | "}" => return bytes,
                "{" => bytes.extend(self.fields(tokens, 4)),
                token => {
                    let (token, count) = token.split_once('*').unwrap_or((token, "1"));
                    bytes.resize(bytes.len().next_multiple_of(width), 0);
                    let field = self.value(token, tokens).to_le_bytes();
                    bytes.extend(field[..width].repeat(number(count) as usize));
                }
            }
        }
    }

    fn function(&self, name: &str) -> Function {
        if let Some(variable) = name.strip_prefix('$') {
            return unsafe { std::mem::transmute::<u64, Function>(self.variables[variable]) };
        }
        let library = if name.contains("cuda") { &self.runtime } else { "libcuda.so.1" };
        let [library, symbol] = [library, name].map(|text| CString::new(text).unwrap());
        let function = unsafe { dlsym(dlopen(library.as_ptr(), 1), symbol.as_ptr()) };
        assert!(!function.is_null(), "{library:?} lacks {name}");
        unsafe { std::mem::transmute(function) }
    }

    fn call(&mut self, tokens: &mut Tokens) -> u64 {
        let (function, mut values) = (self.function(tokens.next().unwrap()), [0; 12]);
        for value in &mut values {
            *value = tokens.next().map_or(0, |token| self.value(token, tokens));
        }
        let [a, b, c, d, e, f, g, h, i, j, k, l] = values;
        function(a, b, c, d, e, f, g, h, i, j, k, l)
    }

    /// Addresses and handles differ from run to run, so they are shown by name.
    fn word(&self, slot: u64) -> String {
        let word: u64 = read(slot);
        if word >> 32 == UNTOUCHED.into() {
            return ints(slot, 1);
        }
        let offsets = self.variables.iter().map(|(name, value)| (word.wrapping_sub(*value), name));
        match offsets.min() {
            _ if word < 1 << 20 => word.to_string(),
            Some((0, name)) => format!("${name}"),
            Some((offset @ (4 | 8), name)) => format!("${name}+{offset}"),
            _ if word < 1 << 31 => word.to_string(),
            _ => "other".into(),
        }
    }

    fn output(&mut self, token: &str, slot: u64) -> Option<String> {
        Some(match token.split_at(1) {
            ("_", _) => return None,
            (">", name) => {
                self.variables.insert(name.into(), read(slot));
                return None;
            }
            (_, "text") => text(read(slot)),
            (_, form) if form.is_empty() || form.starts_with('=') => self.word(slot),
            (_, form) => match form.strip_prefix('?') {
                Some(count) => self.words(slot, number(count)),
                None => ints(slot, number(form)),
            },
        })
    }

    fn words(&self, address: u64, count: u64) -> String {
        (0..count).map(|at| self.word(address + 8 * at)).collect::<Vec<_>>().join(" ")
    }

    fn run(&mut self, line: &str) -> Option<String> {
        let mut tokens = line.split_whitespace();
        let command = tokens.next()?;
        let mut next = |script: &mut Self| script.value(tokens.next().unwrap(), &mut tokens);
        let result = match command {
            "show" => Some(ints(next(self), next(self))),
            "words" => {
                let (address, count) = (next(self), next(self));
                Some(self.words(address, count))
            }
            "notes" => Some(std::mem::take(&mut *NOTES.lock().unwrap()).join(" ")),
            "store" => {
                let (address, value) = (next(self), next(self));
                unsafe { (address as *mut u32).write(value as u32) };
                None
            }
            "let" | "load" | "keep" => {
                let name = tokens.next().unwrap().to_owned();
                let value = match command {
                    "keep" => self.call(&mut tokens),
                    _ => self.value(tokens.next().unwrap(), &mut tokens),
                };
                self.variables.insert(name, if command == "load" { read(value) } else { value });
                None
            }
            "do" => {
                self.call(&mut tokens);
                None
            }
            "text" => Some(text(self.call(&mut tokens))),
            "thread" => {
                let rest = line.trim_start_matches("thread");
                return std::thread::scope(|scope| scope.spawn(|| self.run(rest)).join().unwrap());
            }
            _ => Some((self.call(&mut line.split_whitespace()) as i32).to_string()),
        };
        let slots = std::mem::take(&mut self.slots);
        let outputs: Vec<_> = slots.iter().filter_map(|(t, slot)| self.output(t, *slot)).collect();
        result.map(|result| [vec![result], outputs].concat().join(", "))
    }

    fn run_file(&mut self, version: &str, path: &str, echoes: bool) {
        let text = std::fs::read_to_string(path).unwrap();
        for line in text.lines().filter(|line| !line.starts_with("device:")) {
            let call = line.split(" ->").next().unwrap();
            let result = match call.split_once(' ') {
                Some(("include", path)) => {
                    self.run_file(version, path, false);
                    None
                }
                Some((only, call)) if only.strip_suffix(':') == Some(version) => self.run(call),
                Some(("#" | "12:" | "13:", _)) => None,
                _ => self.run(call),
            };
            unsafe { fflush(std::ptr::null_mut()) };
            match result {
                _ if !echoes => {}
                Some(result) => println!("{}", format!("{call} -> {result}").trim_end()),
                None => println!("{line}"),
            }
        }
    }
}

fn main() {
    let [_, version, path] = &std::env::args().collect::<Vec<_>>()[..] else { panic!("usage") };
    let mut script = Script { runtime: format!("libcudart.so.{version}"), ..Script::default() };
    script.run_file(version, path, true);
}
