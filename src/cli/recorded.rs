//! A bundle's settings stand in for the flags that the user leaves out, in every subcommand.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Command;
use clap::parser::ValueSource;

use crate::input::bundle::is_bundle;
use crate::runner::bundle::Settings;

const CHECK_FLAGS: &[&str] = &["no_check", "check", "skip_check", "strict"];

/// Leaves bad usage and damaged bundles for the subcommand to meet.
pub fn with_flags(command: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let flags = recorded_flags(command, &words).unwrap_or_default();
    // After `--` no word is a flag.
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, flags);
    words
}

fn recorded_flags(command: &Command, words: &[OsString]) -> Option<Vec<OsString>> {
    let matches = command.clone().try_get_matches_from(words).ok()?;
    let (name, given) = matches.subcommand()?;
    let subcommand = command.find_subcommand(name)?;
    let exists = |id: &str| subcommand.get_arguments().any(|flag| flag.get_id() == id);
    let is_given =
        |id: &&str| exists(id) && given.value_source(id) == Some(ValueSource::CommandLine);
    let mut inputs = given.try_get_many::<PathBuf>("inputs").ok()??;
    let Settings { arch, schedule, seed, max_steps, reconvergence_fault, checks } =
        Settings::read(inputs.find(|input| is_bundle(input))?).ok()?;

    let mut flags = Vec::new();
    let mut add = |id: &str, value: Option<String>, rivals: &[&str]| {
        if exists(id) && !is_given(&id) && !rivals.iter().any(is_given) {
            let value = value.map(|value| format!("={value}")).unwrap_or_default();
            flags.push(format!("--{}{value}", id.replace('_', "-")).into());
        }
    };
    add("arch", Some(arch), &[]);
    add("schedule", Some(schedule.to_string()), &["profile"]);
    add("seed", Some(seed.to_string()), &[]);
    if let Some(steps) = max_steps {
        add("max_steps", Some(steps.to_string()), &[]);
    }
    if reconvergence_fault {
        add("reconvergence_fault", None, &["arch"]);
    }
    let Some(checks) = checks else {
        add("no_check", None, &[CHECK_FLAGS, &["suppressions", "write_suppressions"]].concat());
        return Some(flags);
    };
    if checks.strict {
        add("strict", None, &["no_check"]);
    }
    if let skipped @ [_, ..] = &checks.skipped_names()[..] {
        add("skip_check", Some(skipped.join(",")), &["no_check", "check"]);
    }
    Some(flags)
}
