//! Writes a plan as a launch file, with the reason for each guess in a comment.

use toml::{Table, Value};

use super::{Guess, Subject};
use crate::error::{Error, Result};
use crate::launch::Plan;

const HEADING: &str = "# A launch file for ptxray. Correct what is guessed; the rest was given.\n";
const KEY_ORDER: [&str; 9] =
    ["type", "len", "fill", "min", "max", "seed", "values", "file", "pointers"];

/// The file gives the same run as the plan, if its relative paths start from the same folder.
pub fn launch_file(plan: &Plan) -> Result<String> {
    let mut text = HEADING.to_owned();
    text.extend(plan.guesses.doubts.iter().map(|doubt| format!("# Beware: {doubt}.\n")));
    let table: Table = plan
        .to_toml()?
        .parse()
        .map_err(|cause| Error::new(format!("cannot write the launch file: {cause}")))?;
    let (sections, plain): (Vec<_>, Vec<_>) =
        table.iter().partition(|(_, value)| value.is_table() || value.is_array());
    text.extend(plain.into_iter().map(|(key, value)| line(key, value)));
    for (section, entries) in sections.iter().filter_map(|(key, v)| Some((key, v.as_table()?))) {
        text += &format!("\n[{section}]\n");
        for (name, value) in entries {
            let is_about = |guess: &&Guess| guess.subject == Subject::Buffer(name.clone());
            text.extend(
                plan.guesses.list.iter().find(is_about).map(|guess| comment(&guess.reason)),
            );
            text += &line(name, value);
        }
    }
    let launches = table.get("launch").and_then(Value::as_array).into_iter().flatten();
    for (index, keys) in launches.filter_map(Value::as_table).enumerate() {
        text +=
            &launch(keys, plan.guesses.list.iter().filter(|guess| guess.launch == index).collect());
    }
    Ok(text)
}

fn launch(keys: &Table, guesses: Vec<&Guess>) -> String {
    let mut text = "\n[[launch]]\n".to_owned();
    let mut keys: Vec<_> = keys.iter().collect();
    keys.sort_by_key(|(key, _)| (*key != "kernel", *key == "args"));
    for (key, value) in keys {
        for Guess { subject, value, reason, .. } in &guesses {
            match subject {
                Subject::Argument(name) if key == "args" => {
                    text += &comment(&format!("{name} = {value}: {reason}"))
                }
                Subject::Argument(_) | Subject::Buffer(_) => {}
                _ if subject.to_string() == *key => text += &comment(reason),
                _ => {}
            }
        }
        text += &line(key, value);
    }
    text
}

fn comment(reason: &str) -> String {
    format!("# Guessed: {}\n", reason.replace(char::is_control, " "))
}

fn line(key: &str, value: &Value) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    format!(
        "{} = {}\n",
        if is_bare { key.to_owned() } else { Value::from(key).to_string() },
        inline(value)
    )
}

fn inline(value: &Value) -> String {
    let Value::Table(table) = value else { return value.to_string() };
    let mut keys: Vec<_> = table.iter().collect();
    keys.sort_by_key(|(key, _)| KEY_ORDER.iter().position(|known| known == key));
    let keys: Vec<String> = keys.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    format!("{{ {} }}", keys.join(", "))
}
