//! The rows of a batch, in a temporary file. They arrive in any order and are read in their own.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};

use super::Shard;
use super::row::{Row, Standing};
use crate::error::{Error, Result};
use crate::runner::Verdict;

/// Which work the rows are of.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    /// False after an interruption, and where a shard is missing.
    pub complete: bool,
    pub shard: Option<Shard>,
    /// How many rows all the shards have together. An interrupted batch does not know.
    pub total: Option<u64>,
    /// Of the list of those rows, by which shards are known to belong together.
    pub digest: Option<String>,
}

/// How many rows have each result.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Summary {
    pub runs: u64,
    pub passed: u64,
    pub known: u64,
    pub suspect: u64,
    pub unchecked: u64,
    pub failed: u64,
}

pub struct Results {
    pub header: Header,
    /// The first of the bundles that could not be written.
    pub lost_bundle: Option<Error>,
    summary: Summary,
    file: File,
    /// By index: where the row starts in the file, and its length.
    places: BTreeMap<u64, (u64, usize)>,
}

impl Results {
    pub(super) fn new(header: Header) -> Result<Self> {
        let file = tempfile::tempfile().map_err(Self::lost)?;
        Ok(Self {
            header,
            lost_bundle: None,
            summary: Summary::default(),
            file,
            places: BTreeMap::new(),
        })
    }

    pub(super) fn add(&mut self, row: &Row) -> Result<()> {
        let mut append = || {
            let (start, bytes) = (self.file.seek(SeekFrom::End(0))?, serde_json::to_vec(row)?);
            self.file.write_all(&bytes).map(|()| (start, bytes.len()))
        };
        let place = append().map_err(Self::lost)?;
        self.places.insert(row.index, place);
        self.summary.runs += 1;
        *match row.result {
            Standing::Passed => &mut self.summary.passed,
            Standing::Known => &mut self.summary.known,
            Standing::Suspect => &mut self.summary.suspect,
            Standing::Unchecked => &mut self.summary.unchecked,
            Standing::Failed => &mut self.summary.failed,
        } += 1;
        Ok(())
    }

    pub fn rows(&self) -> impl Iterator<Item = io::Result<Row>> {
        self.places.values().map(|&(start, length)| {
            let (mut file, mut bytes) = (&self.file, vec![0; length]);
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut bytes)?;
            Ok(serde_json::from_slice(&bytes)?)
        })
    }

    pub fn summary(&self) -> Summary {
        self.summary
    }

    /// A bug outranks a kernel that could not run, but half a batch proves nothing.
    pub fn verdict(&self) -> Verdict {
        match self.summary {
            _ if !self.header.complete || self.header.total == Some(0) => Verdict::CouldNotRun,
            Summary { failed: 1.., .. } => Verdict::Faulty,
            Summary { unchecked: 1.., .. } => Verdict::CouldNotRun,
            _ => Verdict::Clean,
        }
    }

    pub(super) fn lost(cause: io::Error) -> Error {
        Error::new(format!("cannot keep the results in a temporary file: {cause}"))
    }
}
