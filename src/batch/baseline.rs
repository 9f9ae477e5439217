//! Baselines: what was wrong when a team started, so that only what is new fails.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Results, fingerprint};
use crate::error::{Error, Result};
use crate::{files, versions};

const FORMAT: u32 = 1;

#[derive(Debug, Default)]
pub struct Baseline(FxHashSet<String>);

#[derive(Deserialize)]
struct Header {
    ptxray_baseline: u32,
}

#[derive(Serialize, Deserialize)]
struct Document {
    ptxray_baseline: u32,
    /// Sorted, so that a new baseline differs from the old only where the findings do.
    known: BTreeSet<Entry>,
}

/// Only the fingerprint is compared. The rest is for whoever reviews the file.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    #[serde(default)]
    subject: String,
    /// A finding's kind or a row's status.
    #[serde(default)]
    what: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    variable: Option<String>,
    fingerprint: String,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, text) = (path.display(), files::read_text(path)?);
        let bad = |cause| {
            Error::new(format!("`{name}` is not a baseline: {cause}"))
                .with_help("`--write-baseline` makes one")
        };
        let Header { ptxray_baseline: format } = serde_json::from_str(&text).map_err(bad)?;
        versions::check(&name.to_string(), "a baseline", format, FORMAT)?;
        let document: Document = serde_json::from_str(&text).map_err(bad)?;
        Ok(Self(document.known.into_iter().map(|entry| entry.fingerprint).collect()))
    }

    pub(super) fn has(&self, fingerprint: &str) -> bool {
        self.0.contains(fingerprint)
    }

    /// Replaces the file with all that is wrong in `results`, and says how many entries that is.
    pub fn write(path: &Path, results: &Results) -> Result<usize> {
        if !results.header.complete {
            let name = path.display();
            return Err(Error::new(format!("left `{name}` as it was, since not every kernel ran")));
        }
        let mut known = BTreeSet::new();
        for row in results.rows() {
            let row = row.map_err(Results::lost)?;
            known.extend(row.serious().map(|finding| Entry {
                subject: fingerprint::kernel_name(&finding.kernel),
                what: finding.kind.name().to_owned(),
                variable: finding.variable.clone(),
                fingerprint: finding.fingerprint.clone(),
            }));
            known.extend(row.status_fingerprint().map(|print| Entry {
                subject: row.subject(),
                what: row.status.name().to_owned(),
                variable: None,
                fingerprint: print,
            }));
        }
        let document = Document { ptxray_baseline: FORMAT, known };
        files::write_atomically(path, |file| {
            file.write_all((serde_json::to_string_pretty(&document)? + "\n").as_bytes())
        })?;
        Ok(document.known.len())
    }
}
