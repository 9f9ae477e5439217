//! The quickest way to move the words of an access whose shape is known beforehand.

use super::PAGE_BYTES;
use super::page::{Page, deal, word_index};
use crate::lanes::{LaneMask, Picks, Row, Vectors};
use crate::machine::event::Pattern;

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Way {
    /// Contiguous from lane 0, in whole words.
    Straight,
    Picks(Picks),
    Uniform,
    /// Contiguous from lane 0, in bytes or halves of words.
    Narrow {
        is_signed: bool,
    },
    /// There is no short cut.
    General,
    /// It has not been worked out.
    Unknown,
}

impl Way {
    /// `distances` are from the lowest address.
    #[inline(always)]
    pub fn of(
        pattern: Pattern,
        distances: &Row,
        lanes: LaneMask,
        (size, is_signed): (u32, bool),
    ) -> Self {
        let is_straight = pattern == Pattern::Contiguous && lanes.has(0);
        match size {
            ..4 if is_straight => Self::Narrow { is_signed },
            ..4 => Self::General,
            _ if is_straight => Self::Straight,
            _ if pattern == Pattern::Uniform => Self::Uniform,
            _ => Picks::new(&Row::from_fn(|lane| distances[lane] / 4), lanes)
                .map_or(Self::General, Self::Picks),
        }
    }
}

impl Page {
    /// Reads up to a word for each lane, the lowest at `start`, and extends it. Other lanes get
    /// anything. `None`, with nothing written, if the way leads off the page or nowhere.
    #[inline(always)]
    pub fn read_row(
        &self,
        vectors: Vectors,
        way: &Way,
        start: u32,
        size: u32,
        into: &mut Row,
    ) -> Option<()> {
        let words = self.words.get(word_index(start)..)?;
        match way {
            Way::Straight => {
                into.0 = *words.first_chunk()?;
                self.prefetch_after(4 * word_index(start));
            }
            Way::Picks(picks) => picks.read(vectors, words, into)?,
            Way::Uniform => *into = Row::splat(*words.first()?),
            &Way::Narrow { is_signed } => {
                let bytes = bytemuck::cast_slice(words).get(start as usize % 4..)?;
                let (mut row, sign) = ([Row::ZERO], u32::from(is_signed) << (8 * size - 1));
                match size {
                    1 => deal(bytes.get(..32)?, 1, &mut row),
                    _ => deal(bytes.get(..64)?, 2, &mut row),
                }
                *into = Row::from_fn(|lane| (row[0][lane] ^ sign).wrapping_sub(sign));
                self.prefetch_after(4 * word_index(start));
            }
            Way::General | Way::Unknown => return None,
        }
        Some(())
    }

    /// The same for 8 or 16 bytes, with a row for each word. Some may be written in vain.
    #[inline(always)]
    pub fn read_rows(
        &self,
        vectors: Vectors,
        way: &Way,
        start: u32,
        into: &mut [Row],
    ) -> Option<()> {
        if let Way::Straight = way {
            let (start, size) = ((start % PAGE_BYTES) as usize, 4 * into.len());
            let bytes = bytemuck::cast_slice(&self.words).get(start..start + 32 * size)?;
            deal(bytes, size as u32, into);
            return Some(());
        }
        for (word, row) in (0..).zip(into) {
            // An aligned access lies within one page.
            self.read_row(vectors, way, start + 4 * word, 4, row)?;
        }
        Some(())
    }

    /// Returns whether any byte changed, or `None` if nothing was written. What is written has yet
    /// to be marked as defined.
    #[inline(always)]
    pub fn write_words(
        &mut self,
        way: &Way,
        start: u32,
        lanes: LaneMask,
        new: &Row,
    ) -> Option<bool> {
        let words = self.words.get_mut(word_index(start)..)?;
        match way {
            Way::Straight => {
                let place = words.first_chunk_mut()?;
                let (old, mut row) = (Row(*place), Row(*place));
                row.assign(lanes, new);
                *place = row.0;
                Some(!Row::from_fn(|lane| old[lane] ^ row[lane]).is_zero_in(LaneMask::ALL))
            }
            Way::Picks(picks) if lanes == LaneMask::ALL => {
                let mut difference = [0; 8];
                for (start, new) in picks.straight_starts()?.into_iter().zip(new.as_chunks::<8>().0)
                {
                    let old = &mut words[start.into()..usize::from(start) + 8];
                    (0..8).for_each(|at| difference[at] |= old[at] ^ new[at]);
                    old.copy_from_slice(new);
                }
                Some(difference != [0; 8])
            }
            _ => None,
        }
    }
}
