//! The copy that is compiled, and the steps that mend it.

use std::ops::Range;
use std::path::Path;

use super::diagnostics::{Failure, KERNEL_FLAG};
use super::outline::{self, Outline};
use super::supplies::Supply;
use super::{Original, Settings, characters, stub, wrap};
use crate::error::{Error, Result};
use crate::files;

/// What `#line` calls our own additions, which reports then pass over as a library's.
const SUPPLIED: &str = "<ptxray>";
const MOST_LINES_LISTED: usize = 4;

pub struct Draft<'a> {
    original: &'a Original,
    settings: &'a Settings,
    /// The user's text, line for line.
    code: String,
    characters_repaired: bool,
    supplies: Vec<Supply>,
    kernel: Option<AddedKernel>,
    missing_headers: Vec<String>,
    notes: Vec<String>,
}

enum AddedKernel {
    /// Around this part of the code, whose bytes no later step moves.
    Body(Range<usize>),
    Caller(String),
}

impl<'a> Draft<'a> {
    pub fn new(original: &'a Original, settings: &'a Settings) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_:<>,*()-. ".contains(c);
        if let Some(name) = instances(settings).find(|name| !name.chars().all(is_plain)) {
            return Err(Error::new(format!(
                "`{name}` is not a kernel's name such as `reduce<32>`"
            )));
        }
        Ok(Self {
            original,
            settings,
            code: files::decode(&original.bytes).into_owned(),
            characters_repaired: false,
            supplies: Vec::new(),
            kernel: None,
            missing_headers: Vec::new(),
            notes: Vec::new(),
        })
    }

    pub fn code(&self) -> &str {
        &self.code
    }

    pub fn missing_headers(&self) -> &[String] {
        &self.missing_headers
    }

    pub fn into_notes(self) -> Vec<String> {
        let name = &self.original.name;
        let stub = self.original.stub.as_ref().map(|_| stub::path_for(Path::new(name)));
        let stub = stub.map(|path| format!("read `{}` before {name}", path.display()));
        let repairs = self.notes.iter().map(|note| format!("on a copy of {name}: {note}"));
        stub.into_iter().chain(repairs).collect()
    }

    /// All that the compiler is given.
    pub fn text(&self) -> String {
        let ours = line_directive(1, Path::new(SUPPLIED));
        let mut text = ours.clone();
        text.extend(self.settings.defines.iter().map(|define| define.directive()));
        text.extend(self.supplies.iter().map(|supply| supply.text()));
        if let Some(stub) = &self.original.stub {
            text +=
                &format!("{}{stub}\n\n", line_directive(1, &stub::path_for(&self.original.path)));
        }
        text += &format!("{}{}\n\n{ours}", line_directive(1, &self.original.path), self.wrapped());
        let mut scope = String::new();
        if let Some(AddedKernel::Caller(kernel)) = &self.kernel {
            text += kernel;
            scope = format!("{}::", wrap::NAMESPACE);
        }
        if self.kernel.is_some() || !self.lacks_kernel() {
            for (index, name) in instances(self.settings).enumerate() {
                text += &line_directive(1, Path::new(KERNEL_FLAG));
                text += &format!("void* ptxray_instance_{index} = (void*){scope}{name};\n");
            }
        }
        text
    }

    fn wrapped(&self) -> String {
        let Some(AddedKernel::Body(body)) = &self.kernel else { return self.code.clone() };
        let (before, inside) = (&self.code[..body.start], &self.code[body.clone()]);
        let resume = |before: &str| {
            let line = before.matches('\n').count() + 1;
            let indent = outline::blank(before.rsplit('\n').next().unwrap_or_default());
            line_directive(line, &self.original.path) + &indent
        };
        let (first, last) = (resume(before), resume(&self.code[..body.end]));
        let (name, after) = (wrap::BODY_KERNEL, &self.code[body.end..]);
        format!("{before}__global__ void {name}() {{\n{first}{inside} }}\n{last}{after}")
    }

    /// Takes the next step that may help, if there is one.
    pub fn repair(&mut self, failure: &Failure) -> bool {
        self.repair_characters()
            || self.drop_missing_header(failure)
            || self.add_kernel()
            || self.drop_host_code(failure)
            || self.supply(failure)
    }

    pub fn repair_characters(&mut self) -> bool {
        if std::mem::replace(&mut self.characters_repaired, true) {
            return false;
        }
        let repaired = characters::repair(&self.original.bytes);
        for (damage, lines) in &repaired.damage {
            self.notes.push(format!("{} on {}", damage.describe(), list_lines(lines)));
        }
        self.code = repaired.text;
        !repaired.damage.is_empty()
    }

    fn drop_missing_header(&mut self, failure: &Failure) -> bool {
        let mut own = failure.diagnostics.iter().filter(|found| found.is_in(self.original));
        let missing = own.find_map(|found| Some((found.missing_header()?, found.line as usize)));
        let Some((header, line)) = missing else { return false };
        let mut lines = self.code.split_inclusive('\n');
        let start: usize = lines.by_ref().take(line.saturating_sub(1)).map(str::len).sum();
        let Some(directive) = lines.next().filter(|text| text.contains("include")) else {
            return false;
        };
        self.erase(start..start + directive.len());
        self.missing_headers.push(header.to_owned());
        self.notes.push(format!(
            "left out `{header}` on line {line}, which is not found; `-I` names its folder"
        ));
        true
    }

    fn lacks_kernel(&self) -> bool {
        let outline = Outline::of(&self.code);
        !outline.mentions("__global__")
            && (wrap::bare_body(&outline).is_some()
                || wrap::outermost_function(&outline, &[]).is_some())
    }

    pub fn add_kernel(&mut self) -> bool {
        if self.kernel.is_some() || !self.lacks_kernel() {
            return false;
        }
        // The kernel copies text, and holds on to offsets.
        self.repair_characters();
        let outline = Outline::of(&self.code);
        if let Some(body) = wrap::bare_body(&outline) {
            let (first, last) = (outline.line_of(body.start), outline.line_of(body.end));
            let name = wrap::BODY_KERNEL;
            self.notes.push(format!("made lines {first} to {last} the body of a kernel, `{name}`"));
            self.kernel = Some(AddedKernel::Body(body));
        } else if let Some(function) = wrap::outermost_function(&outline, &self.settings.kernels) {
            let name = function.name;
            self.notes.push(format!("added a kernel in which every thread calls `{name}`"));
            self.kernel = Some(AddedKernel::Caller(wrap::kernel_calling(&function)));
        }
        self.kernel.is_some()
    }

    /// Only kernels run, so host code that does not compile need not be mended.
    fn drop_host_code(&mut self, failure: &Failure) -> bool {
        let outline = Outline::of(&self.code);
        let is_host = |function: &outline::Function| {
            // A word in capitals may be a macro that stands for a qualifier.
            let is_macro = |word: &str| {
                word.len() > 1 && word.chars().all(|c| c.is_ascii_uppercase() || c == '_')
            };
            !["__global__", "__device__", "constexpr"].iter().any(|word| function.is(word))
                && !function.head.split_whitespace().any(is_macro)
        };
        let functions = outline.functions().filter(is_host);
        let functions = functions.map(|f| (f.range, format!("the host function `{}`", f.name)));
        let is_wrapped = matches!(self.kernel, Some(AddedKernel::Body(_)));
        let statements = outline.statements().filter(|range| {
            let head = outline.code[range.clone()].split('=').next().unwrap_or_default();
            !is_wrapped
                && !outline::mentions(head, "const")
                && !outline::mentions(head, "__shared__")
        });
        let statements = statements.map(|range| (range, "a statement outside any function".into()));
        let before = self.notes.len();
        for (range, what) in functions.chain(statements) {
            let lines = outline.line_of(range.start)..=outline.line_of(range.end);
            let mut own = failure.diagnostics.iter().filter(|found| found.is_in(self.original));
            if let Some(found) = own.find(|found| lines.contains(&(found.line as usize))) {
                self.erase(range);
                self.notes
                    .push(format!("left out {what}, for line {}: {}", found.line, found.message));
            }
        }
        self.notes.len() > before
    }

    fn supply(&mut self, failure: &Failure) -> bool {
        let outline = Outline::of(&self.code);
        let before = self.supplies.len();
        for supply in Supply::ALL {
            if !self.supplies.contains(&supply) && supply.is_needed(&outline, failure) {
                self.supplies.push(supply);
                self.notes.push(supply.describe().to_owned());
            }
        }
        self.supplies.len() > before
    }

    fn erase(&mut self, range: Range<usize>) {
        // Directives stay, since an `#if` may end outside the range.
        let erase = |line: &str| {
            let stays = line.trim_start().starts_with('#') && !line.contains("include");
            if stays { line.to_owned() } else { outline::blank(line) }
        };
        let erased: String = self.code[range.clone()].split_inclusive('\n').map(erase).collect();
        self.code.replace_range(range, &erased);
    }

    pub fn why_no_kernel(&self) -> Error {
        let outline = Outline::of(&self.code);
        let is_called = matches!(self.kernel, Some(AddedKernel::Caller(_)));
        let templates = outline.functions().filter(|f| is_called || f.is("__global__"));
        let error = Error::new(format!("{} has no kernel to run", self.original.name));
        match templates.filter_map(|f| Some((f.name, f.template_parameters()?))).last() {
            Some((name, parameters)) => error.with_help(format!(
                "`{name}` is a template; give its arguments as in `--kernel '{name}<{parameters}>'`"
            )),
            None => error,
        }
    }
}

