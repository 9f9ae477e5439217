//! What people type because nvcc, compute-sanitizer or another tool takes it.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

/// nvcc's flags that are ours too, but for a dash.
const SINGLE_DASHED: [&str; 2] = ["-std", "-arch"];

/// How the flags begin, and what to say of them.
const TIPS: [(&[&str], &str); 8] = [
    (
        &["-O", "-g", "-lineinfo"],
        "a .cu is built with '-O3 -lineinfo', or with '-G' if you give that",
    ),
    (&["-arch", "-gencode", "--gpu-arch"], "'--arch sm_NN' picks the GPU"),
    (
        &["-use_fast_math", "--use_fast_math", "-X", "--expt", "-maxrreg", "--maxrreg"],
        "nvcc takes further flags from the variable NVCC_APPEND_FLAGS",
    ),
    (&["--tool", "--leak-check"], "all checks run at once; '--check KIND' picks among them"),
    (&["--json"], "'--format json' gives JSON"),
    (&["--threads"], "'--block N' gives a block's threads, and '--jobs N' the host's"),
    (&["--blocks"], "'--grid N' gives the number of blocks"),
    (&["--smem"], "'--shared BYTES' gives the dynamic shared memory"),
];

/// The command line, with nvcc's spellings made ours. Another program's words stay as they are.
pub fn arguments() -> Vec<OsString> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let is_exec = words.get(1).is_some_and(|word| word == "exec");
    let end = words.iter().position(|word| word == "--");
    let end = end.unwrap_or(if is_exec { 0 } else { words.len() });
    for word in &mut words[..end] {
        if let Some(flag) = word.to_str()
            && SINGLE_DASHED.contains(&flag.split_once('=').map_or(flag, |(name, _)| name))
        {
            *word = format!("-{flag}").into();
        }
    }
    words
}

/// Replaces clap's tip for an unknown word, which is to pass it as a value, with one that fits.
pub fn with_tip(mut mistake: clap::Error) -> clap::Error {
    let tip = match mistake.kind() {
        ErrorKind::UnknownArgument => {
            unknown(&mistake, ContextKind::InvalidArg).and_then(tip_for_flag)
        }
        ErrorKind::InvalidSubcommand => {
            unknown(&mistake, ContextKind::InvalidSubcommand).and_then(tip_for_subcommand)
        }
        _ => return mistake,
    };
    mistake.remove(ContextKind::Suggested);
    if let Some(tip) = tip {
        mistake.remove(ContextKind::SuggestedArg);
        mistake.remove(ContextKind::SuggestedSubcommand);
        mistake.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    mistake
}

fn unknown(mistake: &clap::Error, kind: ContextKind) -> Option<&str> {
    let ContextValue::String(word) = mistake.get(kind)? else { return None };
    Some(word)
}

/// Of a flag with one dash, clap names only the first letter.
fn tip_for_flag(start: &str) -> Option<String> {
    let mut words = arguments().into_iter().filter_map(|word| word.into_string().ok());
    let flag = words.find(|word| word.starts_with(start))?;
    let (_, tip) = TIPS.iter().find(|(known, _)| known.iter().any(|one| flag.starts_with(one)))?;
    Some((*tip).to_owned())
}

fn tip_for_subcommand(word: &str) -> Option<String> {
    let is_input = word.contains(['.', '/', ':']) || Path::new(word).is_file();
    is_input.then(|| {
        "a subcommand comes first: 'ptxray explain FILE' for a kernel, or 'ptxray exec -- PROGRAM'"
            .to_owned()
    })
}
