//! Bounds the findings of a run. Without line information, each pair of instructions can be one.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::finding::Finding;

/// More than anyone reads, and few enough to compare each with each in search of causes.
const MOST_FINDINGS: usize = 1000;

/// Keeps the gravest. The rest become one for each kernel, kind and severity, which counts them all.
pub fn fold(mut findings: Vec<Finding>) -> Vec<Finding> {
    if findings.len() <= MOST_FINDINGS {
        return findings;
    }
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let mut rest = IndexMap::<_, Finding>::new();
    for finding in findings.drain(MOST_FINDINGS..) {
        let count = finding.count;
        (rest.entry((finding.kernel.clone(), finding.kind, finding.severity)))
            .and_modify(|first| (first.count, first.stands_for_more) = (first.count + count, true))
            .or_insert(finding);
    }
    findings.extend(rest.into_values());
    findings
}
