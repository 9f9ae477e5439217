//! From one thread's coordinates to the texels that it reads, and their weights.
//!
//! The hardware works in fixed point: a position has 8 bits of fraction, and weights are whole
//! numbers that add up to 256.

use smallvec::{SmallVec, smallvec};

use super::layout::Level;
use super::{AddressMode, Arrangement, Filter, Texture};
use crate::program::texture::{Detail, Geometry};

pub(super) const ONE: u32 = 256;
/// Beyond every texture, and far from overflow.
const FAR: f64 = (1u64 << 40) as f64;

/// One thread's operands, as their registers hold them.
pub struct Request {
    pub geometry: Geometry,
    pub layer: u32,
    pub position: [u32; 3],
    pub detail: Detail<u32>,
    pub offsets: [u32; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct Tap {
    /// `None` beyond the edge.
    pub address: Option<u64>,
    pub weight: u32,
}

/// One for a point, or else groups of four: a square in one slice of one level, row by row.
pub type Taps = SmallVec<[Tap; 4]>;

/// The two texels around a position on one axis.
#[derive(Clone, Copy)]
struct Span {
    texels: [Option<u32>; 2],
    /// The second one's share.
    fraction: u32,
}

/// Subnormal coordinates and NaNs count as zero.
fn coordinate(bits: u32) -> f64 {
    let value = f32::from_bits(bits);
    if value.is_nan() || value.is_subnormal() { 0.0 } else { value.into() }
}

/// An offset has four bits.
fn offset(bits: u32) -> i32 {
    (bits << 28) as i32 >> 28
}

fn share(total: u32, fraction: u32) -> u32 {
    (total * fraction + ONE / 2) / ONE
}

/// Divides a weight among a square. The corners on the diagonal win the ties.
fn square_weights(total: u32, x: u32, y: u32) -> [u32; 4] {
    let right = share(total, x);
    let (first, last) = (share(total - right, ONE - y), share(right, y));
    [first, right - last, total - right - first, last]
}

/// The face that a direction points at.
fn cube_face([x, y, z]: [f64; 3]) -> u32 {
    let (axis, major) = if z.abs() >= x.abs().max(y.abs()) {
        (2, z)
    } else if y.abs() >= x.abs() {
        (1, y)
    } else {
        (0, x)
    };
    2 * axis + u32::from(major < 0.0)
}

fn on_face(face: u32, [x, y, z]: [f64; 3]) -> [f64; 3] {
    let (s, t, major) = match face {
        0 => (-z, -y, x),
        1 => (z, -y, x),
        2 => (x, z, y),
        3 => (x, -z, y),
        4 => (x, -y, z),
        _ => (-x, -y, z),
    };
    let scaled = |minor: f64| (coordinate(((minor / major.abs()) as f32).to_bits()) + 1.0) / 2.0;
    [scaled(s), scaled(t), 0.0]
}

/// The hardware's cheap stand-in for a vector's length.
fn rough_length(vector: [f64; 3]) -> f64 {
    let mut sides = vector.map(f64::abs);
    sides.sort_by(f64::total_cmp);
    sides[2] + sides[1] * 11.0 / 32.0 + sides[0] / 4.0
}

/// The level for gradients in texels, from the longest of them and of their two diagonals.
fn level_of([a, b]: [[f64; 3]; 2]) -> f64 {
    let diagonal = |sign: f64| rough_length([0, 1, 2].map(|at| a[at] + sign * b[at])) * 11.0 / 16.0;
    let longest = rough_length(a).max(rough_length(b)).max(diagonal(1.0)).max(diagonal(-1.0));
    (libm::log2(longest) * f64::from(ONE)).round() / f64::from(ONE)
}

impl Texture {
    /// The texel at integer coordinates, to which no sampler applies.
    pub(in crate::machine) fn texel_at(&self, request: &Request) -> Taps {
        let position = [0, 1, 2]
            .map(|axis| request.position[axis].wrapping_add_signed(offset(request.offsets[axis])));
        let address = match request.detail {
            Detail::Level(index) if index >= self.layout.levels() => None,
            // Only the form that names a level clamps.
            Detail::Level(index) => {
                let level = self.layout.level(index);
                let clamped = |axis: usize| {
                    (position[axis].cast_signed().max(0) as u32).min(level.size[axis] - 1)
                };
                level.texel_address(request.layer, [0, 1, 2].map(clamped))
            }
            _ => self.layout.level(0).texel_address(request.layer, position),
        };
        address.map(|_| Tap { address, weight: ONE }).into_iter().collect()
    }

    /// The square that a linear filter would read from the first level.
    pub(in crate::machine) fn gather(&self, request: &Request) -> Taps {
        let (level, (image, position)) = (self.layout.level(0), self.place(request));
        let [x, y] = [0, 1].map(|axis| self.span(request, &level, position, axis, Filter::Linear));
        square(&level, image, [x, y], Some(0), [ONE; 4])
    }

    /// No taps means that the result is zero.
    pub(in crate::machine) fn sample(&self, request: &Request) -> Taps {
        let mut taps = Taps::new();
        if self.layout.arrangement == Arrangement::Linear {
            return taps;
        }
        let filter = if self.gives_floats() { self.sampler.filter } else { Filter::Point };
        let (image, position) = self.place(request);
        for (index, weight) in self.levels_for(request) {
            let level = self.layout.level(index);
            let [x, y, mut z] =
                [0, 1, 2].map(|axis| self.span(request, &level, position, axis, filter));
            // A 1-D texture is a 2-D one read at y = 0, but no such rule holds for z.
            if self.layout.size[2] == 0 {
                z = Span { texels: [Some(0); 2], fraction: 0 };
            }
            let near = share(weight, ONE - z.fraction);
            for (slice, weight) in z.texels.into_iter().zip([near, weight - near]) {
                if weight > 0 {
                    let weights = square_weights(weight, x.fraction, y.fraction);
                    taps.extend(square(&level, image, [x, y], slice, weights));
                }
            }
        }
        if filter == Filter::Point && taps.len() == 4 { smallvec![taps[0]] } else { taps }
    }

    /// The layer or face, and the position in it.
    fn place(&self, request: &Request) -> (u32, [f64; 3]) {
        let layer = request.layer.min(self.layout.layers().saturating_sub(1));
        let (first, position) = (layer * self.layout.faces(), request.position.map(coordinate));
        if request.geometry == Geometry::Cube {
            let face = cube_face(position);
            (first + face, on_face(face, position))
        } else {
            (first, position)
        }
    }

    /// Two levels with their weights.
    fn levels_for(&self, request: &Request) -> [(u32, u32); 2] {
        let (sampler, last) = (&self.sampler, self.layout.levels() - 1);
        if last == 0 {
            return [(0, ONE), (0, 0)];
        }
        let wanted = match request.detail {
            Detail::Base => 0.0,
            Detail::Level(level) => coordinate(level),
            Detail::Gradients(both) => level_of(both.map(|one| self.in_texels(one))),
        };
        let fixed = |level: f64| (level.clamp(-FAR, FAR) * f64::from(ONE)).trunc() as i64;
        let [least, most] = sampler.level_range.map(|level| fixed(level.into()));
        let level = (fixed(wanted) + fixed(sampler.level_bias.into())).min(most).max(least);
        let level = level.clamp(0, (last * ONE).into()) as u32;
        if sampler.level_filter == Filter::Linear && self.gives_floats() {
            [(level / ONE, ONE - level % ONE), (level.div_ceil(ONE), level % ONE)]
        } else {
            [((level + ONE / 2) / ONE, ONE), (0, 0)]
        }
    }

    fn in_texels(&self, gradient: [u32; 3]) -> [f64; 3] {
        [0, 1, 2].map(|axis| coordinate(gradient[axis]) * f64::from(self.layout.size[axis]))
    }

    fn span(
        &self,
        request: &Request,
        level: &Level,
        position: [f64; 3],
        axis: usize,
        filter: Filter,
    ) -> Span {
        let is_normalized = self.sampler.normalized_coords
            || self.layout.levels() > 1
            || request.geometry == Geometry::Cube;
        let (size, mode) = match self.sampler.address[axis] {
            AddressMode::Wrap | AddressMode::Mirror if !is_normalized => {
                (level.size[axis], AddressMode::Clamp)
            }
            mode => (level.size[axis], mode),
        };
        let at =
            if is_normalized { scaled(position[axis], axis, size, mode) } else { position[axis] };
        let at = at.clamp(-FAR, FAR) * f64::from(ONE);
        let one = i64::from(ONE);
        let mut fixed = i64::from(offset(request.offsets[axis])) * one
            + match filter {
                Filter::Point => (at.floor() as i64).div_euclid(one) * one,
                Filter::Linear => (at + 0.5).floor() as i64 - one / 2,
            };
        let texels = [0, 1].map(|step| mode.texel(fixed.div_euclid(one) + step, size.into()));
        if mode == AddressMode::Clamp {
            fixed = fixed.clamp(0, i64::from(size - 1) * one);
        }
        Span { texels, fraction: fixed.rem_euclid(one) as u32 }
    }
}

/// From a normalised coordinate to texels. It first loses the bits that the size does not need.
fn scaled(normalized: f64, axis: usize, size: u32, mode: AddressMode) -> f64 {
    let small = if axis == 2 { 1 << 11 } else { 1 << 13 };
    let grid = f64::from(1 << (21 + u32::from(size > small) + u32::from(size > 1 << 16)));
    let truncated = (normalized * grid).floor() / grid;
    f64::from(size)
        * match mode {
            AddressMode::Clamp | AddressMode::Border => truncated,
            _ if normalized.is_infinite() => 0.0,
            _ => truncated.rem_euclid(2.0),
        }
}

fn square(level: &Level, image: u32, [x, y]: [Span; 2], z: Option<u32>, weights: [u32; 4]) -> Taps {
    let address =
        |at: usize| level.texel_address(image, [x.texels[at % 2]?, y.texels[at / 2]?, z?]);
    Taps::from_buf(std::array::from_fn(|at| Tap { address: address(at), weight: weights[at] }))
}

impl AddressMode {
    /// `None` in the border.
    fn texel(self, index: i64, size: i64) -> Option<u32> {
        let inside = match self {
            Self::Wrap => index.rem_euclid(size),
            Self::Mirror => index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size)),
            Self::Clamp => index.clamp(0, size - 1),
            Self::Border => index,
        };
        (0..size).contains(&inside).then_some(inside as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_choose_nearly_the_level_that_an_h100_does() {
        let recorded = [
            ([[-0.1099, -0.1492, 0.0], [0.0; 3]], 2.578125),
            ([[0.0647, 0.0, 0.0], [-0.2735, 0.0, 0.0]], 3.1328125),
            ([[0.2517, 0.1082, 0.0], [-0.2567, 0.1989, 0.0]], 3.56640625),
        ];
        for (gradients, expected) in recorded {
            let level = level_of(gradients.map(|one: [f64; 3]| one.map(|side| side * 32.0)));
            assert!((level - expected).abs() <= 2.0 / 256.0, "{level} for {expected}");
        }
    }
}
