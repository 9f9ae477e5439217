//! Runs the target that `FUZZ_TARGET` names under libFuzzer, in the current folder.
#![no_main]

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::{LazyLock, Mutex};
use std::{env, panic};

use libfuzzer_sys::{Corpus, fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use ptxray::fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let names: Vec<&str> = TARGETS.iter().map(|target| target.name).collect();
    let target = env::var("FUZZ_TARGET").ok().and_then(|name| Target::named(&name));
    target.unwrap_or_else(|| panic!("set FUZZ_TARGET to one of {}", names.join(", ")))
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (TARGET.seeds)());
/// The input that is running. libFuzzer cannot save one that overflows the stack.
static CURRENT: LazyLock<File> = LazyLock::new(|| File::create("current").expect(WRITABLE));
static PANICKED_AT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

const WRITABLE: &str = "the current folder is writable";

fn start() {
    // An empty `corpus` gets the seeds.
    if fs::read_dir("corpus").is_ok_and(|mut files| files.next().is_none()) {
        for (index, seed) in SEEDS.iter().enumerate() {
            fs::write(format!("corpus/seed-{index}"), seed).expect(WRITABLE);
        }
    }
    LazyLock::force(&TARGET);
    panic::set_hook(Box::new(keep_first_of_its_place));
}

/// The campaign goes on after a panic, so that it yields all of its faults.
fn keep_first_of_its_place(panic: &panic::PanicHookInfo) {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let file = format!("panic-{}", place.replace(['/', ':'], "-").trim_start_matches(['.', '-']));
    if PANICKED_AT.lock().is_ok_and(|mut places| places.insert(place)) {
        eprintln!("{file}: {panic}\n{}", std::backtrace::Backtrace::capture());
        fs::copy("current", file).expect(WRITABLE);
    }
}

fn fill(room: &mut [u8], bytes: &[u8]) -> usize {
    let length = bytes.len().min(room.len());
    room[..length].copy_from_slice(&bytes[..length]);
    length
}

fuzz_target!(init: start(), |input: &[u8]| -> Corpus {
    let saved = CURRENT.write_all_at(input, 0).and_then(|()| CURRENT.set_len(input.len() as u64));
    saved.expect(WRITABLE);
    panic::catch_unwind(|| TARGET.run(input)).map_or(Corpus::Reject, |_| Corpus::Keep)
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    if seed.is_multiple_of(5) {
        return fuzzer_mutate(data, size, max_size);
    }
    let mutant = TARGET.mutate(&data[..size], &SEEDS[seed as usize / 5 % SEEDS.len()], seed.into());
    fill(&mut data[..max_size], &mutant)
});

fuzz_crossover!(|input: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
    fill(out, &TARGET.mutate(input, donor, seed.into()))
});
