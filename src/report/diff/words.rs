//! The sentences and phrases of a comparison. They are plain text, with names in backticks.

use indexmap::{IndexMap, IndexSet};

use crate::check::finding::{Finding, Kind, Scalar};
use crate::diff::{
    Action, BufferDifference, Cause, Change, Comparison, Confirmation, Event, Fate, MissedStore,
    Parting, Side, Source, Survey, Thread,
};
use crate::files::base_name;
use crate::geometry::Dim3;
use crate::report::wording::{self, phrases};

pub const ONLY_PTX: &str = "This shows only what is visible in PTX; `ptxas` may change more.";

/// A few sentences: what the optimiser did where the values part, what came of it, and the cause.
pub fn story(comparison: &Comparison) -> Vec<String> {
    let parting = comparison.survey.parting.as_ref().filter(|_| comparison.outputs.differ());
    let mut sentences: Vec<String> = parting
        .into_iter()
        .flat_map(|parting| {
            optimisation(&comparison.survey, parting).into_iter().chain([self::parting(parting)])
        })
        .collect();
    sentences.push(cause(comparison));
    sentences
}

/// What became of the accesses to the variable whose store a load missed.
pub fn optimisation(survey: &Survey, parting: &Parting) -> Option<String> {
    let missed = parting.missed_store.as_ref()?;
    let variable = &missed.event.target.as_ref()?.variable;
    let has = |fate| {
        let is_on_it =
            |change: &&Change| change.variable.as_ref().is_some_and(|v| v.id == variable.id);
        survey.changes.iter().filter(is_on_it).any(|change| change.fate == fate)
    };
    let name = &variable.name;
    let deed = match (missed.is_dropped, has(Fate::KeptInRegister)) {
        (true, true) => format!(
            "dropped the intermediate stores to `{name}` and kept the running value in a register"
        ),
        (true, false) => format!("dropped stores to `{name}` that the thread itself does not need"),
        (false, _) if has(Fate::Moved) => format!("reordered the accesses to `{name}`"),
        (false, _) => return None,
    };
    let effect = if missed.loads_see_original {
        ", so every load sees the original data"
    } else {
        ", so other threads' loads see older data"
    };
    Some(format!("The optimiser {deed}{effect}."))
}

fn parting(Parting { thread, events, missed_store }: &Parting) -> String {
    let verb = if events.debug.action == Action::Store { "writes" } else { "reads" };
    let (Some(optimised), Some(debug)) = (&events.optimised.target, &events.debug.target) else {
        return String::new();
    };
    let like_debug = Scalar { ty: debug.value.ty, ..optimised.value };
    let origin = missed_store.as_ref().map_or_else(String::new, |store| {
        let MissedStore { thread, event, is_dropped, .. } = store;
        let fate = if *is_dropped { "never makes" } else { "has yet to make" };
        format!(
            ", which {} stored at {}; the optimised build {fate} that store",
            self::thread(*thread),
            line(&event.source)
        )
    });
    format!(
        "Values first part at {}: {} {verb} {} as {} when optimised, and as {} in the debug build{origin}.",
        line(&events.debug.source),
        self::thread(*thread),
        phrases::element(&debug.element()),
        phrases::value(like_debug),
        phrases::value(debug.value),
    )
}

/// One or two sentences.
pub fn cause(comparison: &Comparison) -> String {
    let ulps = comparison.outputs.buffers.iter().filter_map(|buffer| buffer.ulps).max();
    let distance =
        ulps.map_or_else(String::new, |n| format!(", by at most {}", phrases::amount(n, "ulp")));
    match &comparison.cause {
        Cause::None => "Both builds give the same outputs.".to_owned(),
        Cause::Finding(race) if comparison.is_only_fusion => format!(
            "Under this schedule both builds race alike, and only multiply-add fusion tells them \
             apart. But neither can be trusted, since timing decides the outputs: {}.",
            finding(race)
        ),
        Cause::Finding(finding) => blame(finding),
        Cause::Order { side, seed } => format!(
            "The cause is the order of atomics, which no GPU keeps the same: the {side} build \
             alone gives other outputs with `--schedule random --seed {seed}`."
        ),
        Cause::Rounding(Some(confirmation)) => format!(
            "The outputs differ only in rounding{distance}: a fused multiply-add rounds once, and \
             a multiplication and an addition round twice. With fusion switched off in {}, they \
             are the same bit for bit.",
            match confirmation {
                Confirmation::OptimisedUnfused => "the optimised build",
                Confirmation::BothUnfused => "both builds",
            }
        ),
        Cause::Rounding(None) => format!(
            "The outputs differ only in their last digits{distance}, which suggests rounding. This \
             is not confirmed: they still differ with multiply-add fusion switched off."
        ),
        Cause::Unknown => "The cause is unknown: no finding, no other order of atomics and no \
                           multiply-add fusion accounts for the difference."
            .to_owned(),
    }
}

fn blame(finding: &Finding) -> String {
    let why = match finding.kind {
        Kind::DataRace => {
            "The compiler may assume that there is no race, so both builds are valid."
        }
        _ => "What a kernel does after that is undefined, and may change with the build.",
    };
    format!("The cause is a bug in the kernel: {}. {why}", self::finding(finding))
}

/// Its headline and its lines.
pub fn finding(finding: &Finding) -> String {
    let name = |(path, line): &(&str, u32)| format!("{}:{line}", base_name(path));
    let lines: Vec<String> = finding.lines().iter().map(name).collect();
    format!("{} ({})", wording::explain(finding).headline, phrases::list(&lines))
}

