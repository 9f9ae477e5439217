//! What a buffer holds before the first launch.

use super::npy::Array;
use super::origin::Entry;
use super::{BufferPlan, ElementType, Fill, Number, Plan};
use crate::error::Result;
use crate::lanes::with_vectors;
use crate::machine::memory::Paged;

/// A [`BufferPlan`] that has been checked.
pub(super) struct Filling {
    pub ty: ElementType,
    pub shape: Vec<u64>,
    source: Source,
}

enum Source {
    Uninitialised,
    Bytes(Vec<u8>),
    Formula(Formula),
}

#[derive(Clone, Copy)]
enum Formula {
    Constant(u64),
    Iota,
    RandomBits { seed: u64 },
    RandomInteger { seed: u64, min: u64, span: u64 },
    RandomFloat { seed: u64, min: f64, span: f64 },
}

impl Filling {
    /// `room` is the size of a variable, which stands in for a missing `len`.
    pub fn new(plan: &Plan, buffer: &BufferPlan, at: &Entry, room: Option<u64>) -> Result<Self> {
        refuse_idle_keys(buffer, at)?;
        let filling = match &buffer.file {
            Some(file) => {
                let array = plan.read_array(file);
                Self::from_array(array.map_err(|error| at.child("file").place(error))?, buffer, at)?
            }
            None => Self::from_keys(buffer, at, room)?,
        };
        match buffer.len {
            Some(len) if len != filling.len() => {
                let message = format!("`len` is {len}, but there are {} elements", filling.len());
                Err(at.child("len").error(message))
            }
            _ => Ok(filling),
        }
    }

    fn from_array(array: Array, buffer: &BufferPlan, at: &Entry) -> Result<Self> {
        let ty = buffer.ty.unwrap_or(array.ty);
        if ty != array.ty && (ty, array.ty) != (ElementType::Bf16, ElementType::U16) {
            let error =
                at.child("type").error(format!("the file holds `{}`, not `{ty}`", array.ty));
            return Err(error.with_help("leave `type` out, or convert the array with `astype`"));
        }
        Ok(Self { ty, shape: array.shape, source: Source::Bytes(array.bytes) })
    }

    fn from_keys(buffer: &BufferPlan, at: &Entry, room: Option<u64>) -> Result<Self> {
        let ty = buffer.ty.ok_or_else(|| at.error("a buffer needs a `type`, or a `file`"))?;
        if let Some(values) = &buffer.values {
            let source = Source::Bytes(encode_values(ty, values, &at.child("values"))?);
            return Ok(Self { ty, shape: vec![values.len() as u64], source });
        }
        let len = buffer.len.or(room.map(|bytes| bytes / ty.bytes() as u64));
        let len = len.ok_or_else(|| at.error("a buffer needs a `len`, `values` or a `file`"))?;
        let source = match buffer.fill {
            None => Source::Uninitialised,
            Some(Fill::Iota) => Source::Formula(Formula::Iota),
            Some(Fill::Random) => Source::Formula(Formula::random(ty, buffer, at)?),
            Some(Fill::Constant(number)) => {
                let bits = ty.encode(number).map_err(|error| at.child("fill").place(error))?;
                Source::Formula(Formula::Constant(bits))
            }
        };
        Ok(Self { ty, shape: vec![len], source })
    }

    fn len(&self) -> u64 {
        self.shape.iter().product()
    }

    pub fn size(&self) -> u64 {
        self.len().saturating_mul(self.ty.bytes() as u64)
    }

    /// `bytes` must have room.
    pub fn pour(&self, bytes: &mut Paged) {
        match &self.source {
            Source::Uninitialised => {}
            Source::Bytes(given) => bytes.write(0, given),
            Source::Formula(formula) => bytes.fill_with(self.size() as u32, &|offset, page| {
                let first = u64::from(offset) / self.ty.bytes() as u64;
                with_vectors(
                    #[inline(always)]
                    || formula.compute(self.ty, first, page),
                );
            }),
        }
    }
}

