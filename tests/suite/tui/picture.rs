//! A terminal's screen as SVG, for the README.

use vt100::{Cell, Color, Screen};

const CELL_WIDTH: usize = 8;
const CELL_HEIGHT: usize = 16;
const BACKGROUND: &str = "#16181d";
const FOREGROUND: &str = "#d7dae0";
const PALETTE: [&str; 8] =
    [BACKGROUND, "#ff6b72", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", FOREGROUND];

pub fn svg(screen: &Screen) -> String {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let width = (usize::from(columns) + 2) * CELL_WIDTH;
    let height = (usize::from(rows) + 1) * CELL_HEIGHT;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-size='13.3' \
         font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' xml:space='preserve'>\n\
         <rect width='{width}' height='{height}' rx='6' fill='{BACKGROUND}'/>\n"
    );
    for row in 0..rows {
        let cells: Vec<&Cell> =
            (0..columns).filter_map(|column| screen.cell(row, column)).collect();
        let mut x = CELL_WIDTH;
        // Viewers differ in how they treat spaces, so each word is placed by itself.
        for run in cells.chunk_by(|a, b| look(a) == look(b) && is_blank(a) == is_blank(b)) {
            svg += &draw(run, x, usize::from(row) * CELL_HEIGHT + CELL_HEIGHT / 2);
            x += run.len() * CELL_WIDTH;
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

fn is_blank(cell: &Cell) -> bool {
    cell.contents().trim().is_empty()
}

fn look(cell: &Cell) -> (Color, [bool; 3]) {
    (cell.fgcolor(), [cell.bold(), cell.dim(), cell.inverse()])
}

fn draw(run: &[&Cell], x: usize, top: usize) -> String {
    let (colour, [is_bold, is_dim, is_reversed]) = look(run[0]);
    let mut fill = if let Color::Idx(at) = colour { PALETTE[at as usize % 8] } else { FOREGROUND };
    let (width, mut drawn) = (run.len() * CELL_WIDTH, String::new());
    if is_reversed {
        drawn = format!(
            "<rect x='{x}' y='{top}' width='{width}' height='{CELL_HEIGHT}' fill='{fill}'/>"
        );
        fill = BACKGROUND;
    }
    if is_blank(run[0]) {
        return drawn;
    }
    let text: String = run.iter().map(|cell| cell.contents()).collect();
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let weight = if is_bold { " font-weight='bold'" } else { "" };
    let opacity = if is_dim { " opacity='.55'" } else { "" };
    let y = top + CELL_HEIGHT * 3 / 4;
    drawn
        + &format!(
            "<text x='{x}' y='{y}' textLength='{width}' fill='{fill}'{weight}{opacity}>{text}</text>"
        )
}
