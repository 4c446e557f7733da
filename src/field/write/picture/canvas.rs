//! A picture with a palette, on which boxes and text are drawn. Positions count from the top left.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};
use std::io;

/// The number of colours in the colour map. It is odd, so that one is in the middle.
pub const LEVELS: u8 = 239;
/// The number of shades from white to black, for the edges of letters.
const GREYS: u8 = 16;

const FONT: (FontWeight, RasterHeight) = (FontWeight::Regular, RasterHeight::Size20);
pub const LETTER_WIDTH: usize = get_raster_width(FONT.0, FONT.1);
pub const LETTER_HEIGHT: usize = FONT.1.val();

/// A position in the palette, which has the colour map, the greys, and last the colour that the map lacks.
#[derive(Clone, Copy, PartialEq)]
pub struct Colour(u8);

impl Colour {
    const WHITE: Self = Self(LEVELS);
    pub const BLACK: Self = Self(LEVELS + GREYS - 1);
    pub const NOT_FINITE: Self = Self(LEVELS + GREYS);

    pub fn level(level: u8) -> Self {
        Self(level)
    }
}

fn palette() -> Vec<u8> {
    let level = |level| colorous::VIRIDIS.eval_rational(level, LEVELS.into()).into_array();
    let grey = |shade| [u8::MAX - shade * (u8::MAX / (GREYS - 1)); 3];
    let red = [230, 40, 40];
    (0..LEVELS.into()).map(level).chain((0..GREYS).map(grey)).chain([red]).flatten().collect()
}

pub struct Canvas {
    width: usize,
    pixels: Vec<u8>,
    /// The size of one dot of a letter, in pixels.
    dot: usize,
}

impl Canvas {
    pub fn new([width, height]: [usize; 2], dot: usize) -> Self {
        Self { width, pixels: vec![Colour::WHITE.0; width * height], dot }
    }

    /// Fills a box, which must lie within the canvas.
    #[inline]
    pub fn fill(&mut self, [x, y]: [usize; 2], [width, height]: [usize; 2], colour: Colour) {
        for row in y..y + height {
            self.pixels[row * self.width..][..self.width][x..x + width].fill(colour.0);
        }
    }

    /// Writes `text` from its top left corner. A character that the font lacks is shown as `?`.
    pub fn write(&mut self, [left, top]: [usize; 2], text: &str) {
        let dot = self.dot;
        let letter = |character| get_raster(character, FONT.0, FONT.1);
        for (number, character) in text.chars().enumerate() {
            let letter = letter(character).or_else(|| letter('?')).expect("the font has ASCII");
            for (y, row) in letter.rows().enumerate() {
                for (x, &ink) in row.iter().enumerate().filter(|(_, ink)| **ink > 0) {
                    let corner = [left + (number * LETTER_WIDTH + x) * dot, top + y * dot];
                    self.fill(corner, [dot; 2], Colour(LEVELS + ink / GREYS));
                }
            }
        }
    }

    pub fn to_png(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let height = self.pixels.len() / self.width;
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, height as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette());
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.pixels)?;
        writer.finish()?;
        Ok(bytes)
    }
}
