//! Works out the bounds of an index from how its variables get their values.

use super::bounds::{Bounds, Section};
use super::polynomial::{Atom, MonotoneOp, Polynomial};
use crate::ir::Binary;
use crate::plan::*;
use std::collections::{HashMap, HashSet};

/// An index that takes more steps than this to follow has no known bounds.
const MAX_STEPS: u32 = 200;

/// How each variable of one group or flow gets its value.
pub struct Definitions(HashMap<VariableId, ValueSource>);

enum ValueSource {
    /// It is assigned once, from this expression.
    Assigned(Expr),
    /// It is the index of a loop over this range.
    LoopIndex([Expr; 2]),
    /// One statement that is no assignment writes it.
    Opaque,
    /// Several statements write it.
    Reassigned,
}

impl Definitions {
    pub fn of(body: &Block) -> Self {
        let mut found = HashMap::new();
        body.walk(&mut |statement| {
            if let StatementKind::Each(each) = &statement.kind {
                found.insert(each.index, ValueSource::LoopIndex(each.range.clone()));
            }
            for variable in statement.replaced() {
                let definition = match &statement.kind {
                    _ if found.contains_key(&variable) => ValueSource::Reassigned,
                    StatementKind::Set { value, .. } => ValueSource::Assigned(value.clone()),
                    _ => ValueSource::Opaque,
                };
                found.insert(variable, definition);
            }
        });
        Self(found)
    }

    pub fn is_assigned_once(&self, variable: VariableId) -> bool {
        matches!(self.0.get(&variable), Some(ValueSource::Assigned(_)))
    }

    /// Whether `variable` is the index of a `for` or a `fan`, and nothing else writes it.
    pub fn is_loop_index(&self, variable: VariableId) -> bool {
        matches!(self.0.get(&variable), Some(ValueSource::LoopIndex(_)))
    }

    pub fn is_reassigned(&self, variable: VariableId) -> bool {
        matches!(self.0.get(&variable), Some(ValueSource::Reassigned))
    }
}

/// Expresses the bounds of an index in the variables that are not `varying`. It replaces each
/// varying one by its definition.
pub struct Prover<'a> {
    pub plan: &'a Plan,
    pub definitions: &'a Definitions,
    pub varying: HashSet<VariableId>,
    /// It also replaces other variables, such as the `end` of `end = (k + 1) * b` before a loop. The
    /// bounds may then name variables that a task does not capture.
    pub expands_settled: bool,
}

/// The state of the search for the bounds in one dimension.
struct Search<'a> {
    steps: u32,
    /// The index of an inner loop stands for itself, and is not replaced by the loop's range.
    keeps_indices: bool,
    /// Numbers that may be taken to be at least 1.
    positive: &'a [Polynomial],
}

