//! The syntax tree. Constant expressions are already folded; names are spans of the module's text.
//!
//! The statements of a library would take five times the memory of its text, so a module keeps none:
//! [`Module::statements`] parses a body again when it is wanted, into an [`Arena`].

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::{Source, Space, Span, Type};

/// Holds the operands of statements.
pub type Arena = bumpalo::Bump;

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub source: Source,
    /// `.version`, as major and minor.
    pub version: (u32, u32),
    /// The words of `.target`, such as `sm_90a` and `debug`.
    pub targets: Vec<Span>,
    pub address_size: Option<u32>,
    pub variables: Vec<Variable>,
    /// Declarations and definitions, in the order of the text.
    pub functions: Vec<Function>,
    /// `.alias new, existing`.
    pub aliases: Vec<(Span, Span)>,
    /// `.file`, by index.
    pub files: IndexMap<u32, String>,
    pub sections: Vec<Section>,
}

impl Module {
    #[inline]
    pub fn text(&self, span: Span) -> &str {
        self.source.slice(span)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    Internal,
    Extern,
    Visible,
    Weak,
    Common,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Register,
    /// The old `.tex .u32 name` is a global of type [`Type::TexRef`].
    Memory(Space),
}

/// One declared name. `.reg .b32 a, b;` gives two.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Span,
    pub linkage: Linkage,
    pub storage: Storage,
    pub ty: Type,
    /// 2, 4 or 8 for `.v2`, `.v4` and `.v8`, else 1.
    pub vector: u32,
    pub align: Option<u32>,
    /// `name<N>` declares `name0` to `name(N-1)`.
    pub range: Option<u32>,
    /// Array extents, outermost first; `None` for `[]`.
    pub dimensions: Vec<Option<u64>>,
    /// `.ptr` on a kernel parameter.
    pub pointer: Option<Pointee>,
    pub managed: bool,
    pub initializer: Option<Initializer>,
}

impl Variable {
    /// A scalar with no attributes.
    #[inline]
    pub(super) fn new(name: Span, storage: Storage, ty: Type) -> Self {
        Self {
            name,
            linkage: Linkage::Internal,
            storage,
            ty,
            vector: 1,
            align: None,
            range: None,
            dimensions: Vec::new(),
            pointer: None,
            managed: false,
            initializer: None,
        }
    }

    /// Whether it outlives a launch.
    pub fn is_global(&self) -> bool {
        matches!(self.storage, Storage::Memory(Space::Global | Space::Const))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointee {
    pub space: Option<Space>,
    pub align: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Initializer {
    Number(Number),
    Address(Box<SymbolAddress>),
    List(Vec<Initializer>),
    /// A list of plain numbers for a type of one byte. Such tables make up most of some libraries.
    Bytes(Arc<[u8]>),
    /// `{ filter_mode = nearest, width = 4 }` on an opaque type: names and the text of values.
    Fields(Vec<(Span, Span)>),
}

/// `name`, `generic(name) + 8` or `0xff00(name)`.
#[derive(Clone, Debug, PartialEq)]
pub struct SymbolAddress {
    pub name: Span,
    pub offset: i64,
    pub generic: bool,
    /// Picks one byte of the address.
    pub mask: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Two's complement.
    Integer(u64),
    /// The bits of a `0f` literal.
    Single(u32),
    /// The bits of a `0d` or decimal literal, or of an expression with one.
    Double(u64),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Span,
    pub linkage: Linkage,
    pub is_entry: bool,
    pub results: Vec<Variable>,
    /// Includes those that an old kernel declares in its body.
    pub parameters: Vec<Variable>,
    pub directives: Vec<Directive>,
    /// `None` for a declaration.
    pub body: Option<Body>,
}

/// A function's body.
#[derive(Clone, Debug)]
pub struct Body {
    /// From just after the opening brace to just after its partner.
    pub(super) span: Span,
    /// Whether it is well-formed, and its module has all that it adds. Unknown if only skimmed.
    pub(super) is_sound: OnceLock<bool>,
    /// The `.global` and `.const` variables that it declares.
    pub globals: Vec<Variable>,
}

/// `.maxntid 256, 1, 1`, `.noreturn` and the like.
#[derive(Clone, Debug)]
pub struct Directive {
    /// Without the dot.
    pub name: Span,
    pub values: Vec<u64>,
}

/// Bodies are flat, so that nesting costs no recursion. `.pragma` leaves no statement.
#[derive(Clone, Debug)]
pub enum Statement<'a> {
    Instruction(Instruction<'a>),
    Label(Span),
    Declaration(Box<Variable>),
    Location(Location),
    OpenScope,
    CloseScope,
    /// `label: .branchtargets a, b;`
    BranchTargets {
        label: Span,
        targets: Vec<Span>,
    },
    /// `label: .calltargets f, g;` or `label: .callprototype ...;`
    CallTargets {
        label: Span,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// `.loc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub position: Position,
    /// A label in `.debug_str`, and an offset from it.
    pub function_name: Option<(Span, u32)>,
    pub inlined_at: Option<Position>,
}

#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    /// From the guard to the semicolon.
    pub span: Span,
    pub guard: Option<Guard>,
    /// The opcode with its modifiers, such as `ld.shared::cta.v2.f32`.
    pub mnemonic: Span,
    pub operands: &'a [Operand<'a>],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub predicate: Span,
    pub negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand<'a> {
    pub span: Span,
    pub kind: OperandKind<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperandKind<'a> {
    /// A register, variable, function or label, with any selector: `%r1`, `%tid.x`, `%r1.b0`.
    Name(Span),
    /// `name + 8` or `name - 8`, outside or inside brackets.
    Offset(Span, i64),
    /// `name[3]` or `name[%r1 + 1]`, counted in elements.
    Element(Span, &'a Operand<'a>),
    /// `!name`.
    Not(Span),
    /// `-name`, in `vmad`.
    Minus(Span),
    /// `WARP_SZ` is 32.
    Number(Number),
    /// `_`.
    Sink,
    /// `{a, b}`.
    Vector(&'a [Operand<'a>]),
    /// `a|b`.
    Pair(&'a [Operand<'a>; 2]),
    /// `[a + 8]` has one item; `[texture, {x, y}]` has more.
    Address(&'a [Operand<'a>]),
    /// `(a, b)`, in a call.
    List(&'a [Operand<'a>]),
}

/// `.section .debug_info { ... }`, or the old `@@DWARF` lines of one section.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// With its dot.
    pub name: String,
    /// Little-endian. Where a symbol stands they hold only its addend.
    pub bytes: Vec<u8>,
    /// Labels defined inside, with their offsets in `bytes`.
    pub labels: Vec<(Span, u32)>,
    pub references: Vec<SectionReference>,
}

/// A symbol, or a difference of two, used as data in a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectionReference {
    pub offset: u32,
    pub bytes: u8,
    pub symbol: Span,
    pub minus: Option<Span>,
}
