//! A buffer that does not hold what the launch file expects.

use super::{Wording, phrases};
use crate::check::finding::{Finding, Mismatch};

pub fn explain(finding: &Finding, mismatch: &Mismatch) -> Wording {
    let Mismatch { found, expected, wrong, rtol, atol } = *mismatch;
    let element = finding.element.as_ref();
    let place = element.map(phrases::element).unwrap_or_default();
    let all = element.map_or(0, |element| element.variable_size / element.element_size);
    let is_exact = rtol == 0.0 && atol == 0.0;
    let margin = match is_exact {
        true => String::new(),
        false => format!(" by more than `rtol = {rtol:?}` and `atol = {atol:?}` allow"),
    };
    let rounding = "where only the rounding differs, give `rtol` or `atol` in `[expect]`";
    Wording {
        headline: format!(
            "{place} is {}, and the launch file expects {}",
            phrases::value(found),
            phrases::value(expected)
        ),
        labels: Vec::new(),
        why: format!(
            "the result differs in {wrong} of {}{margin}",
            phrases::amount(all.into(), "element")
        ),
        help: Vec::from_iter((is_exact && found.ty.is_float()).then(|| rounding.to_owned())),
    }
}
