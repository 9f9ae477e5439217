//! Joins the JSON reports of shards into that of the whole batch.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::row::Row;
use super::{Header, Results, Shard};
use crate::error::{Error, Result};
use crate::report::json::FORMAT;
use crate::report::wording::phrases;
use crate::{files, versions};

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Deserialize)]
struct Runs {
    runs: Vec<Row>,
}

/// With a line for each reason why the whole is not complete.
pub fn merge(paths: &[PathBuf]) -> Result<(Results, Vec<String>)> {
    let mut results = Results::new(Header::default())?;
    let mut shards: BTreeMap<u64, &Path> = BTreeMap::new();
    let (mut count, mut gaps) = (None, Vec::new());
    for path in paths {
        let (name, (header, rows)) = (path.display(), read(path)?);
        let shard = header.shard.unwrap_or(Shard { index: 1, count: 1 });
        let whole = &mut results.header;
        let has_other_work = whole.digest.as_ref().zip(header.digest.as_ref());
        if *count.get_or_insert(shard.count) != shard.count
            || has_other_work.is_some_and(|(ours, theirs)| ours != theirs)
        {
            return Err(Error::new(format!(
                "`{name}` is from another batch than the reports before it"
            ))
            .with_help("every shard needs the same files, paths, filters and number of shards"));
        }
        if let Some(twin) = shards.insert(shard.index, path) {
            let twin = twin.display();
            return Err(Error::new(format!("`{twin}` and `{name}` are both shard {shard}")));
        }
        (whole.total, whole.digest) =
            (whole.total.or(header.total), whole.digest.take().or(header.digest));
        gaps.extend((!header.complete).then(|| format!("`{name}` is only a partial report")));
        rows.iter().try_for_each(|row| results.add(row))?;
    }
    let count = count.unwrap_or(1);
    let missing = (1..=count).filter(|index| !shards.contains_key(index));
    // A report may claim any count.
    let missing: Vec<u32> = missing.take(u16::MAX.into()).map(|index| index as u32).collect();
    if !missing.is_empty() {
        gaps.push(format!(
            "there is no report for {} of {count}",
            phrases::numbered("shard", missing)
        ));
    }
    let runs = results.summary().runs;
    if let Some(total) = results.header.total.filter(|&total| total != runs && gaps.is_empty()) {
        gaps.push(format!("the reports hold {runs} rows, and the batch had {total}"));
    }
    results.header.complete = gaps.is_empty();
    Ok((results, gaps))
}

fn read(path: &Path) -> Result<(Header, Vec<Row>)> {
    let (name, text) = (path.display(), files::read_text_up_to(path, files::MOST_BYTES)?);
    let bad = |cause| {
        Error::new(format!("`{name}` is not a report of `replay`: {cause}"))
            .with_help("`ptxray replay --json FILE` writes one")
    };
    let Version { format } = serde_json::from_str(&text).map_err(bad)?;
    versions::check(&name.to_string(), "a report", format, FORMAT)?;
    let Runs { runs } = serde_json::from_str(&text).map_err(bad)?;
    Ok((serde_json::from_str(&text).map_err(bad)?, runs))
}
