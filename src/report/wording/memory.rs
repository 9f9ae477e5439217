//! Bad addresses and bad frees in words.

use super::{Wording, phrases};
use crate::check::faults::{BadFree, Flaw, Holder, Misaccess};
use crate::check::finding::{Element, Finding};
use crate::machine::event::BadAccess;
use crate::program::{AccessKind, LAST_RANK};
use crate::ptx::Space;

/// An address below this is a null pointer plus the offset of a field or element.
const NULL_REACH: u64 = 1 << 20;

pub fn misaccess(finding: &Finding, misaccess: &Misaccess) -> Wording {
    let target = finding.element.as_ref().zip(misaccess.holder);
    let scene = Scene { finding, access: misaccess.access, target };
    match (misaccess.flaw, target) {
        (Flaw::Outside, Some((element, holder))) => {
            scene.outside(element, holder, misaccess.neighbour.as_ref())
        }
        (Flaw::Outside, None) => scene.wild(),
        (Flaw::OutsideSurface { at, extent }, _) => scene.outside_surface(at, extent),
        (Flaw::OutsideCluster { rank, blocks }, _) => scene.outside_cluster(rank, blocks),
        (Flaw::Misaligned, _) => scene.misaligned(),
        (Flaw::Freed, _) => scene.freed(),
        (Flaw::ReadOnly, _) => scene.read_only(),
    }
}

pub fn bad_free(finding: &Finding, free: &BadFree) -> Wording {
    if free.is_repeated {
        return Wording {
            headline: "memory is freed twice".to_owned(),
            labels: labels(finding, "frees it again"),
            why: "a second `free` corrupts the heap, or frees what another thread now owns"
                .to_owned(),
            help: vec![
                "let one thread free it, once, after the others are done with it".to_owned(),
            ],
        };
    }
    Wording {
        headline: "`free` of an address that `malloc` did not return".to_owned(),
        labels: labels(finding, &format!("frees {:#x}", free.address)),
        why: "a kernel can free only the start of what `malloc` or `new` gave to a kernel"
            .to_owned(),
        help: vec![
            "keep the original pointer, and leave the host's buffers to `cudaFree`".to_owned(),
        ],
    }
}

/// The second site, where there is one, is the earlier `free`.
fn labels(finding: &Finding, action: &str) -> Vec<String> {
    let sites = finding.sites.iter().zip([action, "freed it"]);
    sites.map(|(site, action)| format!("{} {action}", phrases::thread(finding, site))).collect()
}

fn bytes(count: u64) -> String {
    phrases::amount(count, "byte")
}

fn whole(element: &Element, holder: Holder) -> String {
    match holder {
        Holder::Frame => "the function's local arrays".to_owned(),
        Holder::Heap => "a `malloc` block".to_owned(),
        Holder::Parameters => "the kernel's parameters".to_owned(),
        _ => format!("`{}`", element.variable),
    }
}

struct Scene<'a> {
    finding: &'a Finding,
    access: BadAccess,
    target: Option<(&'a Element, Holder)>,
}

