//! Lays a picture out: the field with its axes, its name above, its colour bar beside it, and its
//! range below. The size depends only on the grid, so the pictures of a series make a film.

use super::canvas::{Canvas, Colour, LETTER_HEIGHT, LETTER_WIDTH, LEVELS};
use super::pixels::{FEWEST, Pixels, fraction};
use super::ticks::{LONGEST, ends, ticks};
use crate::field::write::source::Source;

/// A small grid is enlarged until its longer side has about this many pixels.
const PREFERRED: usize = 512;
/// In a field with a longer side than this, the text and the lines are twice as large.
const LARGE: usize = 1200;

// These are in dots, which are the pixels of the text.
const GAP: usize = 8;
const TICK: usize = 5;
const LINE: usize = LETTER_HEIGHT + GAP;
const LABEL: usize = TICK + GAP / 2 + LONGEST * LETTER_WIDTH + GAP;
const BAR_WIDTH: usize = 20;
const SHORTEST_BAR: usize = 160;
/// The longest range fits in this.
const NARROWEST: usize = 60 * LETTER_WIDTH;

const NOT_FINITE: &str = "NaN or inf";

pub fn draw(source: &Source, pixels: &Pixels) -> Canvas {
    let zoom = zoom(source, pixels);
    let [height, width] = [0, 1].map(|at| pixels.extents[at] * zoom[at]);
    let dot = if width.max(height) > LARGE { 2 } else { 1 };
    let axes = [0, 1].map(|at| axis(source, pixels, at, [height, width][at], dot));
    let widest = axes[0].iter().map(|(_, label)| label.len()).max().unwrap_or(0).max(2);
    let left = (2 * GAP + TICK + widest * LETTER_WIDTH) * dot;
    let top = (GAP + LINE + GAP) * dot;
    let bar = Frame {
        corner: [left + width + 3 * GAP * dot, top],
        size: [BAR_WIDTH * dot, height.max(SHORTEST_BAR * dot)],
    };
    let field = Frame { corner: [left, bar.bottom() - height], size: [width, height] };
    let footer = bar.bottom() + (TICK + LINE) * dot;
    let size = [(bar.right() + LABEL * dot).max(left + NARROWEST * dot), footer + LINE * dot];
    // Video encoders need even sizes.
    let size = size.map(|length| length.next_multiple_of(2));
    let mut figure = Figure { canvas: Canvas::new(size, dot), dot };

    figure.field(&field, pixels, zoom, &axes);
    figure.bar(&bar, pixels.range);
    let legend = size[0] - (NOT_FINITE.len() * LETTER_WIDTH + GAP) * dot;
    let swatch = Frame { corner: [legend - 20 * dot, (GAP + 3) * dot], size: [12 * dot; 2] };
    if pixels.colours.contains(&Colour::NOT_FINITE) {
        figure.outline(&swatch);
        figure.canvas.fill(swatch.corner, swatch.size, Colour::NOT_FINITE);
        figure.canvas.write([legend, GAP * dot], NOT_FINITE);
    }
    let room = (swatch.corner[0] - left) / (LETTER_WIDTH * dot) - 1;
    figure.canvas.write([left, field.corner[1] - LINE * dot], &shortened(source.name, room));
    let range = match pixels.range.map(ends) {
        Some([least, greatest]) => format!("min {least}  max {greatest}"),
        None => "no finite value".into(),
    };
    figure.canvas.write([left, footer], &range);
    figure.canvas
}

/// How many times each pixel is repeated in each dimension, so that cells keep about their shape.
fn zoom(source: &Source, pixels: &Pixels) -> [usize; 2] {
    let counts = pixels.extents.map(|count| count as f64);
    let steps = [0, 1].map(|at| source.coordinates(at).1.abs() * pixels.cells[at] as f64);
    let longest = (counts[0] * steps[0]).max(counts[1] * steps[1]);
    let wanted = counts[0].max(counts[1]).max(PREFERRED as f64);
    let times = |at: usize| (steps[at] / longest * wanted).max(FEWEST as f64 / counts[at]);
    [0, 1].map(|at| (times(at).round() as usize).max(1))
}

