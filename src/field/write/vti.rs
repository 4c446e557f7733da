//! VTK's XML format for image data. Each field is an array of cell data, appended as raw bytes.

use super::source::Source;
use super::xml::escaped;
use super::{cells, shared_file};
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{ElementClass, ElementType};
use std::path::Path;

const END: &str = "\n  </AppendedData>\n</VTKFile>\n";
/// Each array begins with its size in bytes, which takes this many.
const SIZE: u64 = size_of::<u64>() as u64;

pub fn write(path: &Path, sources: &[Source]) -> Outcome {
    let mut starts = vec![0];
    for source in sources {
        source.require_grid(1..=3, "a `.vti` file has 1 to 3 dimensions")?;
        starts.push(starts[starts.len() - 1] + SIZE + source.bytes());
    }
    let header = header(common_grid(sources)?, sources, &starts)?;
    starts.iter_mut().for_each(|start| *start += header.len() as u64);
    let end = starts[sources.len()];
    let arrays = || starts.iter().zip(sources);
    let sizes = arrays().map(|(&start, source)| (start, source.bytes().to_le_bytes().into()));
    let headers: Vec<_> = sizes.chain([(0, header.into()), (end, END.into())]).collect();
    shared_file::create(path, end + END.len() as u64, &headers, |file| {
        arrays().try_for_each(|(start, source)| cells::write(file, start + SIZE, source))
    })
}

/// The source whose place and coordinates hold for all. One that has none of its own needs only
/// the same extents.
fn common_grid<'a>(sources: &'a [Source<'a>]) -> Outcome<&'a Source<'a>> {
    let has_coordinates = |source: &Source| {
        !(source.all.grid.origin.is_empty() && source.all.grid.spacing.is_empty())
    };
    let best = sources.iter().min_by_key(|source| (!has_coordinates(source), !source.all.is_field));
    let best = best.expect("`write` has a field");
    let coordinates = |source: &Source| -> (Vec<_>, Vec<_>) {
        (0..source.all.whole.extents.len()).map(|at| source.coordinates(at)).unzip()
    };
    for source in sources {
        let (ours, theirs) = (best.all.whole, source.all.whole);
        let names = format!("`{}` and `{}`", best.name, source.name);
        if ours.extents != theirs.extents || source.all.is_field && ours != theirs {
            bail!("a `.vti` file has one grid, but the wholes of {names} are {ours} and {theirs}");
        }
        let (ours, theirs) = (coordinates(best), coordinates(source));
        if has_coordinates(source) && ours != theirs {
            bail!(
                "a `.vti` file has one grid, but the origin and spacing of {names} are {ours:?} and {theirs:?}"
            );
        }
    }
    Ok(best)
}

/// All that comes before the arrays, which lie at these `offsets` from its end.
fn header(grid: &Source, sources: &[Source], offsets: &[u64]) -> Outcome<String> {
    let whole = grid.all.whole;
    let (start, end) = (whole.start, whole.end());
    if start.iter().chain(end.iter()).any(|&index| i32::try_from(index).is_err()) {
        bail!("VTK's indices have 32 bits, but the whole of `{}` is {whole}", grid.name);
    }
    // VTK always has three dimensions, and lists the fastest first.
    let list = |absent: &str, one: &dyn Fn(usize) -> String| {
        let mut words: Vec<_> = (0..start.len()).rev().map(one).collect();
        words.resize(3, absent.into());
        words.join(" ")
    };
    let extent = list("0 0", &|at| format!("{} {}", start[at], end[at]));
    let origin = list("0", &|at| format!("{:?}", grid.coordinates(at).0));
    let spacing = list("1", &|at| format!("{:?}", grid.coordinates(at).1));
    let array = |(source, offset): (&Source, _)| {
        let (kind, components) = kind(source.element_type);
        let name = escaped(source.name);
        format!(
            r#"        <DataArray type="{kind}" Name="{name}" NumberOfComponents="{components}" format="appended" offset="{offset}"/>"#
        )
    };
    let arrays = sources.iter().zip(offsets).map(array).collect::<Vec<_>>().join("\n");
    let first = escaped(sources[0].name);
    Ok(format!(
        r#"<?xml version="1.0"?>
<VTKFile type="ImageData" version="1.0" byte_order="LittleEndian" header_type="UInt64">
  <ImageData WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}">
    <Piece Extent="{extent}">
      <CellData Scalars="{first}">
{arrays}
      </CellData>
    </Piece>
  </ImageData>
  <AppendedData encoding="raw">
   _"#
    ))
}

/// VTK's name for a type, and how many of those make one element.
fn kind(element_type: ElementType) -> (String, usize) {
    let (name, components) = match element_type.class() {
        ElementClass::Logical | ElementClass::Unsigned | ElementClass::Pointer => ("UInt", 1),
        ElementClass::Signed => ("Int", 1),
        ElementClass::Float => ("Float", 1),
        ElementClass::Complex => ("Float", 2),
    };
    (format!("{name}{}", 8 * element_type.bytes() / components), components)
}