/// Such as "dropped: 128 stores to `best` at kernel.cu:15", the weightiest fate first.
pub fn changes(survey: &Survey) -> Vec<String> {
    let mut groups = IndexMap::<_, Vec<&Change>>::new();
    for change in &survey.changes {
        let name = change.variable.as_ref().map(|variable| &variable.name);
        groups.entry((change.fate, change.side, change.action, name)).or_default().push(change);
    }
    groups.sort_by(|one, _, other, _| one.0.cmp(&other.0));
    let describe =
        |(&(fate, side, action, name), changes): (&(_, _, _, Option<&String>), &Vec<&Change>)| {
            let count =
                phrases::amount(changes.iter().map(|c| c.count).sum(), self::action(action));
            let preposition = if action == Action::Store { "to" } else { "of" };
            let object = name.map_or_else(String::new, |name| format!(" {preposition} `{name}`"));
            format!("{}: {count}{object} at {}", self::fate(fate, side), lines(changes))
        };
    groups.iter().map(describe).collect()
}

fn lines(changes: &[&Change]) -> String {
    let mut files = IndexMap::<&str, std::collections::BTreeSet<u32>>::new();
    for Change { source, .. } in changes {
        files.entry(&source.file).or_default().insert(source.line);
    }
    let in_file = |(file, lines)| format!("{} of {file}", phrases::numbered("line", lines));
    phrases::list(&files.into_iter().map(in_file).collect::<Vec<_>>())
}

/// Which threads were compared, where that is not all of every one.
pub fn coverage(survey: &Survey) -> Option<String> {
    let some = (survey.all_threads > survey.recorded_threads as u64).then(|| {
        format!(
            "Accesses were compared for {} of {}: the blocks that wrote the first differing \
             element or have findings, and then the first blocks.",
            indicatif::HumanCount(survey.recorded_threads as u64),
            phrases::amount(survey.all_threads, "thread"),
        )
    });
    let cut = (survey.cut_threads > 0).then(|| {
        let threads = phrases::amount(survey.cut_threads as u64, "long thread");
        format!("Of {threads}, only the first accesses were compared.")
    });
    some.into_iter().chain(cut).reduce(|one, other| format!("{one} {other}"))
}

pub fn buffer(buffer: &BufferDifference) -> String {
    let distance = buffer.ulps.filter(|_| buffer.is_slight);
    format!(
        "`{}` differs in {} of {}{}",
        buffer.name,
        indicatif::HumanCount(buffer.count as u64),
        phrases::amount(buffer.length as u64, "element"),
        distance
            .map_or_else(String::new, |n| format!(", by at most {}", phrases::amount(n, "ulp")))
    )
}

/// `side` is the build that has the event.
pub fn fate(fate: Fate, side: Side) -> &'static str {
    match (fate, side) {
        (Fate::Same, _) => "",
        (Fate::Dropped, _) => "dropped",
        (Fate::KeptInRegister, _) => "kept in a register",
        (Fate::Moved, _) => "moved",
        (Fate::Merged, _) => "merged",
        (Fate::Unmatched, Side::Optimised) => "only when optimised",
        (Fate::Unmatched, Side::Debug) => "only in debug",
    }
}

fn action(action: Action) -> &'static str {
    match action {
        Action::Load => "load",
        Action::Store => "store",
        Action::Atomic => "atomic",
        Action::Barrier => "barrier",
        Action::WarpBarrier => "warp barrier",
        Action::Fence => "fence",
        Action::Printf => "printf",
    }
}

/// `load  best[16] = 16.0`, with no backticks.
pub fn event(event: &Event) -> String {
    let Some(target) = &event.target else { return action(event.action).to_owned() };
    let element = phrases::element(&target.element()).replace('`', "");
    format!("{:5} {element} = {}", action(event.action), phrases::value(target.value))
}

pub fn line(source: &Source) -> String {
    format!("{}:{}", source.file, source.line)
}

fn position(at: Dim3) -> String {
    match at.0 {
        [x, 0, 0] => x.to_string(),
        [x, y, 0] => format!("({x},{y})"),
        _ => at.to_string(),
    }
}

/// `thread 3`, with its block and launch where those are not the first.
pub fn thread(thread: Thread) -> String {
    format!("thread {}{}", position(thread.position), whereabouts(thread))
}

fn whereabouts(Thread { launch, id, block, .. }: Thread) -> String {
    let block = (id.block.0 > 0).then(|| format!(" of block {}", position(block)));
    let launch = (launch > 0).then(|| format!(" in launch {}", launch + 1));
    block.into_iter().chain(launch).collect()
}

/// `threads 0-15`, or a count where they are not one row of one block.
pub fn threads(threads: &[Thread]) -> String {
    let blocks: IndexSet<_> = threads.iter().map(|t| (t.launch, t.block)).collect();
    match threads.first() {
        Some(&first)
            if blocks.len() == 1 && threads.iter().all(|t| t.position.0[1..] == [0, 0]) =>
        {
            phrases::numbered("thread", threads.iter().map(|t| t.id.index)) + &whereabouts(first)
        }
        _ => {
            let amount = |count: usize, noun| phrases::amount(count as u64, noun);
            format!("{} in {}", amount(threads.len(), "thread"), amount(blocks.len(), "block"))
        }
    }
}