/// A key that would have no effect is a slip that the user wants to hear of.
fn refuse_idle_keys(buffer: &BufferPlan, at: &Entry) -> Result<()> {
    let BufferPlan { fill, min, max, seed, values, file, .. } = buffer;
    let given = |keys: [(&'static str, bool); 3]| keys.into_iter().filter(|key| key.1);
    let mut sources =
        given([("fill", fill.is_some()), ("values", values.is_some()), ("file", file.is_some())]);
    if let (Some((first, _)), Some((second, _))) = (sources.next(), sources.next()) {
        return Err(at.error(format!("`{first}` and `{second}` both give the contents; keep one")));
    }
    match given([("min", min.is_some()), ("max", max.is_some()), ("seed", seed.is_some())]).next() {
        Some((key, _)) if *fill != Some(Fill::Random) => {
            Err(at.child(key).error(format!("`{key}` goes with `fill = \"random\"`")))
        }
        _ => Ok(()),
    }
}

fn encode_values(ty: ElementType, values: &[Number], at: &Entry) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(values.len() * ty.bytes());
    for (index, &value) in values.iter().enumerate() {
        let bits = ty.encode(value).map_err(|error| at.child(index).place(error))?;
        bytes.extend_from_slice(&bits.to_le_bytes()[..ty.bytes()]);
    }
    Ok(bytes)
}

impl Formula {
    fn random(ty: ElementType, buffer: &BufferPlan, at: &Entry) -> Result<Self> {
        let seed = buffer.seed.unwrap_or(0);
        let min = buffer.min.unwrap_or(Number::Integer(0));
        if ty.is_float() {
            let span = buffer.max.map_or(1.0, Number::to_f64) - min.to_f64();
            if !(0.0..f64::INFINITY).contains(&span) {
                return Err(at.error("`min` to `max`, by default 0 to 1, must be a finite range"));
            }
            return Ok(Self::RandomFloat { seed, min: min.to_f64(), span });
        }
        let max = match buffer.max {
            Some(max) => ty.whole(max).map_err(|error| at.child("max").place(error))?,
            None if buffer.min.is_none() => return Ok(Self::RandomBits { seed }),
            None => return Err(at.child("min").error("for integers, `min` needs a `max`")),
        };
        let min = ty.whole(min).map_err(|error| at.child("min").place(error))?;
        if max <= min {
            return Err(at.child("max").error("`max` is left out, so it must be above `min`"));
        }
        for (key, end) in [("min", min), ("max", max - 1)] {
            ty.encode(Number::Integer(end)).map_err(|error| at.child(key).place(error))?;
        }
        let span = u64::try_from(max - min).map_err(|_| at.error("the range is too wide"))?;
        Ok(Self::RandomInteger { seed, min: min as u64, span })
    }

    /// Fills `out` with the elements from number `first` on.
    #[inline(always)]
    fn compute(self, ty: ElementType, first: u64, out: &mut [u8]) {
        match self {
            Self::Constant(bits) => store(ty, first, out, |_| bits),
            Self::Iota if ty.is_float() => store_floats(ty, first, out, |index| index as f64),
            Self::Iota => store(ty, first, out, |index| index),
            Self::RandomBits { seed } => store(ty, first, out, |index| split_mix(seed, index)),
            Self::RandomInteger { seed, min, span } => {
                store(ty, first, out, |index| min.wrapping_add(split_mix(seed, index) % span));
            }
            Self::RandomFloat { seed, min, span } => store_floats(ty, first, out, |index| {
                let fraction = f64::from((split_mix(seed, index) >> 40) as i32) / 16_777_216.0;
                min + span * fraction
            }),
        }
    }
}

/// Output number `index + 1` of SplitMix64.
#[inline(always)]
fn split_mix(seed: u64, index: u64) -> u64 {
    let state = (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(seed);
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

#[inline(always)]
fn store(ty: ElementType, first: u64, out: &mut [u8], bits: impl Fn(u64) -> u64) {
    match ty.bytes() {
        1 => store_sized::<1>(first, out, bits),
        2 => store_sized::<2>(first, out, bits),
        4 => store_sized::<4>(first, out, bits),
        _ => store_sized::<8>(first, out, bits),
    }
}

#[inline(always)]
fn store_floats(ty: ElementType, first: u64, out: &mut [u8], value: impl Fn(u64) -> f64) {
    match ty {
        ElementType::F32 => store_sized::<4>(first, out, |i| ElementType::F32.round(value(i))),
        ElementType::F64 => store_sized::<8>(first, out, |i| value(i).to_bits()),
        _ => store_sized::<2>(first, out, |i| ty.round(value(i))),
    }
}

#[inline(always)]
fn store_sized<const SIZE: usize>(first: u64, out: &mut [u8], bits: impl Fn(u64) -> u64) {
    for (index, element) in (first..).zip(out.as_chunks_mut::<SIZE>().0) {
        element.copy_from_slice(&bits(index).to_le_bytes()[..SIZE]);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn elements(keys: &str) -> Result<Vec<u64>> {
        let plan = Plan::parse("t.toml", Path::new(""), format!("buffers.x = {{ {keys} }}"))?;
        let at = plan.origin.entry("buffers").child("x");
        let filling = Filling::new(&plan, &plan.buffers["x"], &at, None)?;
        let (mut paged, mut bytes) =
            (Paged::new(filling.size() as u32), vec![0; filling.size() as usize]);
        filling.pour(&mut paged);
        paged.read(0, &mut bytes);
        Ok(Array { ty: filling.ty, shape: filling.shape, bytes }.elements().collect())
    }

    #[test]
    fn random_fills_follow_the_published_generator() {
        let published = [6457827717110365317, 3203168211198807973, 9817491932198370423];
        let random = |keys| elements(&format!("len = 3, fill = 'random', seed = 1234567, {keys}"));
        assert_eq!(random("type = 'u64'").unwrap(), published);
        assert_eq!(random("type = 'u8'").unwrap(), published.map(|bits| bits & 0xff));
        assert_eq!(random("type = 'i16', min = -20, max = 80").unwrap(), [0xfffd, 53, 3]);
        let fractions =
            published.map(|bits| u64::from(((bits >> 40) as f32 / 16777216.0).to_bits()));
        assert_eq!(random("type = 'f32'").unwrap(), fractions);
    }

    #[test]
    fn iota_wraps_and_runs_on_across_pieces() {
        let got = elements("type = 'u16', len = 70001, fill = 'iota'").unwrap();
        assert!(got.into_iter().eq((0..70001).map(|index| index % 65536)));
    }

    #[test]
    fn contradictions_are_placed_on_their_key() {
        let error = |keys| elements(keys).unwrap_err().to_string();
        assert_eq!(
            error("type = 'u8', values = [1, 256]"),
            "t.toml:1:41: 256 does not fit in `u8`"
        );
        assert_eq!(
            error("len = 3, type = 'u8', values = [1]"),
            "t.toml:1:21: `len` is 3, but there are 1 elements"
        );
        assert!(error("type = 'u8', len = 1, seed = 1").contains("`seed` goes with"));
    }
}
