//! The built-ins on shaped arrays, with their checks of extents.

use super::array::{Overlap, advise_huge_pages, zeros};
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{Element, FieldRef, Index, Shaped, View, ViewMut};

/// An array of zeros with these `extents`.
pub fn shaped_zeros<T: Element>(extents: &[i64]) -> Outcome<Shaped<T>> {
    let extents = Index::from_iter(extents.iter().copied());
    // Strides are products of extents, so they must fit even if another extent is 0.
    let grow = |count: i64, &extent: &i64| count.checked_mul(extent.max(1)).filter(|_| extent >= 0);
    if extents.iter().try_fold(size_of::<T>() as i64, grow).is_none() {
        bail!("an array cannot have the shape {extents}");
    }
    Ok(Shaped::new(zeros(extents.iter().product())?, extents))
}

/// Checks the extents that a parameter or a puppet declares. `None` stands for any.
#[inline(always)]
pub fn expect_shape(name: &str, found: &[i64], declared: &[Option<i64>]) -> Outcome {
    #[cold]
    fn mismatch(name: &str, found: &[i64], declared: &[Option<i64>]) -> Outcome {
        if is_nothing(found) && declared.contains(&None) {
            return Ok(());
        }
        let shown = declared.iter().map(|own| own.map_or("_".into(), |own| own.to_string()));
        let wanted = shown.collect::<Vec<_>>().join(", ");
        bail!("`{name}` must have the shape [{wanted}], but has {found:?}");
    }
    let differs = |(found, wanted): (&i64, &Option<i64>)| wanted.is_some_and(|own| own != *found);
    if found.iter().zip(declared).any(differs) { mismatch(name, found, declared) } else { Ok(()) }
}

/// As [`expect_shape`], for each block of `field`.
pub fn expect_shapes(field: &FieldRef, declared: &[Option<i64>]) -> Outcome {
    let mut blocks = field.blocks.iter();
    blocks.try_for_each(|block| expect_shape(field.name, &block.cells.extents(), declared))
}

/// Whether these are the extents that a rank with no block sees, which go with any others.
fn is_nothing(extents: &[i64]) -> bool {
    extents.iter().all(|&extent| extent == 0)
}

/// Where a shaped `out` array goes.
pub enum ShapedOut<'a, T, const N: usize> {
    /// A variable, which gets a new array.
    New(&'a mut Shaped<T>),
    /// An existing array or section, which is overwritten.
    Place(ViewMut<'a, T, N>),
}

impl<'a, T: Element, const N: usize> ShapedOut<'a, T, N> {
    /// Returns the array of these `extents` that the routine is to write.
    #[inline]
    pub fn sized(self, name: &str, extents: [i64; N]) -> Outcome<ViewMut<'a, T, N>> {
        match self {
            Self::Place(place) => {
                expect_shape(name, &place.extents(), &extents.map(Some)).map(|()| place)
            }
            Self::New(array) => {
                if array.extents[..] == extents && array.layout.is_none() {
                    array.items.fill(T::default());
                } else {
                    *array = shaped_zeros(&extents)?;
                    advise_huge_pages(&mut array.items);
                }
                Ok(ViewMut::new(&mut array.items, extents.map(|extent| extent as usize)))
            }
        }
    }
}

/// Returns `input`, which is the part `read` of an array. If the same call writes any of it, it is
/// copied to `spare`.
#[inline(always)]
pub fn unaliased_view<'a, T: Element, const N: usize, R: Overlap>(
    input: View<'a, T, N>,
    read: R,
    written: &[R],
    spare: &'a mut Shaped<T>,
) -> Outcome<View<'a, T, N>> {
    #[cold]
    fn copy<T: Element, const N: usize>(input: View<T, N>, spare: &mut Shaped<T>) {
        *spare = input.to_shaped();
    }
    for part in written {
        if part.overlaps(&read) {
            copy(input, spare);
            return spare.view("");
        }
    }
    Ok(input)
}

/// As `lent`, for a view.
#[inline(always)]
pub fn lent_view<'a, T, const N: usize>(
    _statement: &'a (),
    view: View<'a, T, N>,
) -> View<'a, T, N> {
    view
}

/// `concat(a, b, …)`, which joins them along the first dimension. The result has no place.
pub fn joined<T: Element, const N: usize>(parts: &[View<T, N>]) -> Outcome<Shaped<T>> {
    let room = Vec::with_capacity(parts.iter().map(View::len).sum());
    let mut total = Shaped::new(room, Index::filled(N, 0));
    parts.iter().try_for_each(|&part| extend(&mut total, part))?;
    Ok(total)
}

/// `total = concat(total, part)`.
pub fn append<T: Element, const N: usize>(total: &mut Shaped<T>, part: Shaped<T>) -> Outcome {
    extend(total, part.view::<N>("array")?)
}

fn extend<T: Element, const N: usize>(total: &mut Shaped<T>, part: View<T, N>) -> Outcome {
    let [own, other] = [total.view::<N>("array")?.extents(), part.extents()];
    if is_nothing(&own) {
        total.extents[1..].copy_from_slice(&other[1..]);
    } else if own[1..] != other[1..] && !is_nothing(&other) {
        bail!(
            "`concat` cannot join the shapes {own} and {other}: only the first extents may differ"
        );
    }
    total.items.extend_from_slice(&part.flat());
    total.extents[0] += other[0];
    total.layout = None;
    Ok(())
}
