//! Suppression files: findings that the user has seen and does not want to hear of again.

use std::fmt::Write as _;
use std::path::Path;

use glob::Pattern;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::finding::{Finding, Kind, Severity, Site};
use crate::error::{Error, Excerpt, Result};
use crate::files::base_name;
use crate::program::names;
use crate::{files, versions};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default)]
pub struct Suppressions(Vec<Suppression>);

/// One `[[suppress]]` table. A finding must match every key that it has.
#[derive(Clone, Debug)]
pub struct Suppression {
    entry: Entry,
    pub written_at: Excerpt,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    kind: Option<Kind>,
    kernel: Option<Glob>,
    variable: Option<Glob>,
    file: Option<Glob>,
    line: Option<u32>,
    /// For the reader.
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(default)]
    suppress: Vec<Spanned<Entry>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Glob(Pattern);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Pattern::new(&text).map(Self).map_err(|error| format!("this is no glob: {}", error.msg))
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.0.to_string()
    }
}

impl Glob {
    fn literal(text: &str) -> Option<Self> {
        Pattern::new(&Pattern::escape(text)).ok().map(Self)
    }

    /// The whole path or its last parts, since a build's folder differs from machine to machine.
    fn matches_path(&self, path: &str) -> bool {
        let path = path.replace('\\', "/");
        let starts = std::iter::once(0).chain(path.match_indices('/').map(|(at, _)| at + 1));
        starts.into_iter().any(|start| self.0.matches(&path[start..]))
    }
}

impl Suppressions {
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut all = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            all.extend(Self::parse(&path.display().to_string(), &files::read_text(path)?)?.0);
        }
        Ok(Self(all))
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let at = |span| Excerpt::new(name, text, span);
        let placed = |error: toml::de::Error| {
            Error::new(error.message()).at(at(error.span().unwrap_or_default()))
        };
        versions::check_toml(name, "a suppression file", text, FORMAT)?;
        let document: Document = toml::from_str(text).map_err(placed)?;
        let checked = document.suppress.into_iter().map(|entry| {
            let written_at = at(entry.span());
            match entry.get_ref().flaw() {
                Some(flaw) => Err(Error::new(flaw).at(written_at)),
                None => Ok(Suppression { entry: entry.into_inner(), written_at }),
            }
        });
        checked.collect::<Result<_>>().map(Self)
    }

    pub fn cover(&self, finding: &Finding) -> bool {
        self.0.iter().any(|suppression| suppression.entry.matches(finding))
    }

    /// Those that match none of the findings that were suppressed.
    pub fn unused(&self, suppressed: &[Finding]) -> impl Iterator<Item = &Suppression> {
        self.0.iter().filter(|own| !suppressed.iter().any(|finding| own.entry.matches(finding)))
    }
}

/// Adds entries for the errors and warnings that the file does not cover yet, and says how many.
/// What the file held stays as it was.
pub fn append<'a>(path: &Path, findings: impl Iterator<Item = &'a Finding>) -> Result<usize> {
    let name = path.display().to_string();
    let old = files::is_plain(path).then(|| files::read_text(path)).transpose()?;
    let held = old.as_ref().map_or(0, String::len);
    let mut text = old.unwrap_or_else(|| format!("format = {FORMAT}\n"));
    let known = Suppressions::parse(&name, &text)?;
    let new = findings.filter(|finding| finding.severity > Severity::Note && !known.cover(finding));
    let entries: std::collections::BTreeSet<Entry> = new.map(Entry::of).collect();
    let cannot =
        |cause: &dyn std::fmt::Display| Error::new(format!("cannot add to `{name}`: {cause}"));
    for entry in &entries {
        let keys = toml::to_string(entry).map_err(|error| cannot(&error))?;
        write!(text, "\n[[suppress]]\n{keys}").map_err(|error| cannot(&error))?;
    }
    // Tables cannot follow an inline `suppress = [...]`.
    Suppressions::parse(&name, &text).map_err(|error| cannot(&error.message()))?;
    files::append(path, &text[held..])?;
    Ok(entries.len())
}

impl Entry {
    fn of(finding: &Finding) -> Self {
        let first = finding.lines().into_iter().chain(call_lines(finding)).next();
        let (file, line) = first.filter(|_| !finding.stands_for_more).unzip();
        // A name with spaces describes the memory, as for a `malloc`, and differs from run to run.
        let variable = finding.element.as_ref().filter(|element| !element.variable.contains(' '));
        let variable = variable.filter(|_| !finding.stands_for_more);
        Self {
            kind: Some(finding.kind),
            kernel: Glob::literal(&names::qualified_name(&finding.kernel))
                .filter(|_| !finding.kernel.is_empty()),
            variable: variable.and_then(|element| Glob::literal(&element.variable)),
            file: file.map(base_name).and_then(Glob::literal),
            line,
            reason: None,
        }
    }

    fn flaw(&self) -> Option<&'static str> {
        match self {
            Self { file: None, line: Some(_), .. } => Some("a `line` needs a `file`"),
            Self { kind: None, kernel: None, variable: None, file: None, .. } => Some(
                "this would suppress everything; give it a `kind`, `kernel`, `variable` or `file`",
            ),
            _ => None,
        }
    }

    fn matches(&self, finding: &Finding) -> bool {
        let spellings = [str::to_owned, names::qualified_name, names::plain_name];
        let is_kernel =
            |glob: &Glob| spellings.iter().any(|spell| glob.0.matches(&spell(&finding.kernel)));
        let is_variable = |glob: &Glob| finding.element.iter().any(|e| glob.0.matches(&e.variable));
        let is_place = |glob: &Glob| {
            finding.sites.iter().any(|site| self.covers(glob, site))
                || call_lines(finding).any(|line| self.is_at(glob, line))
        };
        // It would hide places that nobody has seen.
        let is_too_narrow =
            finding.stands_for_more && (self.variable.is_some() || self.line.is_some());
        !is_too_narrow
            && self.kind.is_none_or(|kind| kind == finding.kind)
            && self.variable.as_ref().is_none_or(is_variable)
            && self.kernel.as_ref().is_none_or(is_kernel)
            && self.file.as_ref().is_none_or(is_place)
    }

    /// The line that the report quotes, or a header's inside it. Its callers do not count, since
    /// the finding stands for all of them and shows only one.
    fn covers(&self, file: &Glob, site: &Site) -> bool {
        let headers = site.place.frames.iter().take_while(|frame| frame.is_library());
        let mut lines = headers.map(|frame| (&*frame.file, frame.line)).chain([site.line()]);
        lines.any(|line| self.is_at(file, line))
    }

    fn is_at(&self, file: &Glob, (path, line): (&str, u32)) -> bool {
        self.line.is_none_or(|own| own == line) && file.matches_path(path)
    }
}

fn call_lines(finding: &Finding) -> impl Iterator<Item = (&str, u32)> {
    finding.culprits().flat_map(|call| &call.frame).map(|frame| (&*frame.file, frame.line))
}
