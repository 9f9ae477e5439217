//! How every report names threads, elements, values and amounts.

use crate::check::finding::{Element, Finding, Scalar, Site};
use crate::geometry::Dim3;
use crate::lanes::LaneMask;

/// `thread 3`, or `thread (3,1) of block 2`: as much as tells the finding's sites apart.
pub fn thread(finding: &Finding, site: &Site) -> String {
    let name = format!("thread {}", position(site.thread, finding.sites.iter().map(|s| s.thread)));
    if finding.sites.iter().all(|site| site.block == Dim3([0; 3])) {
        return name;
    }
    format!("{name} of {}", block(finding, site))
}

/// `block 2` or `block (2,1)`.
pub fn block(finding: &Finding, site: &Site) -> String {
    format!("block {}", position(site.block, finding.sites.iter().map(|site| site.block)))
}

/// Leaves out the trailing coordinates that are zero in all of `peers`.
fn position(at: Dim3, peers: impl Iterator<Item = Dim3>) -> String {
    let last_used = peers.chain([at]).filter_map(|peer| peer.0.iter().rposition(|&n| n != 0)).max();
    let [x, y, _] = at.0;
    match last_used {
        None | Some(0) => x.to_string(),
        Some(1) => format!("({x},{y})"),
        Some(_) => at.to_string(),
    }
}

/// `best[17]`, or a scalar's bare name, in backticks; "byte 6 of `best`" between two elements.
pub fn element(element: &Element) -> String {
    let Element { variable, offset, element_size, variable_size } = element;
    match element_index(element) {
        Some(0) if element_size == variable_size => format!("`{variable}`"),
        Some(index) => format!("`{variable}[{index}]`"),
        None => format!("byte {offset} of `{variable}`"),
    }
}

/// `None` where the place is not the start of an element.
pub fn element_index(element: &Element) -> Option<i64> {
    let size = i64::from(element.element_size.max(1));
    (element.offset % size == 0).then_some(element.offset / size)
}

pub fn value(scalar: Scalar) -> String {
    scalar.to_string()
}

/// `lane 3` or `lanes 0-15, 20`.
pub fn lanes(mask: LaneMask) -> String {
    numbered("lane", mask.iter().map(|lane| lane as u32))
}

/// `warp 3` or `warps 0-2, 5`, from rising numbers.
pub fn numbered(noun: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    const MOST_RUNS: usize = 6;
    let numbers: Vec<u32> = numbers.into_iter().collect();
    let spell = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let mut runs: Vec<String> = numbers.chunk_by(|a, b| a + 1 == *b).map(spell).collect();
    if runs.len() > MOST_RUNS {
        runs.splice(MOST_RUNS - 2..runs.len() - 1, ["...".to_owned()]);
    }
    match numbers.len() {
        0 => format!("no {noun}s"),
        1 => format!("{noun} {}", runs[0]),
        _ => format!("{noun}s {}", runs.join(", ")),
    }
}

/// `1 thread` or `1,024 threads`.
pub fn amount(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with(['s', 'h']) => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", indicatif::HumanCount(count))
}

/// `a`, `a and b`, or `a, b and c`.
pub fn list(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::Type;

    #[test]
    fn positions_keep_the_coordinates_that_any_peer_uses() {
        let at = Dim3([3, 0, 0]);
        assert_eq!(position(at, [Dim3([7, 0, 0])].into_iter()), "3");
        assert_eq!(position(at, [Dim3([7, 1, 0])].into_iter()), "(3,0)");
        assert_eq!(position(at, [Dim3([0, 0, 2])].into_iter()), "(3,0,0)");
    }

    #[test]
    fn elements_are_named_as_in_the_source() {
        let at = |offset, variable_size| {
            element(&Element { variable: "best".into(), offset, element_size: 4, variable_size })
        };
        assert_eq!(at(68, 128), "`best[17]`");
        assert_eq!(at(-4, 128), "`best[-1]`");
        assert_eq!(at(6, 128), "byte 6 of `best`");
        assert_eq!(at(0, 4), "`best`");
    }

    #[test]
    fn values_follow_their_type() {
        let show = |ty, bits| value(Scalar { ty, bits });
        assert_eq!(show(Type::S8, 0xfe), "-2");
        assert_eq!(show(Type::U8, 0xfffe), "254");
        assert_eq!(show(Type::F32, 0x4180_0000), "16.0");
        assert_eq!(show(Type::F16, 0x3800), "0.5");
        assert_eq!(show(Type::B32, 0xdead_beef), "0xdeadbeef");
    }

    #[test]
    fn numbers_fold_into_runs() {
        assert_eq!(lanes(LaneMask(0x0010_ffff)), "lanes 0-15, 20");
        assert_eq!(lanes(LaneMask(8)), "lane 3");
        assert_eq!(lanes(LaneMask(0x5555_5555)), "lanes 0, 2, 4, 6, ..., 30");
        assert_eq!(amount(1024, "launch"), "1,024 launches");
    }
}