/// The ticks along one side of `length` pixels, each with its distance from the side's start.
fn axis(source: &Source, pixels: &Pixels, at: usize, length: usize, dot: usize) -> Vec<Tick> {
    let (origin, spacing) = source.coordinates(at);
    let first = source.all.whole.start[at];
    let shown = (pixels.extents[at] * pixels.cells[at]) as i64;
    let [from, to] = [first, first + shown].map(|index| origin + index as f64 * spacing);
    let room = [3 * LETTER_HEIGHT, (LONGEST + 1) * LETTER_WIDTH][at] * dot;
    placed(ticks([from.min(to), from.max(to)], (length / room).max(1)), [from, to], length)
}

/// A distance in pixels, and a label.
type Tick = (usize, String);

fn placed(ticks: Vec<(f64, String)>, range: [f64; 2], length: usize) -> Vec<Tick> {
    let distance = |value| ((fraction(value, range) * length as f64) as usize).min(length);
    ticks.into_iter().map(|(value, label)| (distance(value), label)).collect()
}

fn shortened(name: &str, room: usize) -> String {
    match name.chars().count() > room {
        true => name.chars().take(room - 3).chain("...".chars()).collect(),
        false => name.into(),
    }
}

/// A box on the canvas.
struct Frame {
    corner: [usize; 2],
    size: [usize; 2],
}

impl Frame {
    fn right(&self) -> usize {
        self.corner[0] + self.size[0]
    }

    fn bottom(&self) -> usize {
        self.corner[1] + self.size[1]
    }
}

struct Figure {
    canvas: Canvas,
    dot: usize,
}

impl Figure {
    /// Draws a black box that is one dot larger all round, for the caller to fill.
    fn outline(&mut self, Frame { corner, size }: &Frame) {
        let dot = self.dot;
        self.canvas.fill(corner.map(|at| at - dot), size.map(|side| side + 2 * dot), Colour::BLACK);
    }

    /// The first row is at the bottom.
    fn field(&mut self, frame: &Frame, pixels: &Pixels, zoom: [usize; 2], axes: &[Vec<Tick>; 2]) {
        let (dot, left, bottom) = (self.dot, frame.corner[0], frame.bottom());
        self.outline(frame);
        for (row, colours) in pixels.colours.chunks(pixels.extents[1]).enumerate() {
            for (column, &colour) in colours.iter().enumerate() {
                let corner = [left + column * zoom[1], bottom - (row + 1) * zoom[0]];
                self.canvas.fill(corner, [zoom[1], zoom[0]], colour);
            }
        }
        for (distance, label) in &axes[0] {
            let start = left - (TICK + GAP / 2 + label.len() * LETTER_WIDTH) * dot;
            self.level_tick([left - TICK * dot, bottom - distance], start, label);
        }
        for (distance, label) in &axes[1] {
            let x = left + distance - dot;
            self.canvas.fill([x, bottom], [dot, TICK * dot], Colour::BLACK);
            let start = x.saturating_sub(label.len() * LETTER_WIDTH * dot / 2);
            self.canvas.write([start, bottom + (TICK + 2) * dot], label);
        }
    }

    fn bar(&mut self, frame: &Frame, range: Option<[f64; 2]>) {
        let Some(range @ [least, greatest]) = range else { return };
        let (dot, [width, height]) = (self.dot, frame.size);
        self.outline(frame);
        for step in 0..height {
            let level = match least == greatest {
                true => LEVELS / 2,
                false => (step * usize::from(LEVELS) / height) as u8,
            };
            let corner = [frame.corner[0], frame.bottom() - 1 - step];
            self.canvas.fill(corner, [width, 1], Colour::level(level));
        }
        let mut marks = ticks(range, (height / (2 * LETTER_HEIGHT * dot)).clamp(5, 10));
        if marks.is_empty() {
            let [only, _] = ends(range);
            marks = match least == greatest {
                true if only.len() <= LONGEST => vec![(least, only)],
                true => Vec::new(),
                false => vec![(least, "min".into()), (greatest, "max".into())],
            };
        }
        for (distance, label) in placed(marks, range, height) {
            let start = frame.right() + (TICK + GAP / 2) * dot;
            self.level_tick([frame.right(), frame.bottom() - distance], start, &label);
        }
    }

    /// Draws a horizontal tick from `corner`, with a `label` beside it that begins at `start`.
    fn level_tick(&mut self, corner: [usize; 2], start: usize, label: &str) {
        self.canvas.fill(corner, [TICK * self.dot, self.dot], Colour::BLACK);
        self.canvas.write([start, corner[1] - LETTER_HEIGHT * self.dot / 2], label);
    }
}
