//! Names for findings that outlast edits and rebuilds.
//!
//! Users store them in baselines, so nothing here may change without a new baseline format. They
//! hold no line, folder, register, thread or value, and no source text, which may be absent.

use std::hash::Hasher;

use fnv::FnvHasher;
use rustc_hash::FxHashMap;

use crate::check::finding::{Finding, Severity, Site};
use crate::files::base_name;
use crate::program::names;

/// Findings that look alike are told apart by the order of their lines.
pub(super) fn all(findings: &[&Finding]) -> Vec<String> {
    let mut order: Vec<usize> = (0..findings.len()).collect();
    order.sort_by_cached_key(|&at| findings[at].lines());
    let mut prints = vec![String::new(); findings.len()];
    let mut seen = FxHashMap::<String, u32>::default();
    for at in order {
        let looks = looks(findings[at]);
        let number = seen.entry(looks.clone()).or_default();
        *number += 1;
        prints[at] = of(&[&looks, &number.to_string()]);
    }
    prints
}

fn looks(finding: &Finding) -> String {
    // A name with spaces describes the memory, as for a `malloc`, and differs from run to run.
    let variable = finding.variable().filter(|name| !name.contains(' ')).unwrap_or_default();
    let weight = if finding.severity > Severity::Note { "serious" } else { "note" };
    let mut sites: Vec<String> = finding.sites.iter().map(site).collect();
    sites.sort_unstable();
    sites.dedup();
    let kernel = kernel_name(&finding.kernel);
    [finding.kind.name(), weight, &kernel, variable, &sites.join("\n")].join("\n")
}

/// The source file and what the instruction does there: `k.cu st`.
fn site(site: &Site) -> String {
    let file = if site.place.frames.is_empty() { "" } else { base_name(site.line().0) };
    let is_opcode = |word: &&str| !word.starts_with(['@', '{']) && !word.ends_with(':');
    let instruction = site.place.ptx_text.split_whitespace().find(is_opcode).unwrap_or_default();
    format!("{file} {}", instruction.split(['.', ';']).next().unwrap_or_default())
}

/// Without what holds it, since nvcc puts a hash of the file into the names of private kernels.
pub(super) fn kernel_name(symbol: &str) -> String {
    names::plain_name(symbol)
}

/// 64-bit FNV-1a of the parts, each followed by a zero byte.
pub(super) fn of(parts: &[&str]) -> String {
    let mut hasher = FnvHasher::default();
    parts.iter().for_each(|part| feed(&mut hasher, part));
    format!("{:016x}", hasher.finish())
}

pub(super) fn feed(hasher: &mut FnvHasher, part: &str) {
    hasher.write(part.as_bytes());
    hasher.write(&[0]);
}