impl Scene<'_> {
    fn noun(&self) -> &'static str {
        match self.access.kind {
            AccessKind::Read => "read",
            AccessKind::Write => "write",
            AccessKind::Atomic | AccessKind::Reduction => "update",
        }
    }

    fn whole(&self) -> String {
        let memory = format!("{} memory", self.access.space);
        match self.target {
            Some((element, holder @ (Holder::Frame | Holder::Parameters))) => {
                whole(element, holder)
            }
            Some((element, holder)) => format!("{} in {memory}", whole(element, holder)),
            None => memory,
        }
    }

    /// "reads `x[3]`", with the size where that is not one element.
    fn action(&self) -> String {
        let (noun, size) = (self.noun(), bytes(self.access.size.into()));
        match self.target {
            None => format!("{noun}s {size} at {:#x}", self.access.address),
            Some((element, Holder::Frame | Holder::Heap | Holder::Parameters)) => {
                format!("{noun}s {size} at offset {}", element.offset)
            }
            Some((element, _)) if element.element_size == self.access.size => {
                format!("{noun}s {}", phrases::element(element))
            }
            Some((element, _)) => format!("{noun}s {size} at {}", phrases::element(element)),
        }
    }

    fn outside_surface(&self, at: [i64; 4], extent: [i64; 4]) -> Wording {
        let size = i64::from(self.access.size);
        let last = [extent[0] - size, extent[1] - 1, extent[2] - 1, extent[3] - 1];
        let axis = (0..4).find(|&axis| !(0..=last[axis]).contains(&at[axis])).unwrap_or(0);
        let (name, unit) = [("x", "byte"), ("y", "row"), ("z", "slice"), ("layer", "layer")][axis];
        let (noun, count) = (self.noun(), phrases::amount(extent[axis] as u64, unit));
        let action = format!("{noun}s {} at {name} = {}", bytes(size as u64), at[axis]);
        Wording {
            headline: format!("out-of-bounds {noun} of the surface over {}", self.whole()),
            labels: labels(self.finding, &action),
            why: format!("the surface spans {count} there, and a GPU traps beyond its edge"),
            help: vec![
                "check the coordinates, of which x counts bytes, or ask for `cudaBoundaryModeZero`"
                    .to_owned(),
            ],
        }
    }

    fn outside_cluster(&self, rank: u32, blocks: u64) -> Wording {
        let rank = match rank {
            LAST_RANK => "a negative or huge rank".to_owned(),
            _ => format!("rank {rank}"),
        };
        let (noun, size) = (self.noun(), bytes(self.access.size.into()));
        let help = "check the rank given to `mapa` or `map_shared_rank`, or the multicast's mask, \
                    and the launch's cluster size";
        Wording {
            headline: format!(
                "{noun} of the shared memory of {rank}, which is outside the cluster"
            ),
            labels: labels(self.finding, &format!("{noun}s {size} there")),
            why: format!(
                "the cluster has {}, and ranks count from 0",
                phrases::amount(blocks, "block")
            ),
            help: vec![help.to_owned()],
        }
    }

    fn words(&self, headline: String, why: impl Into<String>, help: &str) -> Wording {
        let labels = labels(self.finding, &self.action());
        Wording { headline, labels, why: why.into(), help: vec![help.to_owned()] }
    }

    fn outside(&self, element: &Element, holder: Holder, neighbour: Option<&Element>) -> Wording {
        let Element { offset, element_size, variable_size, .. } = *element;
        let side = if offset < 0 { "before the start" } else { "past the end" };
        let name = whole(element, holder);
        let extent = match holder {
            Holder::Frame | Holder::Parameters => {
                format!("{name} have {}", bytes(variable_size.into()))
            }
            Holder::Heap => format!("the block has {}", bytes(variable_size.into())),
            _ if !variable_size.is_multiple_of(element_size) || variable_size == 0 => {
                format!("{name} has {}", bytes(variable_size.into()))
            }
            _ => {
                let count = phrases::amount((variable_size / element_size).into(), "element");
                format!("{name} has {count} of {}", bytes(element_size.into()))
            }
        };
        let is_partly_inside = (0..variable_size.into()).contains(&offset);
        let effect = match neighbour {
            Some(neighbour) => {
                format!(", so the access would land in {}", phrases::element(neighbour))
            }
            None if is_partly_inside => ", so the access starts inside and ends outside".to_owned(),
            None => "; on a GPU the access may reach other data with no error".to_owned(),
        };
        let help = match holder {
            _ if offset < 0 => "treat the first element apart, or check why the index is negative",
            Holder::DynamicShared => {
                "give the launch more dynamic shared memory (it counts bytes), or check the index"
            }
            _ if is_partly_inside => "handle the last elements one at a time, or pad the array",
            Holder::Buffer => "check the index against the length, or make the buffer larger",
            Holder::Heap => "check the index, and that the size given to `malloc` is in bytes",
            _ => "check the index against the array's size, or make the array larger",
        };
        self.words(format!("{} {side} of {}", self.noun(), self.whole()), extent + &effect, help)
    }

    fn wild(&self) -> Wording {
        let (noun, space) = (self.noun(), self.access.space);
        let is_private = matches!(space, Space::Shared | Space::Local);
        if is_private {
            let why = format!("the address is in none of the thread's {space} variables");
            let help = "check the index, and that the pointer does not outlive its variable";
            self.words(format!("{noun} outside {space} memory"), why, help)
        } else if self.access.address < NULL_REACH {
            let help = "check that the pointer was set, and that `malloc` did not return null";
            self.words(
                format!("{noun} through a null pointer"),
                "no memory is at this address",
                help,
            )
        } else {
            let help = "check that it is a device pointer, and that the index did not overflow";
            let why = "the address is in no buffer or variable, and near none";
            self.words(format!("{noun} through a wild pointer"), why, help)
        }
    }

    fn misaligned(&self) -> Wording {
        let BadAccess { address, size, .. } = self.access;
        let why = format!(
            "its address must be a multiple of {size} and is {} past one, which stops a GPU's launch",
            bytes(address % u64::from(size))
        );
        let help = match self.target {
            Some((_, Holder::DynamicShared)) => {
                "put the widest types first in dynamic shared memory, or round each offset up"
            }
            _ => "pad the rows or fields to that multiple, or use a narrower type for the access",
        };
        self.words(format!("misaligned {size}-byte {} of {}", self.noun(), self.whole()), why, help)
    }

    fn freed(&self) -> Wording {
        let (noun, whole) = (self.noun(), self.whole());
        let (when, why, help) = match (self.access.space, self.target) {
            (Space::Shared, _) => (
                "after its block exited",
                "a block's shared memory goes to another block once its last thread exits",
                "end the kernel with `cluster.sync()`, so that no block leaves early",
            ),
            (_, Some((_, Holder::Heap))) => (
                "after it was freed",
                "another thread's `malloc` may have been given the memory by now",
                "read what you need before the `free`, and free only once every thread is done",
            ),
            _ => (
                "after the host freed it",
                "another allocation may have been given the memory by now",
                "call `cudaFree` after the last launch that uses the buffer",
            ),
        };
        self.words(format!("{noun} of {whole} {when}"), why, help)
    }

    fn read_only(&self) -> Wording {
        let headline = format!("{} of {}, which a kernel can only read", self.noun(), self.whole());
        let why = "constant memory and a kernel's parameters are written by the host alone";
        self.words(headline, why, "write to a `__device__` variable or a local copy")
    }
}
