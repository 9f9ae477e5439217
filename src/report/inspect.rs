//! The listing of a program's kernels, as text and as JSON.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::wording::phrases::amount;
use super::{escape, json as run_json};
use crate::inspect::KernelSummary;
use crate::launch::{describe_signature, parameter_type};
use crate::program::{Parameter, names};

pub fn text(kernels: &[KernelSummary]) -> String {
    let mut text = String::new();
    kernels.iter().for_each(|kernel| add_kernel(&mut text, kernel));
    let verdict = match kernels.iter().filter(|kernel| !kernel.unsupported.is_empty()).count() {
        0 => "every instruction can run".to_owned(),
        count => format!("{count} with instructions that cannot run"),
    };
    text + &format!("{}; {verdict}\n", amount(kernels.len() as u64, "kernel"))
}

fn add_kernel(text: &mut String, kernel: &KernelSummary) {
    const KEY_COLUMN: &str = "             ";
    let signature = &kernel.signature;
    let demangled = Some(names::demangle(&signature.name)).filter(|name| *name != signature.name);
    let is_mangled = demangled.is_some();
    let heading = demangled.unwrap_or_else(|| describe_signature(signature));
    text.extend([&escape::one_line(&heading), "\n"]);
    let mut row = |key: &str, value: &str, tail: &str| {
        text.extend(["  ", key, &KEY_COLUMN[key.len()..], value, tail, "\n"]);
    };
    if is_mangled {
        row("symbol", &escape::one_line(&signature.name), "");
        let types: Vec<String> = signature.parameters.iter().map(parameter_type).collect();
        row("parameters", &format!("({})", types.join(", ")), "");
    }
    row("target", &kernel.arch.to_string(), "");
    let extents = [
        ("block", "exactly ", signature.required_block),
        ("block", "at most ", signature.max_block),
        ("cluster", "exactly ", signature.required_cluster),
    ];
    for (key, bound, extent) in extents {
        extent.inspect(|extent| row(key, bound, &extent.to_string()));
    }
    if let Some(sizes) = kernel.sizes {
        row("shared", &amount(sizes.shared_bytes.into(), "byte"), " per block");
        row("local", &amount(sizes.local_bytes.into(), "byte"), " per thread");
        row("code", &amount(sizes.instructions as u64, "instruction"), "");
    }
    for error in kernel.unsupported.iter().map(ToString::to_string).collect::<IndexSet<_>>() {
        row("cannot run", &escape::one_line(&error), "");
    }
    text.push('\n');
}

pub fn json(kernels: &[KernelSummary]) -> Value {
    json!({
        "format": run_json::FORMAT,
        "kernels": kernels.iter().map(kernel_json).collect::<Value>(),
    })
}

fn kernel_json(kernel: &KernelSummary) -> Value {
    let signature = &kernel.signature;
    let parameter =
        |p: &Parameter| json!({ "name": p.name, "type": parameter_type(p), "size": p.size });
    json!({
        "name": signature.name,
        "signature": describe_signature(signature),
        "arch": kernel.arch.to_string(),
        "parameters": signature.parameters.iter().map(parameter).collect::<Value>(),
        "required_block": signature.required_block,
        "max_block": signature.max_block,
        "required_cluster": signature.required_cluster,
        "shared_bytes": kernel.sizes.map(|sizes| sizes.shared_bytes),
        "local_bytes": kernel.sizes.map(|sizes| sizes.local_bytes),
        "instructions": kernel.sizes.map(|sizes| sizes.instructions),
        "unsupported": kernel.unsupported.iter().map(run_json::ErrorEntry::new).collect::<Vec<_>>(),
    })
}
