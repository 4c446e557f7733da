//! `write`: one file of the whole of a field, to which every rank adds its own cells.

mod cells;
mod npy;
mod picture;
mod series;
mod shared_file;
mod source;
mod vti;
mod xml;

pub use series::Step;

use super::vote::{Vote, sum_over_ranks};
use crate::comm::with_self_as_world;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status::size;
use crate::value::{Element, ElementType, FieldRef};
use source::Source;
use std::path::Path;

/// A field with the type that the workflow gives its elements. A puppet may have saved only their size.
type Typed<'a> = (FieldRef<'a>, ElementType);

/// `field` under the `name` that it has in the file.
pub fn typed<'a, T: Element>(name: &'a str, field: FieldRef<'a>) -> Typed<'a> {
    (FieldRef { name, ..field }, T::TYPE)
}

/// Writes `fields` to `path`, in the format that its extension names. A `.vti` file that is a
/// `step` also joins its series. It is collective, and has the same outcome on every rank.
pub fn write(path: &str, step: Option<Step>, fields: &[Typed]) -> Outcome {
    let names: Vec<_> = fields.iter().map(|(field, _)| format!("`{}`", field.name)).collect();
    let description = format!("{} to {path:?}", names.join(", "));
    require_same(&description)?;
    write_file(path, step, fields)
        .map_err(|failure| failure.within(format_args!("cannot write {description}")))
}

/// As [`write`], for a rank that writes its own arrays while the others do something else.
pub fn write_alone(path: &str, step: Option<Step>, fields: &[Typed]) -> Outcome {
    if size() == 1 {
        return write(path, step, fields);
    }
    if let Some((FieldRef { name, .. }, _)) = fields.iter().find(|(field, _)| field.grid.is_some())
    {
        bail!(
            "`{name}` is a field, so all {} ranks write it together; take `write` out of the `if`",
            size()
        );
    }
    with_self_as_world(|| write(path, step, fields))
}

fn write_file(path: &str, step: Option<Step>, fields: &[Typed]) -> Outcome {
    if path.contains(char::is_control) {
        bail!("the path has a control character");
    }
    let sources: Vec<_> = fields
        .iter()
        .map(|(field, declared)| Source::of(field, *declared))
        .collect::<Outcome<_>>()?;
    match (path.rsplit_once('.').map(|(_, extension)| extension), &sources[..]) {
        (Some("npy"), [only]) => npy::write(Path::new(path), only),
        (Some("png"), [only]) => picture::write(Path::new(path), only),
        (Some("vti"), _) => {
            vti::write(Path::new(path), &sources)?;
            step.map_or(Ok(()), |step| shared_file::on_first_rank(|| series::add(path, step)))
        }
        (Some("npy" | "png"), _) => bail!("only a `.vti` file holds several fields"),
        _ => bail!("the path must end in `.npy`, `.vti` or `.png`"),
    }
}

/// Fails unless every rank has this `description` of what it writes.
fn require_same(description: &str) -> Outcome {
    let vote = Vote::on(description.as_bytes());
    let mut sum = [vote.word()];
    sum_over_ranks(&mut sum);
    if vote.is_unanimous(sum[0]) {
        return Ok(());
    }
    let all = shared_file::gather_texts(description);
    let other = all.iter().position(|theirs| *theirs != all[0]).expect("the digests differ");
    bail!(
        "the ranks write one file together, but rank 0 writes {} and rank {other} writes {}",
        all[0],
        all[other]
    )
}
