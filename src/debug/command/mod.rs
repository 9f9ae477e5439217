//! The command language, in the spellings of gdb and cuda-gdb. One [`table`] gives the parser, the
//! completions and the help.

mod data;
mod focus;
mod info;
mod motion;
mod points;
mod table;

use std::str::FromStr;

use indexmap::IndexSet;

use super::{Pace, Session};
use crate::error::{Error, Result};
use crate::report::escape;
use crate::suggest;
use table::{COMMANDS, Command, Takes};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// Whole lines, with control characters made visible.
    pub text: String,
    /// Whether the command was `quit`.
    pub quits: bool,
}

pub fn command_names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|command| command.names[0])
}

/// One command being carried out.
struct Call<'a, 'p> {
    session: &'a mut Session,
    pace: &'a mut Pace<'p>,
    arguments: &'a str,
    answer: Answer,
}

impl Call<'_, '_> {
    fn say(&mut self, line: impl AsRef<str>) {
        self.answer.text += escape::one_line(line.as_ref()).trim_end();
        self.answer.text.push('\n');
    }

    /// Says the lines, or that there are none.
    fn list(&mut self, lines: Vec<String>, if_none: &str) -> Result<()> {
        if lines.is_empty() {
            self.say(if_none);
        }
        lines.iter().for_each(|line| self.say(line));
        Ok(())
    }

    /// The only argument, if there is one.
    fn number<T: FromStr>(&self) -> Result<Option<T>> {
        (!self.arguments.is_empty()).then(|| number(self.arguments)).transpose()
    }
}

fn number<T: FromStr>(word: &str) -> Result<T> {
    word.trim().parse().map_err(|_| match word.trim() {
        "" => Error::new("a number is needed"),
        word => Error::new(format!("`{word}` is not a number that fits here")),
    })
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// What the start of a line names.
enum Lookup<'a> {
    /// A command, and its arguments.
    Found(&'static Command, &'a str),
    /// The words that could stand where this one does.
    Open(&'a str, IndexSet<&'static str>),
}

/// Any word of a name may be cut short, as long as it still tells commands apart.
fn look_up(line: &str) -> Lookup<'_> {
    let names = COMMANDS.iter().flat_map(|c| c.names.iter().map(move |name| (*name, c)));
    let (mut open, mut rest): (Vec<_>, _) = (names.collect(), line.trim());
    loop {
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '-').unwrap_or(rest.len());
        let word = &rest[..end];
        let choices: IndexSet<_> = open.iter().map(|(name, _)| first_word(name).0).collect();
        let is_exact = choices.contains(word);
        open.retain(
            |(name, _)| if is_exact { first_word(name).0 == word } else { name.starts_with(word) },
        );
        let is_settled = open.windows(2).all(|pair| {
            first_word(pair[0].0).0 == first_word(pair[1].0).0 || pair[0].1.names == pair[1].1.names
        });
        if word.is_empty() || open.is_empty() || !is_settled {
            return Lookup::Open(if word.is_empty() { rest } else { word }, choices);
        }
        rest = rest[end..].trim_start();
        open.iter_mut().for_each(|(name, _)| *name = first_word(name).1);
        if let Some((_, command)) = open.iter().find(|(name, _)| name.is_empty()) {
            return Lookup::Found(command, rest);
        }
    }
}

fn find(line: &str) -> Result<(&'static Command, &str)> {
    let (word, choices) = match look_up(line) {
        Lookup::Found(command, arguments) => return Ok((command, arguments)),
        Lookup::Open(word, choices) => (word, choices),
    };
    let longer = choices.iter().filter(|choice| choice.starts_with(word));
    let longer = longer.map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(", ");
    Err(match word {
        "" => Error::new(format!("`{}` needs one of {longer}", line.trim())),
        _ if !longer.is_empty() => Error::new(format!("`{word}` could be {longer}")),
        _ => Error::new(format!("`{word}` is not a command"))
            .with_help(suggest::instead_of(
                word,
                "commands",
                choices.into_iter().filter(|c| c.len() > 2),
            ))
            .with_help("`help` explains them"),
    })
}

impl Session {
    /// Carries out one line. A blank line or a `#` comment does nothing.
    pub fn execute(&mut self, line: &str, pace: &mut Pace) -> Result<Answer> {
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            return Ok(Answer::default());
        }
        let (command, arguments) = find(line)?;
        if command.arguments.is_empty() && !arguments.is_empty() {
            return Err(Error::new(format!("`{}` takes no argument", command.names[0])));
        }
        let mut call = Call { session: self, pace, arguments, answer: Answer::default() };
        match (command.run)(&mut call) {
            Ok(()) => Ok(call.answer),
            Err(error) if arguments.is_empty() && command.needs_argument() => {
                Err(error.with_help(format!("write `{}`", command.usage())))
            }
            Err(error) => Err(error),
        }
    }

    /// The ways to finish the last word of a line, each as the whole line.
    pub fn complete(&self, line: &str) -> Vec<String> {
        let is_word = |c: char| c.is_alphanumeric() || "_%$".contains(c);
        let before_word = line.trim_end_matches(|c: char| is_word(c) || c == '-');
        let (start, choices) = match look_up(before_word) {
            Lookup::Open("", choices) => (
                before_word,
                choices.into_iter().filter(|c| c.len() > 2).map(String::from).collect(),
            ),
            Lookup::Open(..) => return Vec::new(),
            Lookup::Found(command, _) => {
                (line.trim_end_matches(is_word), self.choices(command.takes))
            }
        };
        let fitting = choices.iter().filter(|choice| choice.starts_with(&line[start.len()..]));
        let mut lines: Vec<_> = fitting.map(|choice| format!("{start}{choice}")).collect();
        lines.sort();
        lines.dedup();
        lines
    }

    fn choices(&self, takes: Takes) -> Vec<String> {
        match takes {
            Takes::Other => Vec::new(),
            Takes::Words(words) => words.iter().map(|&word| word.to_owned()).collect(),
            Takes::Command => command_names().map(String::from).collect(),
            Takes::Expression => {
                let registers = self.registers().into_iter().map(|register| register.name);
                self.scene().names().into_iter().chain(registers).collect()
            }
            Takes::Location => {
                let code = self.code();
                let names = code.function_names().chain(code.labels().map(|(label, _)| label));
                let files = code.files().map(|(file, _)| format!("{}:", code.file_name(file)));
                names.map(String::from).chain(files).collect()
            }
        }
    }
}

fn help(call: &mut Call) -> Result<()> {
    let topic = call.arguments;
    let in_group = |command: &&Command| topic.is_empty() || first_word(command.names[0]).0 == topic;
    let mut chosen: Vec<_> = COMMANDS.iter().filter(in_group).collect();
    if chosen.is_empty() {
        chosen.push(find(topic)?.0);
    }
    for command in chosen {
        let aliases = command.names[1..].join(", ");
        let also = if aliases.is_empty() { aliases } else { format!("  (also {aliases})") };
        call.say(command.usage() + &also);
        call.say(format!("    {}", command.help));
    }
    Ok(())
}

fn quit(call: &mut Call) -> Result<()> {
    call.answer.quits = true;
    Ok(())
}
