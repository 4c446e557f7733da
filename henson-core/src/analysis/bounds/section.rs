//! Sections in any number of dimensions. Two are apart if they are apart in any one dimension.

use super::axis::{Bounds, are_disjoint};
use crate::analysis::polynomial::{Atom, MonotoneOp, Polynomial};
use crate::plan::VariableId;
use crate::types::Type;

/// What is known of a section or an element. It need not hold if the section is empty.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// The bounds in each dimension. A flat array has one.
    pub axes: Vec<Bounds>,
    /// Numbers that are at least 1, since they are widths of the section. The `b` of
    /// `j * b..(j + 1) * b` is one, which shows that a greater `j` gives a later tile.
    pub widths: Vec<Polynomial>,
}

impl Section {
    /// Whether the two are certain to have no element in common.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        let is_before = |a: &Bounds, b: &Bounds| {
            a.is_before(b, &self.widths)
                || !other.widths.is_empty() && a.is_before(b, &other.widths)
        };
        self.axes.iter().zip(&other.axes).any(|(a, b)| is_before(a, b) || is_before(b, a))
    }
}

/// Whether the bounds in dimension `axis` show that no two items use the same element of `sections`.
pub fn are_disjoint_along(axis: usize, sections: &[&Section], index: VariableId) -> bool {
    let bounds: Option<Vec<_>> = sections.iter().map(|section| section.axes.get(axis)).collect();
    bounds.is_some_and(|bounds| are_disjoint(&bounds, index))
}

/// Whether no two items of a loop use the same element of `sections`. One dimension may show that,
/// or several together if the index is cut into coordinates with `/` and `%`.
pub fn keep_items_apart(sections: &[&Section], index: VariableId) -> bool {
    let dimensions = sections.first().map_or(0, |first| first.axes.len());
    (0..dimensions).any(|axis| are_disjoint_along(axis, sections, index))
        || dimensions > 1 && Coordinates::of(sections, index).identify_item()
}

/// Finds the numbers that two items must have in common to use the same element of some sections.
struct Coordinates<'a> {
    sections: &'a [&'a Section],
    index: VariableId,
    /// The operands of each `%` in the bounds that cuts the index by a number which all items share.
    cuts: Vec<&'a [Polynomial; 2]>,
}

impl<'a> Coordinates<'a> {
    fn of(sections: &'a [&'a Section], index: VariableId) -> Self {
        let starts = sections[0].axes.iter().flat_map(|bounds| &bounds.low);
        let cut = |atom: &'a Atom| match atom {
            Atom::Remainder(operands @ [number, divisor]) => {
                (number.mentions(index) && !divisor.mentions(index)).then_some(operands)
            }
            _ => None,
        };
        let mut cuts: Vec<_> = starts.flat_map(Polynomial::atoms).filter_map(cut).collect();
        cuts.sort();
        cuts.dedup();
        cuts.truncate(Type::MAX_DIMENSIONS);
        Self { sections, index, cuts }
    }

    /// Whether two items that use the same element have the same index.
    fn identify_item(&self) -> bool {
        let is_index = |number: &Polynomial| {
            let step = number.shifted(self.index, 1).and_then(|next| next.minus(number)?.value());
            step.is_some_and(|step| step != 0)
        };
        let mut numbers = self.cuts.iter().map(|[number, _]| number);
        numbers.any(|number| is_index(number) && self.is_common(number, &self.cuts))
    }

    /// Whether two items that use the same element have the same `number`. They do if it is a
    /// coordinate, or if one of `cuts` gives a quotient and a remainder that they have in common.
    fn is_common(&self, number: &Polynomial, cuts: &[&[Polynomial; 2]]) -> bool {
        let by_cut = |(at, cut): (usize, &&[Polynomial; 2])| {
            let others = [&cuts[..at], &cuts[at + 1..]].concat();
            let is_common = |atom| self.is_common(&Polynomial::atom(atom), &others);
            cut[0] == *number
                && is_common(Atom::Remainder((*cut).clone()))
                && quotients(cut).any(is_common)
        };
        number.as_atom().is_some_and(|atom| self.is_coordinate(atom))
            || cuts.iter().enumerate().any(by_cut)
    }

    /// Whether in some dimension each value of `atom` has elements of its own.
    fn is_coordinate(&self, atom: &Atom) -> bool {
        (0..self.sections[0].axes.len()).any(|axis| {
            let own =
                |section: &&Section| Some(section.axes.get(axis)?.counted_by(atom, self.index));
            let bounds: Option<Vec<_>> = self.sections.iter().map(own).collect();
            bounds.is_some_and(|bounds| are_disjoint(&Vec::from_iter(&bounds), self.index))
        })
    }
}

/// The ways to write a quotient: `t / a / b` is also `t / (a * b)`.
fn quotients([number, divisor]: &[Polynomial; 2]) -> impl Iterator<Item = Atom> {
    let joined = match number.as_atom() {
        Some(Atom::Monotone(MonotoneOp::Div, [whole, first])) => {
            first.times(divisor).map(|both| [whole.clone(), both])
        }
        _ => None,
    };
    let all = [[number.clone(), divisor.clone()]].into_iter().chain(joined);
    all.map(|operands| Atom::Monotone(MonotoneOp::Div, operands))
}
