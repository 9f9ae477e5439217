//! Bookings of hardware that serves one thing at a time.
//!
//! Instructions are not timed in the order in which they issue, so a unit needs more than the cycle
//! at which it is next free: an early instruction must find the gap before a late one. Both
//! calendars are rings that forget what lies far from the cycles in use.

use super::cost::{Cost, Pipe};

/// A warp scheduler's issue port and pipes, with a bit for each cycle.
#[derive(Clone, Default)]
pub struct Ports {
    pages: [Page; 32],
    /// Takes their place where instructions are booked in bundles.
    pub bundles: Link,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Page {
    number: u64,
    port: u64,
    pipes: [u64; Pipe::COUNT],
}

impl Page {
    const CYCLES: u64 = 64;
}

impl Ports {
    /// Returns the first cycle from `wanted` at which an instruction can issue.
    #[inline(always)]
    pub fn book(&mut self, wanted: u64, cost: Cost) -> u64 {
        if cost.slots == 0 {
            return wanted;
        }
        let first = self.book_slot(wanted, cost.pipe, cost.interval);
        if cost.slots > 1 { self.book_rest(first, cost) } else { first }
    }

    /// Returns when the expansion would have had to start to end as it does with nothing in its way.
    #[inline(always)]
    fn book_rest(&mut self, first: u64, cost: Cost) -> u64 {
        let (mut last, mut length) = (first, 0);
        for _ in 1..cost.piped {
            last = self.book_slot(last + 1, cost.pipe, cost.interval);
            length += u64::from(cost.interval.max(1));
        }
        for _ in cost.piped..cost.slots {
            last = self.book_slot(last + 1, cost.pipe, 0);
            length += 1;
        }
        first.max(last.saturating_sub(length))
    }

    /// `interval` is a power of two, and the pipe is taken for the aligned span of that length.
    /// With 0, only the port is needed.
    #[inline(always)]
    fn book_slot(&mut self, wanted: u64, pipe: Pipe, interval: u8) -> u64 {
        let (mut number, mut candidates) = (wanted / Page::CYCLES, !0 << (wanted % Page::CYCLES));
        let span = (1u64 << interval) - 1;
        loop {
            let page = &mut self.pages[number as usize % self.pages.len()];
            if page.number != number {
                *page = Page { number, ..Page::default() };
            }
            let busy = if interval == 0 { 0 } else { page.pipes[pipe as usize] };
            let free = candidates & !(page.port | busy);
            if free != 0 {
                let bit = free.trailing_zeros();
                page.port |= 1 << bit;
                page.pipes[pipe as usize] |= span << (bit & u32::from(interval).wrapping_neg());
                return number * Page::CYCLES + u64::from(bit);
            }
            (number, candidates) = (number + 1, !0);
        }
    }
}

/// Time on a link, in sixteenths of a cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticks(pub u32);

impl Ticks {
    const PER_CYCLE: u32 = 16;

    pub const fn cycles(cycles: f32) -> Self {
        Self((cycles * Self::PER_CYCLE as f32) as u32)
    }

    pub fn whole_cycles(self) -> u32 {
        self.0 / Self::PER_CYCLE
    }

    #[inline]
    pub fn times(self, count: u32) -> Self {
        Self(self.0 * count)
    }
}

/// A path of fixed bandwidth, with a count of the time taken in each span of cycles.
#[derive(Clone)]
pub struct Link {
    spans: [Span; 128],
    /// The numbers of some spans that are known to be full.
    full: std::ops::Range<u64>,
}

#[derive(Clone, Copy, Default)]
struct Span {
    number: u32,
    taken: u32,
}

impl Span {
    const CYCLES: u64 = 16;
    const TICKS: u32 = Self::CYCLES as u32 * Ticks::PER_CYCLE;
}

impl Default for Link {
    fn default() -> Self {
        Self { spans: [Span::default(); _], full: 0..0 }
    }
}

impl Link {
    /// Returns the cycle in which the last of a transfer that may begin at `wanted` goes through.
    #[inline(always)]
    pub fn book(&mut self, wanted: u64, Ticks(length): Ticks) -> u64 {
        let unhindered = wanted + u64::from(length.saturating_sub(1) / Ticks::PER_CYCLE);
        let number = wanted / Span::CYCLES;
        let span = &mut self.spans[number as usize % self.spans.len()];
        let taken = length + if span.number == number as u32 { span.taken } else { 0 };
        let (number, taken) = if taken <= Span::TICKS && !self.full.contains(&number) {
            *span = Span { number: number as u32, taken };
            (number, taken)
        } else {
            self.fill_from(number, length)
        };
        let within = taken.saturating_sub(1) / Ticks::PER_CYCLE;
        unhindered.max(number * Span::CYCLES + u64::from(within))
    }

    /// Returns the span in which the transfer ends, and how much of it is then taken.
    #[inline(always)]
    fn fill_from(&mut self, mut number: u64, mut left: u32) -> (u64, u32) {
        let mut full_from = number;
        loop {
            if self.full.contains(&number) {
                (full_from, number) = (full_from.min(self.full.start), self.full.end);
            }
            let span = &mut self.spans[number as usize % self.spans.len()];
            if span.number != number as u32 {
                *span = Span { number: number as u32, taken: 0 };
            }
            let taken = left.min(Span::TICKS - span.taken);
            (span.taken, left) = (span.taken + taken, left - taken);
            if left == 0 {
                // A backlog may be longer than the ring, and then nothing else remembers it.
                let is_past = self.full.end <= full_from;
                if number - full_from > if is_past { 0 } else { self.full.end - self.full.start } {
                    self.full = full_from..number;
                }
                return (number, span.taken);
            }
            number += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_instruction_finds_the_gap_before_a_late_one() {
        let (mut ports, cost) = (Ports::default(), Cost::new(Pipe::Integer, 2, 4));
        assert_eq!([500, 10, 10, 10, 500].map(|at| ports.book(at, cost)), [500, 10, 12, 14, 502]);
        assert_eq!(ports.book(10, Cost::new(Pipe::Double, 2, 8)), 11);
    }

    #[test]
    fn a_link_keeps_its_rate_under_a_backlog_longer_than_its_ring() {
        let mut link = Link::default();
        let ends: Vec<u64> = (0..1000).map(|_| link.book(0, Ticks::cycles(32.0))).collect();
        assert_eq!((ends[0], ends[999]), (31, 31_999));
    }
}