impl Prover<'_> {
    pub fn section(&self, subscript: &Subscript) -> Section {
        let search = |keeps_indices, positive| Search { steps: MAX_STEPS, keeps_indices, positive };
        // The bounds of a flat array decide the keys of stored journals, so they must not get tighter.
        let Subscript::Axes(axes) = subscript else {
            let axes = vec![self.axis(subscript, &mut search(false, &[]))];
            return Section { axes, widths: Vec::new() };
        };
        let mut widths = Vec::new();
        for axis in axes {
            widths.extend(self.axis(axis, &mut search(true, &[])).widths());
        }
        let varies =
            |atom: &Atom| matches!(atom, Atom::Variable(own) if self.varying.contains(own));
        widths.retain(|width| width.value().is_none() && !width.atoms().into_iter().any(varies));
        let axes = axes.iter().map(|axis| self.axis(axis, &mut search(false, &widths))).collect();
        Section { axes, widths }
    }

    fn axis(&self, subscript: &Subscript, search: &mut Search) -> Bounds {
        let (start, end) = match subscript {
            Subscript::Whole | Subscript::Axes(_) => return Bounds::default(),
            Subscript::Element(index) => {
                let index = self.integer(index, search);
                (index.clone(), index.plus(&Bounds::exactly(Some(Polynomial::constant(1)))))
            }
            Subscript::Section(start, end) => {
                (self.integer(start, search), self.integer(end, search))
            }
        };
        Bounds { is_exact: start.is_exact && end.is_exact, low: start.low, high: end.high }
    }

    fn integer(&self, expr: &Expr, search: &mut Search) -> Bounds {
        if search.steps == 0 || !(expr.ty.is_integer() || expr.ty.is_inferred()) {
            return Bounds::default();
        }
        search.steps -= 1;
        let (operation, operands) = match &expr.kind {
            ExprKind::Int { value, .. } => {
                return Bounds::exactly(i64::try_from(*value).ok().map(Polynomial::constant));
            }
            ExprKind::Variable(variable) => return self.variable(*variable, search),
            ExprKind::Apply(operation, operands) => (*operation, operands),
            _ => return Bounds::default(),
        };
        let bounds: Vec<_> =
            operands.iter().take(2).map(|operand| self.integer(operand, search)).collect();
        let exact = || Some([bounds[0].exact()?.clone(), bounds.get(1)?.exact()?.clone()]);
        let monotone = |op| {
            Bounds::exactly(exact().map(|operands| Polynomial::atom(Atom::Monotone(op, operands))))
        };
        match (operation, &bounds[..]) {
            (Operation::Rust { code, .. }, []) => {
                Bounds::exactly(Some(Polynomial::atom(Atom::Constant(code))))
            }
            (Operation::Convert, [inner]) => inner.clone(),
            (Operation::Negate, [inner]) => inner.scaled(-1),
            (Operation::Len | Operation::Extent(_), _) => {
                let array = operands[0].variable().filter(|array| !self.varying.contains(array));
                let atom = |array| match operation {
                    Operation::Extent(axis) => Atom::Extent(array, axis.into()),
                    _ => Atom::Length(array),
                };
                Bounds::exactly(array.map(atom).map(Polynomial::atom))
            }
            (Operation::Binary(Binary::Add), [a, b]) => a.plus(b),
            (Operation::Binary(Binary::Sub), [a, b]) => a.plus(&b.scaled(-1)),
            (Operation::Binary(Binary::Mul), [a, b]) => {
                match [a, b].map(|side| side.exact().and_then(Polynomial::value)) {
                    [Some(factor), _] => b.scaled(factor),
                    [_, Some(factor)] => a.scaled(factor),
                    _ if let Some([a, b]) = exact() => Bounds::exactly(a.times(&b)),
                    _ => {
                        let product = |(bounds, factor): (&Bounds, &Bounds)| {
                            let factor = factor.exact()?;
                            factor.is_nonnegative(search.positive).then(|| bounds.times(factor))
                        };
                        [(a, b), (b, a)].into_iter().find_map(product).unwrap_or_default()
                    }
                }
            }
            (Operation::Binary(Binary::Div), _) => monotone(MonotoneOp::Div),
            (Operation::Binary(Binary::Rem), _) => {
                Bounds::exactly(exact().map(|operands| Polynomial::atom(Atom::Remainder(operands))))
            }
            (Operation::Min, [a, b]) => {
                let least = monotone(MonotoneOp::Min);
                Bounds { high: [&least.high[..], &a.high, &b.high].concat(), ..least }
            }
            (Operation::Max, [a, b]) => {
                let greatest = monotone(MonotoneOp::Max);
                Bounds { low: [&greatest.low[..], &a.low, &b.low].concat(), ..greatest }
            }
            _ => Bounds::default(),
        }
    }

    /// Whether `variable` gets its value in one place. What is computed from it in one other place is
    /// then never out of date, since every variable is set before it is used.
    fn is_settled(&self, variable: VariableId) -> bool {
        let storage = self.plan.variables[variable].storage;
        match self.definitions.0.get(&variable) {
            None => !storage.is_slot(),
            Some(source) => storage == Storage::Local && !matches!(source, ValueSource::Reassigned),
        }
    }

    fn variable(&self, variable: VariableId, search: &mut Search) -> Bounds {
        let is_kept = search.keeps_indices && self.definitions.is_loop_index(variable);
        match (self.varying.contains(&variable) && !is_kept, self.definitions.0.get(&variable)) {
            (false, Some(ValueSource::Assigned(value)))
                if self.expands_settled
                    && value
                        .variables()
                        .into_iter()
                        .chain([variable])
                        .all(|own| self.is_settled(own))
                    && let bounds @ Bounds { is_exact: true, .. } = self.integer(value, search) =>
            {
                bounds
            }
            (false, _) => Bounds::exactly(Some(Polynomial::atom(Atom::Variable(variable)))),
            (true, Some(ValueSource::Assigned(value))) => self.integer(value, search),
            (true, Some(ValueSource::LoopIndex([start, end]))) => {
                let last = self
                    .integer(end, search)
                    .plus(&Bounds::exactly(Some(Polynomial::constant(-1))));
                Bounds { low: self.integer(start, search).low, high: last.high, is_exact: false }
            }
            _ => Bounds::default(),
        }
    }
}
