//! The user's own command line, changed so that it repeats one run of many.

use crate::trace::explore::Choice;

/// The flags that choose among runs. Each takes a value.
const CHOOSING: [&str; 3] = ["--explore", "--schedule", "--seed"];

pub fn repeating(choice: Choice) -> String {
    let given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    rewritten(given, choice)
}

fn rewritten(mut given: impl Iterator<Item = String>, Choice { schedule, seed }: Choice) -> String {
    let mut words = vec!["ptxray".to_owned()];
    while let Some(word) = given.next() {
        if CHOOSING.contains(&word.as_str()) {
            given.next();
        } else if word.split_once('=').is_none_or(|(flag, _)| !CHOOSING.contains(&flag)) {
            words.push(word);
        }
    }
    // After `--` no word is a flag.
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let seed = (seed != 0).then(|| ["--seed".to_owned(), seed.to_string()]);
    words.splice(
        end..end,
        ["--schedule".to_owned(), schedule.to_string()]
            .into_iter()
            .chain(seed.into_iter().flatten()),
    );
    // An argument cannot hold a NUL, which is all that quoting refuses.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::Schedule;

    #[test]
    fn the_choice_replaces_the_flags_that_chose() {
        let given = ["run", "my kernel.ptx", "--explore", "8", "--seed=3", "--block", "32"]
            .map(String::from);
        assert_eq!(
            rewritten(given.into_iter(), Choice { schedule: Schedule::Random, seed: 5 }),
            "ptxray run 'my kernel.ptx' --block 32 --schedule random --seed 5"
        );
    }
}