/// The templates to instantiate, without any list of parameters.
fn instances(settings: &Settings) -> impl Iterator<Item = &str> {
    settings.kernels.iter().filter_map(|name| {
        let name = name.trim_start_matches("void ");
        let is_template = name.split('(').next()?.contains('<');
        let end = name.find(">(").or(name.rfind('>')).filter(|_| is_template)?;
        Some(&name[..=end])
    })
}

fn line_directive(line: usize, file: &Path) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_ascii_control() => format!("\\{:03o}", letter as u8),
        _ => letter.to_string(),
    };
    format!("#line {line} \"{}\"\n", file.to_string_lossy().chars().map(escape).collect::<String>())
}

fn list_lines(lines: &[usize]) -> String {
    let listed: Vec<String> = lines.iter().take(MOST_LINES_LISTED).map(usize::to_string).collect();
    match lines.len() {
        1 => format!("line {}", listed[0]),
        ..=MOST_LINES_LISTED => format!("lines {}", listed.join(", ")),
        count => format!("lines {} and {} more", listed.join(", "), count - listed.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text after one repair for each of `errors`, and the notes.
    fn repaired(code: &str, errors: &[&str]) -> (String, Vec<String>) {
        let (name, path) = ("k.cu".to_owned(), "/k.cu".into());
        let original = Original { name, path, bytes: code.into(), stub: None };
        let settings = Settings::default();
        let mut draft = Draft::new(&original, &settings).unwrap();
        errors.iter().for_each(|error| assert!(draft.repair(&Failure::parse(error)), "{error}"));
        assert!(!draft.repair(&Failure::parse(errors.last().unwrap())), "repairs come to an end");
        (draft.text(), draft.notes)
    }

    /// The line that a compiler would give for `needle`.
    fn line_of(text: &str, needle: &str) -> usize {
        let (_, numbered) = text[..text.find(needle).unwrap()].rsplit_once("#line ").unwrap();
        let (first, rest) = numbered.split_once(" \"/k.cu\"\n").unwrap();
        first.parse::<usize>().unwrap() + rest.matches('\n').count()
    }

    #[test]
    fn old_code_is_mended_step_by_step_and_keeps_its_lines() {
        let code = "#include “cutil.h”\ntexture<float> t;\nint main() {\n  CUT_INIT();\n}\n\
                    __global__ void k(float3* p) { p[0] += p[1]; }";
        let errors = [
            "/k.cu:1:10: error: #include expects \"FILENAME\" or <FILENAME>",
            "/k.cu:1:10: fatal error: cutil.h: No such file or directory",
            "/k.cu(4): error: identifier \"CUT_INIT\" is undefined",
            "/k.cu(6): error: no operator \"+=\" matches these operands",
        ];
        let (text, notes) = repaired(code, &errors);
        assert_eq!((line_of(&text, "texture<float> t"), line_of(&text, "void k(")), (2, 6));
        assert!(!text.contains("CUT_INIT") && !text.contains("cutil.h"));
        let starts =
            ["straightened", "left out `cutil.h`", "left out the host", "supplied", "made"];
        assert_eq!(notes.len(), starts.len());
        assert!(notes.iter().zip(starts).all(|(note, start)| note.starts_with(start)), "{notes:?}");
    }

    #[test]
    fn a_bare_body_keeps_its_lines() {
        let code = "#define N 4\n\n  __shared__ int s[N];\n  s[threadIdx.x] = 1;\n// after\n";
        let (text, notes) = repaired(code, &["/k.cu(4): error: expected a declaration"]);
        assert_eq!(notes, ["made lines 3 to 4 the body of a kernel, `posted`"]);
        assert_eq!(["__shared__", "s[threadIdx", "// after"].map(|n| line_of(&text, n)), [3, 4, 5]);
    }
}
