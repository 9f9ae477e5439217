//! Which of several builds of a kernel to take.

use super::Options;

/// What `.target` names, such as `sm_90a`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub number: u32,
    pub reach: Reach,
}

/// Which GPUs can run a build. The narrower its reach, the more features it may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    AllLater,
    Family,
    Exact,
}

/// The greater is the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    runs: bool,
    nearness: i64,
    reach: Reach,
}

impl Target {
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"))?;
        let (number, reach) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
            (Some(number), _) => (number, Reach::Exact),
            (_, Some(number)) => (number, Reach::Family),
            _ => (name, Reach::AllLater),
        };
        Some(Self { number: number.parse().ok()?, reach })
    }

    /// As the driver chooses: the newest build that the GPU can run. Failing that, the nearest.
    pub fn rank(self, options: Options) -> Rank {
        let Some(arch) = options.arch else {
            return Rank { runs: true, nearness: self.number.into(), reach: self.reach };
        };
        let runs = match self.reach {
            Reach::AllLater => self.number <= arch,
            Reach::Family => self.number <= arch && self.number / 10 == arch / 10,
            Reach::Exact => self.number == arch,
        };
        Rank { runs, nearness: -i64::from(self.number.abs_diff(arch)), reach: self.reach }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best<'a>(arch: Option<u32>, names: &[&'a str]) -> &'a str {
        let rank = |name: &&&str| Target::from_name(name).unwrap().rank(Options { arch });
        names.iter().max_by_key(rank).unwrap()
    }

    #[test]
    fn the_best_build_is_the_newest_that_the_gpu_runs() {
        let builds = ["sm_60", "sm_90a", "compute_75", "sm_90", "sm_100f"];
        assert_eq!(best(None, &builds), "sm_100f");
        assert_eq!(best(Some(89), &builds), "compute_75");
        assert_eq!(best(Some(90), &builds), "sm_90a");
        assert_eq!(best(Some(103), &builds), "sm_100f");
        assert_eq!(best(Some(120), &builds), "sm_90");
        assert_eq!(best(Some(50), &builds), "sm_60");
    }
}
