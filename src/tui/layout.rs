//! Where each pane goes on a screen of some size.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect, Size};

use super::panes::Pane::{self, *};

pub const SMALLEST: Size = Size::new(50, 14);
/// On a narrower screen the source and the PTX take turns, since neither would be legible.
const SIDE_BY_SIDE: u16 = 100;
const MEDIUM: Size = Size::new(120, 34);
const LARGE: Size = Size::new(160, 48);
const BANNER_ROWS: u16 = 2;

/// A box that shows one of several panes.
#[derive(Clone, Copy)]
pub struct Slot {
    pub area: Rect,
    pub tabs: &'static [Pane],
}

pub struct Screen {
    pub status: Rect,
    pub banner: Rect,
    pub body: Rect,
    pub footer: Rect,
    pub slots: Vec<Slot>,
}

impl Slot {
    pub fn inside(&self) -> Rect {
        self.area.inner(Margin::new(1, 1))
    }
}

impl Screen {
    pub fn new(size: Size, active: Pane, is_maximised: bool) -> Self {
        let rows = [Length(1), Length(BANNER_ROWS), Fill(1), Length(1)];
        let [status, banner, body, footer] = Layout::vertical(rows).areas(size.into());
        let is_at_least = |least: Size| size.width >= least.width && size.height >= least.height;
        let mut slots = match () {
            () if is_at_least(LARGE) => large(body),
            () if is_at_least(MEDIUM) => medium(body),
            () => small(body, active),
        };
        if is_maximised {
            slots.retain(|slot| slot.tabs.contains(&active));
            slots.iter_mut().for_each(|slot| slot.area = body);
        }
        Self { status, banner, body, footer, slots }
    }
}

fn slot(area: Rect, tabs: &'static [Pane]) -> Slot {
    Slot { area, tabs }
}

fn split_down<const N: usize>(area: Rect, shares: [u16; N]) -> [Rect; N] {
    Layout::vertical(shares.map(Fill)).areas(area)
}

fn split_across<const N: usize>(area: Rect, shares: [u16; N]) -> [Rect; N] {
    Layout::horizontal(shares.map(Fill)).areas(area)
}

fn small(body: Rect, active: Pane) -> Vec<Slot> {
    let [code, data] = split_down(body, [1, 1]);
    if body.width < SIDE_BY_SIDE {
        return vec![slot(code, &[Source, Ptx]), slot(data, &Pane::ALL[2..])];
    }
    let [source, ptx] = split_across(code, if active == Ptx { [1, 2] } else { [2, 1] });
    vec![slot(source, &[Source]), slot(ptx, &[Ptx]), slot(data, &Pane::ALL[2..])]
}

fn medium(body: Rect) -> Vec<Slot> {
    let [code, data] = split_down(body, [5, 4]);
    let [source, ptx] = split_across(code, [3, 2]);
    let [wide, narrow] = split_across(data, [3, 2]);
    vec![
        slot(source, &[Source]),
        slot(ptx, &[Ptx]),
        slot(wide, &[Findings, Memory, Timeline, Output, Pipeline, Log]),
        slot(narrow, &[Threads, Variables, Registers, Barriers, Stack, Breakpoints]),
    ]
}

fn large(body: Rect) -> Vec<Slot> {
    let [code, middle, bottom] = split_down(body, [9, 5, 4]);
    let [source, ptx, values] = split_across(code, [9, 5, 5]);
    let [variables, registers] = split_down(values, [2, 3]);
    let [findings, memory, threads] = split_across(middle, [7, 7, 5]);
    let [timeline, output, barriers] = split_across(bottom, [9, 5, 5]);
    vec![
        slot(source, &[Source]),
        slot(ptx, &[Ptx]),
        slot(variables, &[Variables]),
        slot(registers, &[Registers]),
        slot(findings, &[Findings, Pipeline, Log]),
        slot(memory, &[Memory]),
        slot(threads, &[Threads]),
        slot(timeline, &[Timeline]),
        slot(output, &[Output]),
        slot(barriers, &[Barriers, Stack, Breakpoints]),
    ]
}
