//! What other instructions do to the registers of a running `wgmma` (ISA 9.7.15.7).
//!
//! The manual forbids every access, but compilers do not know that an `asm` goes on running. They
//! move and spill its registers, and reuse those of A, and `ptxas` undoes that or adds a wait. So a
//! move only passes the loan on, and a spill or a call ends it.

use super::Executor;
use crate::alu::matrix::wgmma::{Issued, Wgmma};
use crate::lanes::{LaneMask, Slot};
use crate::machine::asynchronous::{Event, Fencing, Loan, Misuse, Role, WarpState};
use crate::program::{Action, Info, Window};
use crate::ptx::Space;

impl Executor<'_> {
    /// Before each instruction, while there are loans.
    #[inline(never)]
    pub(in crate::machine::exec) fn check_loans(&mut self, active: LaneMask) {
        let (kernel, pc) = (&self.launch.kernel, self.warp.running.pc);
        let (action, info) = (kernel.inner_action(pc), kernel.info(pc));
        if active.is_empty() || matches!(action, Action::Wgmma(_)) {
            return;
        }
        let read = self.lent_sum(&info.reads, active);
        let is_touched =
            read.is_some() || info.writes.iter().any(|slot| self.warp.loans.contains_key(slot));
        if matches!(action, Action::Call(_) | Action::Return)
            || is_touched && self.is_spill(action, active)
        {
            self.deliver_sums();
            self.warp.loans.clear();
        } else if is_touched && kernel.only_moves(pc) {
            self.pass_on(read, info, active);
        } else if is_touched {
            self.report_touches(read, info, active);
        }
    }

    fn lent_sum(&self, slots: &[Slot], lanes: LaneMask) -> Option<Loan> {
        let mut loans = slots.iter().filter_map(|slot| self.warp.loans.get(slot).copied());
        loans.find(|loan| loan.is_sum() && loan.lanes.overlaps(lanes))
    }

    fn is_spill(&self, action: &Action, active: LaneMask) -> bool {
        let (Action::Load(transfer) | Action::Store(transfer)) = action else { return false };
        let address = self.address_in(&transfer.address, active.first());
        match transfer.address.space {
            None => matches!(self.device.memory.width().window_of(address), Some(Window::Local)),
            space => space == Some(Space::Local),
        }
    }

    fn pass_on(&mut self, read: Option<Loan>, info: &Info, active: LaneMask) {
        let mut involved = self.lent_sum(&info.writes, active).into_iter().chain(read);
        if involved.any(|loan| loan.role == Role::Sum) {
            self.deliver_sums();
        }
        for &slot in &info.writes {
            self.reclaim(slot, active);
            let others =
                self.lent_sum(&[slot], LaneMask::ALL).map_or(LaneMask::NONE, |loan| loan.lanes);
            let moved =
                |loan| (slot, Loan { role: Role::MovedSum, lanes: active | others, ..loan });
            self.warp.loans.extend(read.map(moved));
        }
    }

    fn report_touches(&mut self, read: Option<Loan>, info: &Info, active: LaneMask) {
        let mut misuse = read.map(|loan| (Misuse::SumsRead, loan.pc));
        for &slot in &info.writes {
            let written = self.reclaim(slot, active).and_then(|loan| match loan.role {
                Role::Sum => Some((Misuse::SumsWritten, loan.pc)),
                Role::Factor(_) => Some((Misuse::FactorWritten, loan.pc)),
                Role::MovedSum => None,
            });
            misuse = misuse.or(written);
        }
        if let Some((misuse, product)) = misuse {
            self.tell_event(active, Event::Misused(misuse, Some(product)));
        }
    }

    /// Returns the loan that the register was under.
    fn reclaim(&mut self, slot: Slot, active: LaneMask) -> Option<Loan> {
        let loan = self.warp.loans.remove(&slot)?;
        let rest = match loan.is_sum() {
            true => Loan { lanes: loan.lanes - active, ..loan },
            false => Loan { role: Role::Factor(Some(self.warp.running.pc)), ..loan },
        };
        self.warp.loans.extend((!rest.lanes.is_empty()).then_some((slot, rest)));
        Some(loan)
    }

    /// For the `wgmma` in hand, which is not among the warp's products yet.
    pub(super) fn lend_registers(
        &mut self,
        state: &mut WarpState,
        (wgmma, issued): (&Wgmma, &Issued),
        group: u32,
        active: LaneMask,
    ) {
        let pc = self.warp.running.pc;
        self.check_fence(state, active);
        if let Some(loan) = self.lent_sum(wgmma.a_slots(), active) {
            self.tell_event(active, Event::Misused(Misuse::SumsRead, Some(loan.pc)));
        }
        // No renaming helps where one instruction would need two values of A at once.
        let writer =
            wgmma.a_slots().iter().find_map(|slot| match self.warp.loans.get(slot)?.role {
                Role::Factor(writer) => writer,
                _ => None,
            });
        if writer.is_some()
            && let Some(earlier) = state.products.iter_mut().rfind(|other| other.issuer.pc == pc)
            && earlier.issued.take_a_of(issued)
        {
            self.tell_event(active, Event::Misused(Misuse::FactorReplaced, writer));
        }
        for (slots, role) in
            [(wgmma.a_slots(), Role::Factor(None)), (wgmma.accumulator_slots(), Role::Sum)]
        {
            let registers = slots.iter().filter(|slot| !slot.is_constant());
            self.warp
                .loans
                .extend(registers.map(|&slot| (slot, Loan { pc, group, role, lanes: active })));
        }
    }

    /// Compilers move writes past a fence, so one is asked for only at the start and after a wait.
    fn check_fence(&mut self, state: &mut WarpState, active: LaneMask) {
        let (kernel, pc) = (&self.launch.kernel, self.warp.running.pc);
        let writer = match state.fencing {
            Fencing::Fresh => return,
            Fencing::Never => None,
            Fencing::Before(wait) => {
                let known = self.grid.clusters.unfenced_writes.entry((wait, pc));
                let writer = *known.or_insert_with(|| kernel.unfenced_write(wait, pc));
                if writer.is_none() {
                    return;
                }
                writer
            }
        };
        state.fencing = Fencing::Fresh;
        self.tell_event(active, Event::Misused(Misuse::NoFence, writer));
    }
}
