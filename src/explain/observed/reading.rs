//! Sorts what the user pasted into the kernel's printf lines, values of its buffers, and the rest.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::log::{Line, Log};
use super::values::{Reader, Series};
use crate::error::{Error, Result};
use crate::explain::{Survey, Trial};
use crate::files;
use crate::launch::npy::Array;

/// Labels of values that the GPU did not give.
const REFERENCE_WORDS: [&str; 7] = ["expect", "cpu", "ref", "should", "correct", "gold", "want"];
/// A format that starts with less text than this would claim lines that are not the kernel's.
const SHORTEST_FORMAT: usize = 4;
const LONGEST_FORMAT: u32 = 1024;

pub enum Observation {
    Text(String),
    /// With the stem of its file's name.
    Array(String, Array),
}

pub struct Reading {
    pub lines: Vec<Line>,
    pub values: Vec<Values>,
    /// How many lines are neither.
    pub ignored: usize,
}

pub struct Values {
    pub series: Series,
    /// The positions of the buffers that they may be of.
    pub buffers: Vec<usize>,
    pub is_named: bool,
}

impl Observation {
    pub fn read(path: &Path) -> Result<Self> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            return Ok(Self::Array(name, Array::read(path)?));
        }
        match files::read_text(path)? {
            text if text.trim().is_empty() => {
                Err(Error::new(format!("`{}` is empty", path.display())).with_help(
                    "paste into it the printf lines or the buffer's values that you saw",
                ))
            }
            text => Ok(Self::Text(text)),
        }
    }
}

impl Reading {
    pub fn new(observation: &Observation, survey: &Survey, logs: &[Log]) -> Self {
        let mut reading = Self { lines: Vec::new(), values: Vec::new(), ignored: 0 };
        let series = match observation {
            Observation::Array(name, array) => vec![(name.clone(), Series::of_array(array))],
            Observation::Text(text) => reading.sort_lines(text, &formats(survey), logs),
        };
        let (named, unnamed): (Vec<_>, Vec<_>) = (series.into_iter())
            .filter(|(label, series)| series.count() > 0 && !is_reference(label, survey))
            .map(|(label, series)| (buffer_named(&label, survey), series))
            .partition(|(buffer, _)| buffer.is_some());
        let values =
            |(buffer, series)| Values { series, buffers: Vec::from_iter(buffer), is_named: true };
        reading.values.extend(named.into_iter().map(values));
        // Beside anything that is surely the kernel's, other numbers are the host's own talk.
        if reading.is_empty() {
            let longest = unnamed.into_iter().rev().max_by_key(|(_, series)| series.count());
            let buffers = written_buffers(survey);
            let longest = longest.filter(|_| !buffers.is_empty());
            reading.values.extend(longest.map(|(_, series)| Values {
                series,
                buffers,
                is_named: false,
            }));
        }
        reading
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.values.is_empty()
    }

    fn sort_lines(
        &mut self,
        text: &str,
        formats: &[String],
        logs: &[Log],
    ) -> Vec<(String, Series)> {
        let lines = logs.iter().flat_map(|log| &log.lines);
        let shapes: FxHashSet<&str> = lines.map(|line| &*line.content.shape).collect();
        let is_printed = |line: &Line| {
            shapes.contains(&*line.content.shape)
                || formats.iter().any(|f| line.text.starts_with(f))
        };
        let mut reader = Reader::default();
        for text in text.lines().map(str::trim).filter(|t| !t.is_empty() && !t.starts_with("```")) {
            let unquoted = text.trim_start_matches(['>', ' ']);
            match [text, unquoted].map(Line::new).into_iter().find(is_printed) {
                Some(line) => self.lines.push(line),
                None => self.ignored += usize::from(!reader.read(unquoted)),
            }
        }
        reader.series.into_iter().collect()
    }
}

/// How the module's strings begin, so that a line that no run came to print is still known.
fn formats(survey: &Survey) -> Vec<String> {
    let setup = &survey.targets[0].setup;
    let globals = setup.launches.iter().take(1).flat_map(|launch| &launch.image.globals);
    let variables = globals.map(|&id| &setup.device.memory[id]);
    let start = |bytes: Vec<u8>| {
        let text = std::ffi::CStr::from_bytes_with_nul(&bytes).ok()?.to_str().ok()?;
        let start = text.trim_start().split(['%', '\n']).next()?;
        (start.len() >= SHORTEST_FORMAT).then(|| start.to_owned())
    };
    variables.filter(|v| v.size <= LONGEST_FORMAT).filter_map(|v| start(v.to_vec())).collect()
}

fn is_reference(label: &str, survey: &Survey) -> bool {
    let lower = label.to_lowercase();
    let mut words = lower.split([' ', '_']);
    survey.targets[0].setup.buffer(label).is_err()
        && words.any(|word| REFERENCE_WORDS.iter().any(|start| word.starts_with(start)))
}

/// By its own name, or by that of a host's copy, such as `h_data` or `data_host`.
fn buffer_named(label: &str, survey: &Survey) -> Option<usize> {
    let buffers = &survey.targets[0].setup.buffers;
    let find = |name: &str| buffers.iter().position(|buffer| buffer.name == name);
    let words = || label.split(' ');
    let parts = words().filter_map(|word| word.split_once('_').zip(word.rsplit_once('_')));
    words().chain(parts.flat_map(|((_, end), (start, _))| [end, start])).find_map(find)
}

fn written_buffers(survey: &Survey) -> Vec<usize> {
    let is_written = |at: usize, trial: &Trial| {
        let setup = &survey.target_of(trial).setup;
        setup.buffers[at].read(&trial.outcome.memory)
            != setup.buffers[at].read(&setup.device.memory)
    };
    let all = 0..survey.targets[0].setup.buffers.len();
    all.filter(|&at| survey.trials.iter().any(|trial| is_written(at, trial))).collect()
}
