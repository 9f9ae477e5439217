//! The focused thread's calls, and the source that they are in.

use std::rc::Rc;

use crate::debug::{FileId, Line, Session};
use crate::error::{Error, Result};
use crate::files::base_name;
use crate::program::{Pc, names};
use crate::report::{Lookup, SourceFile, why_withheld};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackFrame {
    pub function: String,
    /// `None` in a library's header, or with no line numbers.
    pub line: Option<Line>,
    /// Such as `kernel.cu:12`, or `ptx:57`.
    pub location: String,
    /// The next instruction, or the call that is in progress.
    pub pc: Pc,
    /// How many frames further in have the same instruction, because they were inlined here.
    pub inlined: usize,
    /// False where the function was called again further in, which has taken over its registers.
    pub has_registers: bool,
}

impl Session {
    /// Innermost first. It is empty unless the focused thread is running.
    pub fn call_stack(&self) -> Vec<StackFrame> {
        let Some(strand) = self.strand_of(self.focus) else { return Vec::new() };
        let (code, mut stack) = (self.code(), Vec::new());
        let mut is_entered = vec![false; code.kernel.functions.len()];
        for pc in std::iter::once(strand.pc).chain(strand.stack.calls()) {
            let index = code.kernel.info(pc).function as usize;
            let bare = StackFrame {
                function: names::plain_name(&code.kernel.functions[index].name),
                line: None,
                location: format!("ptx:{}", code.ptx_line(pc)),
                pc,
                inlined: 0,
                has_registers: !std::mem::replace(&mut is_entered[index], true),
            };
            let frames = self.programs[self.launch_index()].symbols().frames(&code.kernel, pc);
            stack.extend(frames.is_empty().then(|| bare.clone()));
            for (inlined, frame) in frames.into_iter().enumerate() {
                let is_it = |l: &&Line| l.number == frame.line && code.file(l.file).0 == frame.file;
                let file = base_name(&frame.file);
                stack.push(StackFrame {
                    line: code.lines(pc).iter().find(is_it).copied(),
                    location: format!("{file}:{}", frame.line),
                    function: frame.function.unwrap_or_else(|| "(inlined)".into()),
                    inlined,
                    ..bare.clone()
                });
            }
        }
        stack
    }

    /// The frame whose registers and variables are shown. Any move goes back to 0.
    pub fn selected_frame(&self) -> usize {
        self.frame
    }

    pub fn select_frame(&mut self, frame: usize) -> Result<()> {
        let count = self.call_stack().len();
        if frame >= count {
            return Err(Error::new(format!("there is no frame {frame}: the stack has {count}")));
        }
        self.frame = frame;
        Ok(())
    }

    /// The user's line in the selected frame, or in the nearest caller that has one.
    pub fn line(&self) -> Option<Line> {
        self.call_stack().iter().skip(self.frame).find_map(|frame| frame.line)
    }

    /// `None` if the file cannot be found, or is not one that a module may name.
    pub fn source(&self, file: FileId) -> Option<Rc<SourceFile>> {
        let (recorded, home) = self.code().file(file);
        self.sources.find(home, recorded, &self.code().outline)
    }

    /// Why [`Self::source`] gives none, and what to do about it.
    pub fn why_no_source(&self, file: FileId) -> String {
        let (code, (recorded, home)) = (self.code(), self.code().file(file));
        match self.sources.look_up(home, recorded, &code.outline) {
            Lookup::Withheld(path) => why_withheld(&path),
            _ => format!(
                "cannot find `{}`; name its folder with `--source-dir`",
                code.file_name(file)
            ),
        }
    }
}
