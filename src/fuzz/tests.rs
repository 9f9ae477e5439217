use std::{fs, panic};

use fastrand::Rng;

use super::{TARGETS, Target, seeds};

/// Also holds the edits to their purpose: enough of the mutants must get past the checks.
fn survives_mutants(name: &str, count: u64) {
    let target = Target::named(name).unwrap();
    let (seeds, mut rng) = ((target.seeds)(), Rng::with_seed(1));
    let mut taken = 0;
    for number in 0..count {
        let [seed, donor] = [(); 2].map(|()| rng.choice(&seeds).unwrap());
        let mutant = target.mutate(seed, donor, number);
        let Ok(is_taken) = panic::catch_unwind(|| target.run(&mutant)) else {
            let kept = std::env::temp_dir().join(format!("ptxray-{name}-{number}"));
            fs::write(&kept, mutant).unwrap();
            panic!("the input is in {}", kept.display());
        };
        taken += u64::from(is_taken);
    }
    assert!(taken >= count / 8, "only {taken} of {count} mutants were taken");
}

#[test]
fn mutated_ptx_is_decoded_or_refused() {
    survives_mutants("ptx", 500);
}

#[test]
fn a_mutated_dump_is_read_or_refused() {
    survives_mutants("dump", 2000);
}

#[test]
fn a_mutated_binary_is_read_or_refused() {
    survives_mutants("fatbin", 2000);
}

#[test]
fn any_format_is_printed() {
    survives_mutants("printf", 2000);
}

#[test]
fn a_mutated_bundle_runs_or_is_refused() {
    survives_mutants("bundle", 150);
}

#[test]
fn a_mutated_kernel_runs_or_is_refused() {
    survives_mutants("interpreter", 300);
}

#[test]
fn the_debugger_survives_mutated_dwarf() {
    survives_mutants("dwarf", 100);
}

#[test]
fn the_debugger_survives_mutated_commands() {
    survives_mutants("commands", 100);
}

#[test]
fn what_the_fuzzer_found_is_taken_or_refused_as_its_name_says() {
    let mut count = 0;
    for target in &TARGETS {
        for path in seeds::matching(&format!("tests/fuzz/found/{}/*", target.name)) {
            let is_sound = !path.file_name().unwrap().to_string_lossy().starts_with("refused");
            assert_eq!(target.run(&fs::read(&path).unwrap()), is_sound, "{}", path.display());
            count += 1;
        }
    }
    assert_eq!(count, seeds::matching("tests/fuzz/found/*/*").count(), "a folder has no target");
}
