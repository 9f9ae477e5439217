//! GPU generations, as far as they change what a program does or whether it launches.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::geometry::Dim3;

/// The `NN` of `sm_NN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Arch(pub u32);

impl Arch {
    /// Whether a warp has one program counter and a reconvergence stack, as before Volta.
    pub fn is_lockstep(self) -> bool {
        self.0 < 70
    }

    pub fn max_threads_per_block(self) -> u32 {
        if self.0 < 20 { 512 } else { 1024 }
    }

    pub fn max_grid(self) -> Dim3 {
        Dim3(match self.0 {
            ..20 => [65535, 65535, 1],
            20..30 => [65535; 3],
            30.. => [(1 << 31) - 1, 65535, 65535],
        })
    }

    /// With the opt-in that large dynamic shared memory needs.
    pub fn max_shared_per_block(self) -> u32 {
        1024 * match self.0 {
            ..20 => 16,
            20..70 => 48,
            70..75 => 96,
            75..80 => 64,
            80 | 87 => 163,
            81..90 | 120.. => 99,
            90..120 => 227,
        }
    }

    /// That of the generation's flagship.
    pub fn multiprocessors(self) -> u32 {
        match self.0 {
            ..20 => 30,
            20..50 => 15,
            50..60 => 24,
            60..70 => 56,
            70..80 => 80,
            80..90 => 108,
            90.. => 132,
        }
    }

    /// The shared memory that the system takes for each block.
    pub fn reserved_shared_per_block(self) -> u32 {
        if self.0 >= 80 { 1024 } else { 0 }
    }

    /// How many blocks one multiprocessor holds. PTX does not say how many registers they take.
    pub fn blocks_per_multiprocessor(self, threads: u32, shared_bytes: u32) -> u32 {
        let (most_blocks, most_warps) = match self.0 {
            ..20 => (8, 32),
            20..30 => (8, 48),
            30..50 => (16, 64),
            75 => (16, 32),
            86..90 | 120.. => (16, 48),
            _ => (32, 64),
        };
        let reserved = self.reserved_shared_per_block();
        let by_shared = (self.max_shared_per_block() + reserved) / (shared_bytes + reserved).max(1);
        (most_warps / threads.div_ceil(32).max(1)).min(by_shared).clamp(1, most_blocks)
    }
}

impl FromStr for Arch {
    type Err = Error;

    /// Takes `sm_90`, `sm_90a` and `compute_90`, CMake's `90`, and the compute capability `9.0`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let prefixes = ["sm_", "sm", "compute_"];
        let number = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let number = number.trim_end_matches(['a', 'f']);
        let digits = match number.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => [major, minor].concat(),
            _ => number.to_owned(),
        };
        // A bare `12` is far more likely to mean 12.0 than the sm_12 of 2008.
        let oldest = if digits == text { 20 } else { 10 };
        (digits.parse().ok())
            .filter(|number| (oldest..1000).contains(number))
            .map(Self)
            .ok_or_else(|| Error::new(format!("`{text}` is not an architecture such as `sm_80`")))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generation_is_spelled_as_other_tools_spell_it() {
        let number = |text: &str| text.parse().ok().map(|Arch(number)| number);
        assert_eq!(["sm_86", "sm86", "compute_86", "86", "8.6"].map(number), [Some(86); 5]);
        assert_eq!(["12.0", "9.0a", "1.2", "sm_12"].map(number), [120, 90, 12, 12].map(Some));
        assert_eq!(["8", "12", "8.60", "8.", "sm_", "ampere"].map(number), [None; 6]);
    }
}
