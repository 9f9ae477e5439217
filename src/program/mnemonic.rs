//! What an opcode and its modifiers say by themselves. A whole library has only a few hundred such
//! mnemonics, so each thread works that out once for each.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use strum::EnumString;

use crate::alu::{Family, ModifierList};

/// The opcodes that matter before an instruction is decoded, to the passes over a whole function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "lowercase")]
#[rustfmt::skip]
pub enum Opcode {
    Mov, Cvta, Cvt, Ld, St, Atom, Alloca, StackRestore,
    Add, Sub, Neg, Mul, Mul24, Mad, Mad24, Fma, Div, Rem,
    And, Or, Xor, Not, Shl, Bfi, Popc, Clz, Setp, Selp,
    Bra, Brx, Call, Ret, Exit, Trap, Bar, Barrier, NanoSleep,
    Wgmma, Tcgen05, PmEvent, SetMaxNReg,
    Other,
}

pub struct Mnemonic {
    /// The opcode's.
    pub name: Box<str>,
    pub opcode: Opcode,
    pub modifiers: ModifierList,
    /// `None` unless the instruction only computes.
    pub family: Option<Family>,
    /// Whether it always overwrites a register in its first operand without reading it.
    pub writes_first_operand: bool,
}

impl Mnemonic {
    fn new(text: &str) -> Self {
        use Opcode::*;
        let (name, modifiers) = ModifierList::split(text);
        let opcode = name.parse().unwrap_or(Other);
        let is_control = matches!(opcode, Bra | Brx | Call | Bar | Barrier | NanoSleep);
        Self {
            name: name.into(),
            opcode,
            family: Family::of(name, &modifiers.all()),
            modifiers,
            writes_first_operand: !is_control
                && !matches!(opcode, StackRestore | Wgmma | Tcgen05 | PmEvent | SetMaxNReg),
        }
    }
}

/// Those that have been met, by their text.
#[derive(Default)]
pub struct Mnemonics(FxHashMap<Box<[u8]>, Rc<Mnemonic>>);

/// So that a thread does not hold on to all the rubbish that it has read.
const MOST_KEPT: usize = 4096;

impl Mnemonics {
    pub fn of_this_thread<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static KNOWN: RefCell<Mnemonics> = RefCell::default());
        KNOWN.with_borrow_mut(work)
    }

    #[inline]
    pub fn get(&mut self, text: &[u8]) -> Rc<Mnemonic> {
        self.0.get(text).cloned().unwrap_or_else(|| self.add(text))
    }

    #[cold]
    fn add(&mut self, text: &[u8]) -> Rc<Mnemonic> {
        if self.0.len() == MOST_KEPT {
            self.0.clear();
        }
        let mnemonic = Rc::new(Mnemonic::new(&String::from_utf8_lossy(text)));
        self.0.insert(text.into(), mnemonic.clone());
        mnemonic
    }
}
