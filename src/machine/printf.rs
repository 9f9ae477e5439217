//! Device `printf`: a C format, and a buffer of naturally aligned arguments.

use fish_printf::{Arg, ToArg, printf_c_locale};

/// For one call. A GPU's whole buffer holds as much by default.
pub const MAX_CALL_BYTES: u64 = 1 << 20;
/// Enough of a field or a string to pass that limit, so that a wild one cannot take all memory.
const MAX_FIELD: u64 = MAX_CALL_BYTES + 1;

pub trait Memory {
    fn pointer_bytes(&self) -> u32;
    fn read(&mut self, address: u64, size: u32) -> u64;
    /// Up to the first NUL, and at most `most` bytes.
    fn string(&mut self, address: u64, most: u64) -> Vec<u8>;
}

/// Returns the text and the number of arguments, or `None` past [`MAX_CALL_BYTES`]. Bytes that are
/// not UTF-8 become U+FFFD.
pub fn format(memory: &mut impl Memory, format: u64, arguments: u64) -> Option<(String, u32)> {
    let fits = |text: &[u8]| (text.len() as u64 <= MAX_CALL_BYTES).then_some(());
    let format = memory.string(format, MAX_FIELD);
    fits(&format)?;
    let mut printer =
        Printer { memory, rest: &format, arguments, offset: 0, count: 0, output: Vec::new() };
    while let Some(at) = memchr::memchr(b'%', printer.rest) {
        let (literal, directive) = printer.rest.split_at(at);
        printer.output.extend(literal);
        printer.rest = &directive[1..];
        // The C library prints a directive that it does not know as it stands.
        if printer.directive().is_none() {
            printer.output.extend(&directive[..directive.len() - printer.rest.len()]);
        }
        fits(&printer.output)?;
    }
    printer.output.extend(printer.rest);
    fits(&printer.output)?;
    Some((String::from_utf8_lossy(&printer.output).into_owned(), printer.count))
}

struct Printer<'a, M> {
    memory: &'a mut M,
    rest: &'a [u8],
    arguments: u64,
    offset: u64,
    count: u32,
    output: Vec<u8>,
}

/// What stands between `%` and the conversion.
struct Layout {
    flags: String,
    width: u64,
    precision: Option<u64>,
}

impl<'a, M: Memory> Printer<'a, M> {
    fn take(&mut self, is_wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|&&byte| is_wanted(byte)).count();
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn skip(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn argument(&mut self, size: u32) -> u64 {
        let offset = self.offset.next_multiple_of(size.into());
        (self.offset, self.count) = (offset + u64::from(size), self.count + 1);
        self.memory.read(self.arguments.wrapping_add(offset), size)
    }

    /// A width or precision, written out or taken from the arguments.
    fn amount(&mut self) -> i64 {
        if self.skip(b'*') {
            return (self.argument(4) as i32).into();
        }
        let digits = self.take(|byte| byte.is_ascii_digit()).iter();
        digits.fold(0, |total, digit| (10 * total + i64::from(digit - b'0')).min(MAX_FIELD as i64))
    }

    fn layout(&mut self) -> Layout {
        let mut flags: String =
            self.take(|byte| b"-+ #0".contains(&byte)).iter().map(|&b| char::from(b)).collect();
        let width = self.amount();
        flags.extend((width < 0).then_some('-'));
        let precision =
            self.skip(b'.').then(|| self.amount()).and_then(|given| u64::try_from(given).ok());
        Layout {
            flags,
            width: width.unsigned_abs().min(MAX_FIELD),
            precision: precision.map(|p| p.min(MAX_FIELD)),
        }
    }

    fn directive(&mut self) -> Option<()> {
        let (layout, pointer_bytes) = (self.layout(), self.memory.pointer_bytes());
        let bytes = match self.take(|byte| b"hlLjzt".contains(&byte)) {
            b"" => 4,
            b"h" => 2,
            b"hh" => 1,
            b"l" | b"z" | b"t" => pointer_bytes,
            _ => 8,
        };
        let conversion = char::from(*self.rest.split_off_first()?);
        let unused = 64 - 8 * bytes;
        match conversion {
            '%' => self.output.push(b'%'),
            'd' | 'i' => {
                let value = (self.argument(bytes.max(4)) << unused) as i64 >> unused;
                self.number(&layout, conversion, value.to_arg())?;
            }
            'u' | 'o' | 'x' | 'X' => {
                let value = self.argument(bytes.max(4)) << unused >> unused;
                self.number(&layout, conversion, value.to_arg())?;
            }
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A' => {
                let value = f64::from_bits(self.argument(8));
                self.number(&layout, conversion, value.to_arg())?;
            }
            'c' => {
                let byte = self.argument(4) as u8;
                self.padded(&layout, &[byte]);
            }
            's' => {
                let text = match self.argument(pointer_bytes) {
                    0 => b"(null)".to_vec(),
                    address => self.memory.string(address, layout.precision.unwrap_or(MAX_FIELD)),
                };
                self.padded(&layout, &text);
            }
            'p' => match self.argument(pointer_bytes) {
                0 => self.padded(&layout, b"(nil)"),
                address => self.padded(&layout, format!("{address:#x}").as_bytes()),
            },
            _ => return None,
        }
        Some(())
    }

    fn number(&mut self, layout: &Layout, conversion: char, value: Arg) -> Option<()> {
        let width = Some(layout.width).filter(|&width| width > 0).map(|width| width.to_string());
        let precision = layout.precision.map(|digits| format!(".{digits}"));
        let (width, precision) = (width.unwrap_or_default(), precision.unwrap_or_default());
        let directive = format!("%{}{width}{precision}{conversion}", layout.flags);
        let mut text = String::new();
        printf_c_locale(&mut text, directive.as_str(), &mut [value]).ok()?;
        self.output.extend(text.bytes());
        Some(())
    }

    fn padded(&mut self, layout: &Layout, text: &[u8]) {
        let padding = vec![b' '; (layout.width as usize).saturating_sub(text.len())];
        let parts = if layout.flags.contains('-') { [text, &padding] } else { [&padding, text] };
        self.output.extend(parts.concat());
    }
}
