//! The types of a kernel's parameters, as its mangled name gives them.

use super::ElementType;
use crate::program::names;

/// What parameter `index` points to, where the kernel's mangled name tells.
pub fn pointee(symbol: &str, index: usize) -> Option<ElementType> {
    cpp_types(symbol)
        .get(index)
        .filter(|ty| ty.matches('*').count() == 1)
        .and_then(|ty| cpp_element(ty))
}

/// The parameters' types, where the name is mangled.
pub fn cpp_types(symbol: &str) -> Vec<String> {
    let (demangled, mut depth) = (names::demangle(symbol), 0);
    let Some(list) = demangled.strip_suffix(')') else { return Vec::new() };
    let mut types = Vec::new();
    let mut end = list.len();
    for (at, letter) in list.char_indices().rev() {
        depth += i32::from(matches!(letter, ')' | '>')) - i32::from(matches!(letter, '(' | '<'));
        if letter == ',' && depth == 0 || depth < 0 {
            types.insert(0, list[at + 1..end].trim().to_owned());
            end = at;
        }
        if depth < 0 {
            break;
        }
    }
    types
}

pub fn cpp_element(ty: &str) -> Option<ElementType> {
    use ElementType::*;
    let words =
        ty.split([' ', '*']).filter(|w| !matches!(*w, "" | "const" | "volatile" | "restrict"));
    let name = words.collect::<Vec<_>>().join(" ");
    Some(match name.as_str() {
        "__nv_bfloat16" | "__nv_bfloat162" => Bf16,
        _ => match name.trim_end_matches(['2', '3', '4']) {
            "float" => F32,
            "double" => F64,
            "__half" => F16,
            "char" | "signed char" => I8,
            "unsigned char" | "uchar" => U8,
            "short" => I16,
            "unsigned short" | "ushort" => U16,
            "int" => I32,
            "unsigned int" | "uint" => U32,
            "long" | "long long" => I64,
            "unsigned long" | "unsigned long long" => U64,
            _ => return None,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mangled_name_gives_its_types() {
        let types = cpp_types("_Z1kILi3EEvPK6float41PIijEm");
        assert_eq!(types, ["float4 const*", "P<int, unsigned int>", "unsigned long"]);
        let elements = types.iter().map(|ty| cpp_element(ty));
        assert!(elements.eq([Some(ElementType::F32), None, Some(ElementType::U64)]));
        assert!(cpp_types("plain").is_empty());
    }
}
