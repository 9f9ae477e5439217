//! Help for a name that does not exist.

/// The nearest of `known` if one is near, else a list of them. `things` is a plural noun.
pub fn instead_of<'a>(
    wanted: &str,
    things: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    const MOST_LISTED: usize = 12;
    let known: Vec<&str> = known.into_iter().collect();
    if let Some(name) = nearest(wanted, &known) {
        return did_you_mean(name);
    }
    let listed: Vec<_> = known.iter().take(MOST_LISTED).map(|name| format!("`{name}`")).collect();
    match known.len() - listed.len() {
        0 if known.is_empty() => format!("there are no {things}"),
        0 => format!("the {things} are: {}", listed.join(", ")),
        more => format!("the {things} are: {}, and {more} more", listed.join(", ")),
    }
}

pub fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}

/// A slip of a few letters, or else a name that is only longer or shorter.
fn nearest<'a>(wanted: &str, known: &[&'a str]) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let distance = |name: &&str| strsim::osa_distance(&wanted, &name.to_lowercase());
    let is_slip = |name: &&str| distance(name) <= wanted.len().max(name.len()) / 3;
    let is_part = |name: &&str| {
        let name = name.to_lowercase();
        name.len().min(wanted.len()) >= 3 && (name.contains(&wanted) || wanted.starts_with(&name))
    };
    let slip = known.iter().copied().filter(is_slip).min_by_key(distance);
    slip.or_else(|| known.iter().copied().filter(is_part).min_by_key(distance))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_what_is_near_and_lists_otherwise() {
        let help = |wanted| instead_of(wanted, "keys", ["grid", "block", "len"]);
        assert_eq!(help("gird"), "did you mean `grid`?");
        assert_eq!(help("length"), "did you mean `len`?");
        assert_eq!(help("blockDim"), "did you mean `block`?");
        assert_eq!(help("x"), "the keys are: `grid`, `block`, `len`");
    }
}
