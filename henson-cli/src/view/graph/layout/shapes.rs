//! Positions and sizes, in pixels.

pub type Point = [f64; 2];

#[derive(Clone, Copy, Default)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

pub struct Route {
    pub points: Vec<Point>,
    /// The start of the baseline of its names.
    pub label: Point,
}
