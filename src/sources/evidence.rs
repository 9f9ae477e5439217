//! Whether a file shows itself to be the source of a function that some PTX has.
//!
//! It must be GPU code that defines the function. Macros and lambdas hide definitions, so where the
//! user works, and in toolkits, GPU code that mentions the function will do.

use std::env;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use rustc_hash::FxHashSet;

use crate::program::{Frame, names};

const GPU_EXTENSIONS: [&str; 6] = ["cl", "cu", "cuf", "cuh", "hip", "slang"];
/// Far more than lies between `__global__` and a kernel's name.
const LONGEST_HEADING: usize = 400;

/// What starts a GPU function: a decorator in Python, and elsewhere a keyword or a macro for one.
static PYTHON_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*@[\w.]*(jit|kernel)\b"));
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"__global__|__device__|__kernel|_DEVICE\b|KOKKOS_|ptx-kernel|#\[kernel\]|@kernel|attributes\(global\)|threadIdx|thread_idx",
    )
});
static CALLED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)\s*[(<]"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is well-formed")
}

/// The names of the functions that the file can be the source of.
pub struct Evidence {
    names: FxHashSet<String>,
    /// Whether it can be that of a lambda or an operator, which has no name of its own.
    has_nameless: bool,
    pub is_gpu_code: bool,
}

impl Evidence {
    /// `path` is canonical.
    pub fn of(path: &Path, text: &str, module_folder: Option<&Path>) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let mark = if extension == "py" { &PYTHON_MARK } else { &MARK };
        let is_gpu_code = GPU_EXTENSIONS.iter().any(|gpu| extension == *gpu) || mark.is_match(text);
        if is_gpu_code && (is_in_toolkit(path) || is_where_the_user_works(path, module_folder)) {
            let names = text.split(|c| !is_name_char(c)).map(str::to_owned).collect();
            return Self { names, has_nameless: true, is_gpu_code };
        }
        let headings = mark.find_iter(text).map(|found| heading(&text[found.end()..]));
        let names = headings.flat_map(|heading| CALLED.captures_iter(heading));
        // Anyone could guess `__launch_bounds__` and `operator`.
        let is_telling = |name: &String| !name.starts_with("__") && name != "operator";
        let names = names.map(|name| name[1].to_owned()).filter(is_telling).collect();
        Self { names, has_nameless: false, is_gpu_code }
    }

    pub fn supports(&self, frame: &Frame) -> bool {
        let function = names::plain_name(frame.function.as_deref().unwrap_or_default());
        let name = function.split(|c| !is_name_char(c)).next().unwrap_or_default();
        if name.is_empty() || name == "operator" {
            return self.has_nameless;
        }
        // Triton used to add how it had specialised a kernel, as in `add_0d1d`.
        let stem = name.rsplit_once('_').filter(|(_, suffix)| suffix.starts_with('0'));
        self.names.contains(name) || stem.is_some_and(|(stem, _)| self.names.contains(stem))
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Up to the function's body.
fn heading(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(LONGEST_HEADING)];
    let end = ["{", ";", "):"].iter().filter_map(|end| text.find(end)).min();
    &text[..end.unwrap_or(text.len())]
}

fn is_in_toolkit(path: &Path) -> bool {
    let file = path.to_string_lossy().into_owned();
    Frame { function: None, file, line: 0, column: 0 }.is_library()
}

fn is_where_the_user_works(path: &Path, module_folder: Option<&Path>) -> bool {
    let here = Path::new(".");
    let folders = [Some(here.to_owned()), module_folder.map(|folder| here.join(folder))];
    let mut folders = folders.into_iter().flatten().filter_map(|folder| folder.canonicalize().ok());
    folders.any(|folder| is_around(path, &folder))
}

pub fn is_in_project_of(path: &Path, source: &Path) -> bool {
    let is_near = |folder: &Path| {
        is_around(path, folder) || path.starts_with(folder.with_file_name("include"))
    };
    source.parent().is_some_and(is_near)
}

/// Under the folder, or the repository that holds it. One that holds the user's home stands only
/// for the files that lie in it directly.
fn is_around(path: &Path, folder: &Path) -> bool {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
    let holds = |folder: &Path| match home.starts_with(folder) {
        true => path.parent() == Some(folder),
        false => path.starts_with(folder),
    };
    holds(folder) || folder.ancestors().find(|up| up.join(".git").exists()).is_some_and(holds)
}
