//! A PNG picture of two dimensions, with axes and a colour bar.
//!
//! A PNG file is one compressed stream, in which no rank can know the place of its own part. So the
//! ranks turn their cells into pixels, and rank 0 draws and compresses those. A large grid is
//! shrunk first, which bounds the memory at any size.

mod canvas;
mod figure;
mod pixels;
mod ticks;

use super::shared_file;
use super::source::Source;
use crate::diagnostics::failure::{Outcome, bail};
use crate::files;
use crate::value::ElementClass;
use pixels::Pixels;
use std::io::Write;
use std::path::Path;

pub fn write(path: &Path, source: &Source) -> Outcome {
    source.require_grid(2..=2, "a picture has 2 dimensions")?;
    if source.element_type.class() == ElementClass::Complex {
        bail!("a picture shows real numbers, but `{}` is complex", source.name);
    }
    let pixels = Pixels::of(source);
    shared_file::on_first_rank(|| {
        let bytes = figure::draw(source, &pixels).to_png()?;
        files::create_whole(path, |file| file.write_all(&bytes))
    })
}
