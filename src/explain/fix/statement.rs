//! What the text of a line says about putting a statement before or after it.

/// A line of C++, and the last line of code above it. Neither has comments or indentation.
pub struct Statement {
    code: String,
    above: String,
}

impl Statement {
    pub fn at(text: &str, line: u32) -> Option<Self> {
        let lines: Vec<&str> = text.lines().take(line as usize).collect();
        let (own, above) = lines.split_last().filter(|_| lines.len() == line as usize)?;
        let is_code = |code: &&str| !code.is_empty() && !code.starts_with('#');
        let above = above.iter().rev().map(|line| code_of(line)).find(is_code);
        Some(Self { code: code_of(own).to_owned(), above: above.unwrap_or(";").to_owned() })
    }

    /// Not where the line continues a statement, or is a body without braces.
    pub fn can_be_preceded(&self) -> bool {
        self.above.ends_with([';', '{', '}', ':'])
            && !self.code.starts_with(['{', '}'])
            && !matches!(self.words().next(), Some("else" | "case" | "default"))
    }

    pub fn can_be_followed(&self) -> bool {
        let count = |bracket| self.code.matches(bracket).count();
        self.can_be_preceded()
            && self.code.ends_with([';', '}'])
            && (count('{'), count('(')) == (count('}'), count(')'))
            && !self.words().any(|word| ["break", "continue", "goto", "return"].contains(&word))
    }

    pub fn starts_loop(&self) -> bool {
        matches!(self.words().next(), Some("for" | "while" | "do"))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
    }
}

fn code_of(line: &str) -> &str {
    let line = line.split_once("//").map_or(line, |(code, _)| code).trim();
    match line.strip_suffix("*/") {
        Some(rest) => rest.rsplit_once("/*").map_or("", |(code, _)| code.trim_end()),
        None if line.starts_with("/*") || line.starts_with("* ") && !line.ends_with(';') => "",
        None => line,
    }
}
