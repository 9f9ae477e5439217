//! Keeps a kernel from being blamed for what a guess did to it.

use super::{Guesses, Subject};
use crate::check::finding::{Detail, Finding, Kind, Severity};
use crate::ptx::Space;

/// No length mends an access just before a buffer, which is an index that lacks its check.
const NEAR_START: std::ops::Range<i64> = -256..0;

impl Guesses {
    /// Marks the findings as inferred, and makes a note of each that says more about the guessed
    /// arguments than about the code.
    pub fn qualify(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|_| !self.is_empty()) {
            finding.inferred = true;
            if self.explains(finding) {
                demote(finding);
            }
            self.qualify(&mut finding.consequences);
        }
    }

    pub fn has_arguments(&self) -> bool {
        let mut subjects = self.list.iter().map(|guess| &guess.subject);
        subjects.any(|subject| matches!(subject, Subject::Argument(_) | Subject::Buffer(_)))
    }

    pub(super) fn has_buffer(&self, name: &str) -> bool {
        self.list.iter().any(|guess| matches!(&guess.subject, Subject::Buffer(own) if own == name))
    }

    fn explains(&self, finding: &Finding) -> bool {
        if !self.has_arguments() {
            return false;
        }
        match (&finding.detail, finding.kind, finding.space) {
            (Detail::Misaccess(misaccess), ..) if misaccess.access.within.is_none() => {
                finding.space == Some(Space::Global)
            }
            (_, Kind::OutOfBounds, Some(Space::Global)) => {
                finding.element.as_ref().is_some_and(|at| {
                    self.has_buffer(&at.variable) && !NEAR_START.contains(&at.offset)
                })
            }
            // What a kernel asserts is mostly what it needs of its arguments.
            (_, kind, _) => kind == Kind::Assertion,
        }
    }
}

/// A race is the kernel's own, whatever it was first seen to follow from.
fn demote(finding: &mut Finding) {
    finding.severity = Severity::Note;
    finding.consequences.iter_mut().filter(|effect| effect.kind != Kind::DataRace).for_each(demote);
}
