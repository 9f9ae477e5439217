//! Fixes in words. One that was not run says so.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{runs, sentence};
use crate::explain::fix::{Edge, Insertion, Repair, SCHEDULES};
use crate::explain::{Explanation, has_read, members};
use crate::files::base_name;
use crate::report::wording::{self, phrases};

pub fn advice(explanation: &Explanation, problem: usize) -> String {
    let unchecked = || {
        let help = unchecked(explanation, problem).join("; ");
        if help.is_empty() {
            "There is no advice for this.".to_owned()
        } else {
            format!("Unchecked: {help}.")
        }
    };
    match &explanation.repairs.each[problem] {
        Repair::Checked { insertions, build } => {
            let is_checked = |repair: &Repair| matches!(repair, Repair::Checked { .. });
            let is_later = explanation.repairs.each[..problem].iter().any(is_checked);
            let fix = sentence(&format!(
                "{}: checked on {SCHEDULES} schedules of the {} build{}",
                change(insertions),
                runs::build_name(*build),
                if is_later { ", together with the other fixes" } else { "" },
            ));
            if members(&explanation.problems.serious[problem]).any(has_read) {
                return fix;
            }
            fix + " That only settles which store is last, so check that both are meant for one element."
        }
        Repair::Included => "The other fixes remove this too.".to_owned(),
        Repair::Failed { remedy, places } => format!(
            "Adding `{}` does not mend it: it was tried at {}, alone and in pairs. {}",
            remedy.cuda(),
            phrases::amount(*places as u64, "place"),
            unchecked(),
        ),
        Repair::NotTried => unchecked(),
    }
}

pub fn unchecked(explanation: &Explanation, problem: usize) -> Vec<String> {
    let mut help = wording::explain(&explanation.problems.serious[problem]).help;
    // It would only send the user to try again what has failed.
    if let Repair::Failed { remedy, .. } = &explanation.repairs.each[problem] {
        for line in
            help.iter_mut().filter(|line| line.starts_with("put ") && line.contains(remedy.cuda()))
        {
            *line = format!(
                "rearrange the code so that all threads read first, then all reach a `{}`, and only \
                 then write; or check that the two accesses are meant to share the element",
                remedy.cuda()
            );
        }
    }
    help
}

pub fn statement(insertion: &Insertion) -> String {
    match insertion.place.line.is_ptx {
        true => insertion.remedy.ptx().to_owned(),
        false => format!("{};", insertion.remedy.cuda()),
    }
}

/// Such as "add `__syncthreads()` after line 34 of k.cu". All have one remedy.
pub fn change(insertions: &[Insertion]) -> String {
    let Some(first) = insertions.first() else { return String::new() };
    let added = if first.place.line.is_ptx { first.remedy.ptx() } else { first.remedy.cuda() };
    let mut groups = IndexMap::<(&str, Edge), BTreeSet<u32>>::new();
    for Insertion { place, .. } in insertions {
        groups.entry((&place.line.file, place.edge)).or_default().insert(place.line.number);
    }
    let has_one_file = groups.keys().all(|(file, _)| *file == first.place.line.file);
    let last = groups.len() - 1;
    let place = |(at, (&(file, edge), numbers)): (usize, (&(&str, Edge), &BTreeSet<u32>))| {
        let mut lines = phrases::numbered("line", numbers.iter().copied());
        if at == last || !has_one_file {
            lines = format!("{lines} of {}", base_name(file));
        }
        match edge {
            Edge::Before => format!("before {lines}"),
            Edge::BeforeStore => format!(
                "between the reads and the store of {lines} (hold the value in a temporary)"
            ),
            Edge::After => format!("after {lines}"),
        }
    };
    format!(
        "add `{added}` {}",
        phrases::list(&groups.iter().enumerate().map(place).collect::<Vec<_>>())
    )
}
