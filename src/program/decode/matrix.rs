//! The matrix instructions of a single warp (ISA 9.7.14).

use super::Decoder;
use super::memory::space_of;
use crate::alu::matrix::mma::{self, Mma};
use crate::alu::matrix::{register_operand, wmma};
use crate::alu::{Modifiers, Operands, Unit};
use crate::error::{Error, Result};
use crate::program::{Action, Arrangement, Elements, MatrixTransfer};
use crate::ptx::{Space, Type};

impl Decoder<'_> {
    pub(super) fn matrix(&mut self, opcode: &str, modifiers: &mut Modifiers) -> Result<Action> {
        if !modifiers.flag("sync") {
            return Err(Error::new("it needs `.sync`"));
        }
        // It is implied before PTX 6.3.
        modifiers.flag("aligned");
        let action = match opcode {
            "ldmatrix" | "stmatrix" => self.row_transfer(opcode == "stmatrix", modifiers)?,
            "movmatrix" => self.transpose(modifiers)?,
            "mma" => mma::decode(modifiers, self).map(|mma| self.multiplication(mma))?,
            _ => match modifiers.choice(&[("load", false), ("store", true)]) {
                Some(is_store) => self.fragment_transfer(is_store, modifiers)?,
                None if modifiers.flag("mma") => {
                    wmma::decode_mma(modifiers, self).map(|mma| self.multiplication(mma))?
                }
                None => return Err(Error::new("it needs `.load`, `.store` or `.mma`")),
            },
        };
        Ok(Action::Aligned(Box::new(action)))
    }

    fn multiplication(&mut self, mma: Mma) -> Action {
        (self.unit, self.data_type) = (Unit::Tensor, Some(mma.factor().register_type()));
        Action::Mma(Box::new(mma))
    }

    fn transpose(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if !["m8n8", "trans", "b16"].iter().all(|word| modifiers.flag(word)) {
            return Err(Error::new("it needs `.m8n8.trans.b16`"));
        }
        (self.unit, self.data_type) = (Unit::Shuffle, Some(Type::B16));
        Ok(Action::Transpose { to: self.word_destination(0, Type::B32)?, from: self.word(1)? })
    }

    fn row_transfer(&mut self, is_store: bool, modifiers: &mut Modifiers) -> Result<Action> {
        if !(modifiers.flag("m8n8") && modifiers.flag("b16")) {
            return Err(Error::new("GPUs up to sm_90 have only `.m8n8` of `.b16`"));
        }
        let count = modifiers.choice(&[("x1", 1), ("x2", 2), ("x4", 4)]);
        let count = count.ok_or_else(|| Error::new("it needs `.x1`, `.x2` or `.x4`"))?;
        let registers = register_operand(self, is_store.into(), (count, Type::B32), !is_store)?;
        let data = Elements { ty: Type::B32, registers: registers.into() };
        let arrangement = Arrangement::Rows { transposed: modifiers.flag("trans") };
        self.matrix_transfer(is_store, modifiers, data, arrangement)
    }

    fn fragment_transfer(&mut self, is_store: bool, modifiers: &mut Modifiers) -> Result<Action> {
        let (storage, registers, ty) = wmma::Storage::decode(modifiers, self, is_store)?;
        let stride = (self.count() > 2).then(|| self.word(2)).transpose()?;
        let data = Elements { ty, registers: registers.into() };
        let arrangement = Arrangement::Fragment { storage: Box::new(storage), stride };
        self.matrix_transfer(is_store, modifiers, data, arrangement)
    }

    fn matrix_transfer(
        &mut self,
        is_store: bool,
        modifiers: &mut Modifiers,
        data: Elements,
        arrangement: Arrangement,
    ) -> Result<Action> {
        let space = space_of(modifiers);
        match (space, &arrangement) {
            (None | Some(Space::Shared), _) => {}
            (Some(Space::Global), Arrangement::Fragment { .. }) => {}
            (Some(space), _) => return Err(Error::new(format!("it cannot reach {space} memory"))),
        }
        let address = self.address((!is_store).into(), space, is_store)?;
        self.data_type = Some(data.ty);
        let transfer = Box::new(MatrixTransfer { address, data, arrangement });
        Ok(if is_store { Action::StoreMatrix(transfer) } else { Action::LoadMatrix(transfer) })
    }
}
