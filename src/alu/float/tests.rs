//! The narrow formats against LLVM's software floats.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::*;

const MODES: [(Rounding, Round); 4] = [
    (Rounding::Nearest, Round::NearestTiesToEven),
    (Rounding::Zero, Round::TowardZero),
    (Rounding::Down, Round::TowardNegative),
    (Rounding::Up, Round::TowardPositive),
];

fn code_of<F: Float>(format: Format, value: F) -> u32 {
    if value.is_nan() { format.nan() } else { value.to_bits() as u32 }
}

fn reads_and_writes_every_code<F: FloatConvert<Double>>(format: Format) {
    for code in 0..2 * format.sign() {
        let expected = F::from_bits(code.into());
        assert_eq!(format.is_nan(code), expected.is_nan(), "{code:#x}");
        assert_eq!(format.nearest(format.value(code)), code_of(format, expected), "{code:#x}");
        if !expected.is_nan() {
            let double = expected.convert(&mut false).value.to_bits();
            assert_eq!(u128::from(format.value(code).to_bits()), double, "{code:#x}");
        }
    }
}

#[test]
fn every_code_has_its_value() {
    reads_and_writes_every_code::<Half>(Format::F16);
    reads_and_writes_every_code::<BFloat>(Format::BF16);
    reads_and_writes_every_code::<Float8E5M2>(Format::E5M2);
    reads_and_writes_every_code::<Float8E4M3FN>(Format::E4M3);
}

#[test]
fn quick_conversions_agree_at_every_tie() {
    for code in 0..=u16::MAX {
        let exact = half::f16::from_bits(code).to_f32();
        assert_eq!(canonical_f32(f16_to_f32(code)), canonical_f32(exact));
        let beside = |bits: u32| [-1, 0, 1].map(|step| bits.wrapping_add_signed(step));
        let next = half::f16::from_bits(code.wrapping_add(1)).to_f32();
        for bits in beside(exact.midpoint(next).to_bits()) {
            let expected: Half = Single::from_bits(bits.into()).convert(&mut false).value;
            assert_eq!(f32_to_f16(f32::from_bits(bits)), code_of(Format::F16, expected));
        }
        for bits in beside(u32::from(code) << 16 | 0x8000) {
            let expected: BFloat = Single::from_bits(bits.into()).convert(&mut false).value;
            assert_eq!(f32_to_bf16(f32::from_bits(bits)), code_of(Format::BF16, expected));
        }
    }
}

fn fuses_as<F: Float>(format: Format, codes: [u32; 3]) {
    let codes = codes.map(|code| code >> (32 - F::BITS));
    let [a, b, c] = codes.map(|code| format.value(code));
    let [x, y, z] = codes.map(|code| F::from_bits(code.into()));
    for (rounding, round) in MODES {
        let mode = Mode { format, rounding, flush: false, clamp: Clamp::None };
        let expected = code_of(format, x.mul_add_r(y, z, round).value);
        assert_eq!(mode.sum(a * b, c), expected, "{codes:x?} {rounding:?}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_fused_sum_is_rounded_once(codes: [u32; 3]) {
        fuses_as::<Single>(Format::F32, codes);
        fuses_as::<Half>(Format::F16, codes);
        fuses_as::<BFloat>(Format::BF16, codes);
    }
}
