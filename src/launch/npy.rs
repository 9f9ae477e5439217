//! NumPy's `.npy` files, in and out.

use std::io::Write;
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};

use super::ElementType;
use super::number::bits_of;
use crate::error::Result;
use crate::files;

/// As in NumPy's own reader.
const MOST_HEADER_BYTES: usize = 10_000;
/// A header has two, and more only for records. Reading nested ones takes exponential time.
const MOST_BRACKETS: usize = 8;

/// Little-endian elements in C order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub ty: ElementType,
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn read(path: &Path) -> Result<Self> {
        files::read(path, files::MOST_BYTES)
            .map_err(|error| error.to_string())
            .and_then(|file| Self::decode(&file))
            .map_err(|cause| files::cannot_read(path, cause))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write_atomically(path, |file| self.write_to(file))
    }

    /// As a `.npy` file.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut file = Vec::new();
        self.write_to(&mut file).expect("a vector takes every write");
        file
    }

    fn write_to(&self, file: &mut dyn Write) -> std::io::Result<()> {
        let ty = type_string(self.ty).parse().map_err(std::io::Error::other)?;
        let header = npyz::WriteOptions::new_header_only().dtype(DType::Plain(ty));
        header.shape(&self.shape).writer(file).write_header_only()?.write_all(&self.bytes)
    }

    /// The bits of each element.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = u64> {
        self.bytes.chunks_exact(self.ty.bytes()).map(bits_of)
    }

    pub(super) fn decode(mut file: &[u8]) -> Result<Self, String> {
        refuse_wild_header(file)?;
        let header = NpyHeader::from_reader(&mut file).map_err(|error| {
            format!(
                "its header is damaged ({})",
                error.to_string().lines().next().unwrap_or_default()
            )
        })?;
        let unsupported =
            || format!("elements of type {} are not supported", header.dtype().descr());
        let DType::Plain(stored) = header.dtype() else { return Err(unsupported()) };
        let ty = element_type(&stored).ok_or_else(unsupported)?;
        let shape = header.shape().to_vec();
        let size = shape.iter().fold(ty.bytes() as u64, |size, &side| size.saturating_mul(side));
        let data = file.get(..size as usize).ok_or_else(|| {
            format!("it is cut short: its shape needs {size} bytes, and it has {}", file.len())
        })?;
        let mut bytes = match header.order() {
            Order::C => data.to_vec(),
            Order::Fortran => to_c_order(data, &shape, ty.bytes()),
        };
        if stored.endianness() == Endianness::Big {
            bytes.chunks_exact_mut(ty.bytes()).for_each(<[u8]>::reverse);
        }
        Ok(Self { ty, shape, bytes })
    }
}

/// `npyz` believes the length that a header claims, and reads any Python literal.
fn refuse_wild_header(file: &[u8]) -> Result<(), String> {
    let (length, rest) = match *file.strip_prefix(b"\x93NUMPY").ok_or("it is not a .npy file")? {
        [1, _, a, b, ..] => (u32::from_le_bytes([a, b, 0, 0]) as usize, &file[10..]),
        [_, _, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]) as usize, &file[12..]),
        _ => (1, &[][..]),
    };
    if length > MOST_HEADER_BYTES {
        return Err(format!(
            "its header claims {length} bytes, and the limit is {MOST_HEADER_BYTES}"
        ));
    }
    let header = rest.get(..length).ok_or("it is cut short in its header")?;
    if header.iter().filter(|byte| b"{[(".contains(byte)).count() > MOST_BRACKETS {
        return Err("its header does not describe an array of plain numbers".to_owned());
    }
    Ok(())
}

/// NumPy has no `bf16`, so its bits are stored as `u16`.
fn type_string(ty: ElementType) -> String {
    let order = if ty.bytes() == 1 { '|' } else { '<' };
    let kind = if ty == ElementType::Bf16 { "u" } else { &ty.name()[..1] };
    format!("{order}{kind}{}", ty.bytes())
}

fn element_type(stored: &TypeStr) -> Option<ElementType> {
    let kind = match stored.type_char() {
        TypeChar::Int => 'i',
        TypeChar::Uint | TypeChar::Bool => 'u',
        TypeChar::Float => 'f',
        _ => return None,
    };
    format!("{kind}{}", stored.size_field().checked_mul(8)?).parse().ok()
}

/// In Fortran order the first index varies fastest; in C order, the last.
fn to_c_order(data: &[u8], shape: &[u64], size: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(data.len());
    for mut rest in 0..(data.len() / size) as u64 {
        let mut source = 0;
        for &side in shape.iter().rev() {
            source = source * side + rest % side;
            rest /= side;
        }
        bytes.extend_from_slice(&data[source as usize * size..][..size]);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}}}\n");
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
            .concat()
    }

    #[test]
    fn big_endian_fortran_arrays_come_out_in_c_order() {
        let columns = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 6];
        let array = Array::decode(&file(">u2", "True", "(2, 3)", &columns)).unwrap();
        assert_eq!(array.elements().collect::<Vec<_>>(), [1, 2, 3, 4, 5, 0x106]);
    }

    #[test]
    fn broken_files_name_their_fault() {
        let cause = |bytes: &[u8]| Array::decode(bytes).unwrap_err();
        assert!(cause(&file("<f4", "False", "(4,)", &[0; 15])).contains("needs 16 bytes"));
        assert!(cause(&file("<c8", "False", "(1,)", &[0; 8])).contains("'<c8'"));
        assert!(cause(b"1, 2, 3, 4, 5, 6\n").contains("not a .npy file"));
    }

    #[test]
    fn what_is_written_reads_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("x.npy");
        let array = Array { ty: ElementType::I16, shape: vec![2, 2], bytes: (0..8).collect() };
        array.write(&path).unwrap();
        assert_eq!(Array::read(&path), Ok(array));
    }
}
