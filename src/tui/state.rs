//! All that the screen shows: the session, and what the user is looking at.

use ratatui::layout::{Rect, Size};

use super::layout::{Screen, Slot};
use super::panes::{Pane, Sheet, code, findings, log, memory, timeline};
use super::prompt::Prompt;
use super::scroll::Scroll;

use crate::debug::{FileId, Pace, Progress, Session, Stop};
use crate::error::Result;
use crate::program::Pc;

pub struct State {
    pub session: Session,
    pub is_done: bool,
    pub(super) size: Size,
    /// The active pane, and then the others by how lately they were shown.
    pub(super) recent: Vec<Pane>,
    pub(super) is_maximised: bool,
    pub(super) is_hexadecimal: bool,
    scrolls: [Scroll; Pane::ALL.len()],
    /// The source file on show, and an instruction of the module on show.
    pub(super) file: Option<FileId>,
    pub(super) anchor: Pc,
    pub(super) memory: memory::Cursor,
    pub(super) timeline: timeline::Cursor,
    /// The finding that was last gone to.
    pub(super) visited: Option<findings::Target>,
    /// The answer to the last key, which replaces the reason for the stop.
    pub(super) notice: Option<Result<String>>,
    pub(super) log: log::Transcript,
    pub(super) prompt: Option<Prompt>,
    pub(super) history: Vec<String>,
    pub(super) search: String,
    pub(super) help: Option<Scroll>,
    pub(super) wants_look_ahead: bool,
    /// How far a look ahead has come, while it is unfinished.
    pub(super) look_ahead: Option<Progress>,
}

impl State {
    pub fn new(session: Session, size: Size) -> Self {
        let others = Pane::ALL.into_iter().filter(|&pane| pane != Pane::Findings);
        let mut state = Self {
            session,
            is_done: false,
            size,
            recent: std::iter::once(Pane::Findings).chain(others).collect(),
            is_maximised: false,
            is_hexadecimal: false,
            scrolls: Default::default(),
            file: None,
            anchor: Pc(0),
            memory: memory::Cursor::default(),
            timeline: timeline::Cursor::default(),
            visited: None,
            notice: None,
            log: log::Transcript::default(),
            prompt: None,
            history: Vec::new(),
            search: String::new(),
            help: None,
            wants_look_ahead: true,
            look_ahead: None,
        };
        state.follow();
        state.activate(code::leading(&state));
        state.activate(Pane::Findings);
        state
    }

    /// Whether findings may lie ahead that [`Self::look_ahead`] would show.
    pub fn can_look_ahead(&self) -> bool {
        self.wants_look_ahead && self.session.horizon().1.is_none()
    }

    /// Runs on unseen for as long as `pace` allows, to learn the findings and the timeline.
    pub fn look_ahead(&mut self, pace: &mut Pace) {
        let (had_findings, mut reached) = (!self.session.findings().is_empty(), self.look_ahead);
        let is_finished = self.session.survey(&mut |progress| {
            reached = Some(progress);
            pace(progress)
        });
        self.look_ahead = reached.filter(|_| !is_finished);
        if !had_findings && self.active() == Pane::Findings && *self.session.stop() == Stop::Start {
            Pane::Findings.behaviour().cursor_moved(self);
        }
        self.settle(pace);
    }

    pub(super) fn active(&self) -> Pane {
        self.recent[0]
    }

    pub(super) fn activate(&mut self, pane: Pane) {
        self.recent.retain(|&other| other != pane);
        self.recent.insert(0, pane);
    }

    pub(super) fn screen(&self) -> Screen {
        Screen::new(self.size, self.active(), self.is_maximised)
    }

    pub(super) fn shown_in(&self, slot: &Slot) -> Pane {
        self.recent.iter().copied().find(|pane| slot.tabs.contains(pane)).unwrap_or(slot.tabs[0])
    }

    /// The room that a pane has, or would have if it were shown.
    pub(super) fn area_of(&self, pane: Pane) -> Rect {
        let find = |screen: Screen| screen.slots.into_iter().find(|slot| slot.tabs.contains(&pane));
        let slot = find(self.screen()).or_else(|| find(Screen::new(self.size, pane, false)));
        slot.map(|slot| slot.inside()).unwrap_or_default()
    }

    pub(super) fn sheet(&self, pane: Pane) -> Sheet<'_> {
        pane.behaviour().sheet(self, self.area_of(pane).as_size())
    }

    /// How many rows a pane's list has, and how many of them fit.
    pub(super) fn extent(&self, pane: Pane) -> (usize, usize) {
        let sheet = self.sheet(pane);
        (sheet.count, sheet.body_height(self.area_of(pane)))
    }

    pub(super) fn scroll(&self, pane: Pane) -> Scroll {
        self.scrolls[pane as usize]
    }

    pub(super) fn scroll_mut(&mut self, pane: Pane) -> &mut Scroll {
        &mut self.scrolls[pane as usize]
    }

    pub(super) fn jump(&mut self, pane: Pane, row: usize) {
        let (_, height) = self.extent(pane);
        self.scroll_mut(pane).jump(row, height);
    }

    pub(super) fn say(&mut self, message: impl Into<String>) {
        self.notice = Some(Ok(message.into()));
    }

    /// Brings every pane to the present, once time or the focus has moved.
    pub(super) fn follow(&mut self) {
        // Another launch may have another kernel.
        (self.file, self.anchor) = (self.file.filter(|&file| self.has_file(file)), Pc(0));
        for pane in Pane::ALL {
            pane.behaviour().follow(self);
        }
    }

    fn has_file(&self, file: FileId) -> bool {
        self.session.code().files().any(|(known, _)| known == file)
    }

    /// Makes the panes on show fit their contents. It is the last thing that any change does.
    pub(super) fn settle(&mut self, pace: &mut Pace) {
        for slot in self.screen().slots {
            let pane = self.shown_in(&slot);
            let (count, height) = self.extent(pane);
            self.scroll_mut(pane).settle(count, height);
            pane.behaviour().prepare(self, pace);
        }
    }
}
