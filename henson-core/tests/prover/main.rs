//! The prover against brute force: whatever it lets overlap never uses the same element.
//!
//! Indices are random, but near those that keep items apart, so that many proofs succeed and many
//! only just fail. Each claim is then checked for every small value of the params `n` and `k`.

mod shaped;

use henson_core::diagnostic::Source;
use henson_core::ir::Binary;
use henson_core::parse::{self, Spelling};
use henson_core::plan::{self, ExprKind, Operation, Plan, Statement, StatementKind};
use henson_core::schedule::{CaptureMode, Intake, Schedule};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

const ITEMS: Range<i64> = -3..5;
const PARAMS: Range<i64> = -2..4;
const LENGTH: i64 = 5;

#[derive(Clone, Debug)]
enum Index {
    Number(i64),
    Name(&'static str),
    Apply(&'static str, Box<[Index; 2]>),
}

type Values<'a> = HashMap<&'a str, i64>;

fn apply(operator: &'static str, a: Index, b: Index) -> Index {
    Index::Apply(operator, Box::new([a, b]))
}

fn compute(operator: &str, a: i64, b: i64) -> Option<i64> {
    match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        "%" => a.checked_rem(b),
        "min" => Some(a.min(b)),
        _ => Some(a.max(b)),
    }
}

impl Index {
    fn value(&self, values: &Values) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Name(name) => Some(values[name]),
            Self::Apply(operator, both) => {
                compute(operator, both[0].value(values)?, both[1].value(values)?)
            }
        }
    }

    fn plus(self, offset: i64) -> Self {
        if offset == 0 { self } else { apply("+", self, Self::Number(offset)) }
    }

    /// This index for the item `step` further on.
    fn shifted(&self, step: i64) -> Self {
        match self {
            Self::Name("i") => self.clone().plus(step),
            Self::Apply(operator, both) => {
                apply(operator, both[0].shifted(step), both[1].shifted(step))
            }
            _ => self.clone(),
        }
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "({number})"),
            Self::Name(name) => f.write_str(name),
            Self::Apply(name @ ("min" | "max"), both) => {
                write!(f, "{name}({}, {})", both[0], both[1])
            }
            Self::Apply(sign, both) => write!(f, "({} {sign} {})", both[0], both[1]),
        }
    }
}

/// A statement that uses the elements from `start` to `end` of the array `a`.
#[derive(Clone, Debug)]
struct Use {
    start: Index,
    end: Index,
    writes: bool,
    form: Form,
}

/// How a use is written in the workflow.
#[derive(Clone, Copy, Debug)]
enum Form {
    Section,
    /// Only the element at `start`.
    Element,
    /// A section whose bounds go through a variable.
    Named,
    /// One by one, in a loop from `start` to `end`.
    Loop,
    /// One by one, as `start + j`.
    Offsets,
    /// One by one, as `end - 1 - j`.
    Backwards,
    /// A section whose start is set again, to one less.
    Reassigned,
}

impl Use {
    fn text(&self, number: usize) -> String {
        let Self { start, end, .. } = self;
        let step = if self.writes { "put" } else { "get" };
        let s = format!("s{number}");
        let j = format!("j{number}");
        let one = |index: String| match self.writes {
            true => format!("a[{index}] = get(b)"),
            false => format!("print(\"{{}}\", a[{index}] + get(b))"),
        };
        let lines = match self.form {
            Form::Section => format!("{step}(a[{start}..{end}])"),
            Form::Element => one(start.to_string()),
            Form::Named => format!("{s} = {start}\n{step}(a[{s}..{s} + ({end} - {s})])"),
            Form::Loop => format!("for {j} in {start}..{end}:\n  {}", one(j.clone())),
            Form::Offsets => {
                format!("for {j} in 0..{end} - {start}:\n  {}", one(format!("{start} + {j}")))
            }
            Form::Backwards => {
                format!("for {j} in 0..{end} - {start}:\n  {}", one(format!("{end} - 1 - {j}")))
            }
            Form::Reassigned => format!("{s} = {start}\n{s} -= 1\n{step}(a[{s}..{end}])"),
        };
        block("if n < 99", &lines)
    }

    /// The elements that it uses, which are none if its indices cannot be computed.
    fn elements(&self, values: &Values) -> Range<i64> {
        match (self.form, self.start.value(values), self.end.value(values)) {
            (Form::Element, Some(start), _) => start..start + 1,
            (Form::Reassigned, Some(start), Some(end)) => start - 1..end,
            (_, Some(start), Some(end)) => start..end,
            _ => 0..0,
        }
    }

    fn conflicts(&self, ours: &Values, other: &Self, theirs: &Values) -> bool {
        let a = self.elements(ours);
        let b = other.elements(theirs);
        (self.writes || other.writes) && a.start.max(b.start) < a.end.min(b.end)
    }
}

fn block(head: &str, body: &str) -> String {
    format!("{head}:\n{}", body.lines().map(|line| format!("  {line}\n")).collect::<String>())
}

/// An index that is the same for every item.
fn fixed() -> impl Strategy<Value = Index> + Clone {
    prop_oneof![
        2 => prop::sample::select(&[-2, -1, 1, 2, 3][..]).prop_map(Index::Number),
        3 => prop::sample::select(&["n", "k", "len(b)"][..]).prop_map(Index::Name),
    ]
}

/// An index that moves with `i`.
fn moving() -> impl Strategy<Value = Index> {
    Just(Index::Name("i")).prop_recursive(3, 6, 2, |inner| {
        let operator = prop::sample::select(&["+", "-", "*", "*", "/", "/", "%", "min", "max"][..]);
        let other = prop_oneof![5 => fixed(), 1 => inner.clone()];
        (operator, inner, other, prop::bool::weighted(0.25)).prop_map(
            |(operator, a, b, is_swapped)| {
                if is_swapped { apply(operator, b, a) } else { apply(operator, a, b) }
            },
        )
    })
}

/// Uses that roughly cover the elements between an item's `edge` and that of its neighbour.
fn uses(count: Range<usize>) -> impl Strategy<Value = Vec<Use>> {
    use Form::*;
    let offset = || prop::sample::select(&[0, 0, 0, 0, 0, 0, 1, -1][..]);
    let limit =
        || prop::option::weighted(0.2, (prop::sample::select(&["min", "max"][..]), fixed()));
    let forms = &[Section, Section, Element, Named, Loop, Offsets, Backwards, Reassigned][..];
    let one = (
        [offset(), offset(), offset()],
        [limit(), limit()],
        prop::bool::weighted(0.7),
        prop::sample::select(forms),
    );
    let step = prop::sample::select(&[1, 1, -1][..]);
    (moving(), step, prop::collection::vec(one, count)).prop_map(|(edge, step, uses)| {
        let make =
            |([shift, low, high], [floor, ceiling], writes, form): ([i64; 3], [_; 2], _, _)| {
                let limited = |index, limit: Option<(&'static str, Index)>| match limit {
                    Some((operator, limit)) => apply(operator, index, limit),
                    None => index,
                };
                let start = limited(edge.shifted(shift).plus(low), floor);
                let end = limited(edge.shifted(shift + step).plus(high), ceiling);
                Use { start, end, writes, form }
            };
        uses.into_iter().map(make).collect()
    })
}

fn compiled(body: &str) -> Result<(Plan, Schedule), String> {
    let arrays = format!(
        "a = zeros(i64, {0})\na2 = zeros(i64, {0}, {0})\na3 = zeros(i64, {0}, {0}, {0})\n",
        shaped::EXTENT
    );
    let text = format!(
        "param n = 1\nparam k = 1\nlocal put(inout x: [i64]) = ./s.c\npure get(x: [i64]) -> i64 = ./s.c\n{}",
        block("run", &format!("{arrays}b = zeros(i64, {LENGTH})\n{body}"))
    );
    let source = Source::new("w", &text);
    let (Some(workflow), errors) = parse::parse(&source, Spelling::Hwl, "w") else {
        panic!("{text}")
    };
    assert!(errors.is_empty(), "{}", source.render(&errors, false));
    henson_core::compile(&workflow, &Default::default())
        .map_err(|errors| source.render(&errors, false))
}

/// One run of the loop for each value of the params, as the values of the names in each item.
fn runs() -> impl Iterator<Item = Vec<Values<'static>>> {
    let items =
        |n, k| ITEMS.map(|i| [("n", n), ("k", k), ("i", i), ("len(b)", LENGTH)].into()).collect();
    PARAMS.flat_map(move |n| PARAMS.map(move |k| items(n, k)))
}

/// Whether `earlier` in one item and `later` in a later one ever conflict.
fn conflict_across_items(earlier: &Use, later: &Use) -> bool {
    runs().any(|items| {
        let mut pairs =
            (0..items.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        pairs.any(|(first, second)| earlier.conflicts(&items[first], later, &items[second]))
    })
}

/// Runs `check` on random uses, with their text.
fn for_random_uses(count: Range<usize>, check: impl Fn(&[Use], &str) -> bool) {
    for_random(uses(count), |uses| {
        let body: String = uses.iter().enumerate().map(|(number, one)| one.text(number)).collect();
        check(uses, &body)
    });
}

/// Runs `check` on random values. It returns whether the prover has found a proof. Both answers must
/// be common, or the test would show little.
fn for_random<S: Strategy>(values: S, check: impl Fn(&S::Value) -> bool) {
    let cases = std::env::var("PROPTEST_CASES").map_or(600, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let proofs = Cell::new(0);
    let result = TestRunner::new(config).run(&values, |value| {
        proofs.set(proofs.get() + u32::from(check(&value)));
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert!((cases / 10..cases - cases / 10).contains(&proofs.get()), "{proofs:?} proofs");
}

fn last_statement(plan: &Plan) -> &Statement {
    plan.groups[0].body.statements.last().unwrap()
}

fn head(construct: &str) -> String {
    format!("{construct} i in {}..{}", ITEMS.start, ITEMS.end)
}

fn evaluate(plan: &Plan, expr: &plan::Expr, values: &Values) -> Option<i64> {
    let operand = |index: usize| evaluate(plan, &expr.operands()[index], values);
    let operator = match &expr.kind {
        ExprKind::Int { value, .. } => return i64::try_from(*value).ok(),
        ExprKind::Variable(variable) => return Some(values[&*plan.variables[*variable].name]),
        ExprKind::Apply(Operation::Len, _) => return Some(LENGTH),
        ExprKind::Apply(Operation::Extent(_), _) => return Some(shaped::EXTENT),
        ExprKind::Apply(Operation::Min, _) => "min",
        ExprKind::Apply(Operation::Max, _) => "max",
        ExprKind::Apply(Operation::Binary(operator), _) => Binary::sign(*operator),
        other => panic!("a bound holds {other:?}"),
    };
    compute(operator, operand(0)?, operand(1)?)
}

/// The bounds of the sections that go with an item of the last loop, if not all of its array does.
fn sliced<'a>(plan: &Plan, schedule: &'a Schedule) -> Option<&'a [[plan::Expr; 2]]> {
    let mut captures =
        schedule.each(last_statement(plan)).task.iter().flat_map(|task| &task.captures);
    match &captures.find(|value| plan.variables[value.variable].name.starts_with('a'))?.mode {
        CaptureMode::Sliced { bounds, .. } => Some(bounds),
        _ => None,
    }
}

/// The elements that the runtime sends with `batch`. If a bound cannot be computed, it sends them all.
fn reach(plan: &Plan, bounds: &[[plan::Expr; 2]], batch: &[Values]) -> Option<Vec<Range<i64>>> {
    let ends = |bound: &plan::Expr| {
        Some([evaluate(plan, bound, &batch[0])?, evaluate(plan, bound, batch.last()?)?])
    };
    let section = |[start, end]: &[plan::Expr; 2]| {
        Some(ends(start)?.into_iter().min()?..ends(end)?.into_iter().max()?)
    };
    bounds.iter().map(section).collect()
}

/// Whether the two statements in the last loop may overlap.
fn are_side_by_side(plan: &Plan, schedule: &Schedule) -> bool {
    let StatementKind::Each(each) = &last_statement(plan).kind else { panic!("it is no loop") };
    schedule.segments(&each.body).iter().any(|segment| segment.nodes[1].after.is_empty())
}

/// Whether an item of the last pipe may begin to use its array before the item before has done with it.
fn stages_overlap(plan: &Plan, schedule: &Schedule) -> bool {
    let StatementKind::Pipe(pipe) = &last_statement(plan).kind else { panic!("it is no pipe") };
    let uses_array = |statement: &Statement| {
        let written = statement.writes().into_iter().map(|(place, _)| place.variable);
        let mut variables = statement.variables().into_iter().chain(written);
        variables.any(|variable| plan.variables[variable].name.starts_with('a'))
    };
    let first = pipe.stages.iter().position(|stage| stage.any(uses_array)).unwrap();
    let last = pipe.stages.iter().rposition(|stage| stage.any(uses_array)).unwrap();
    let stages = &schedule.pipe(last_statement(plan)).stages[..=first];
    stages[first].intake == Intake::Several && first == last
        || stages.iter().all(|stage| stage.waits_for < last)
}

#[test]
fn the_items_of_a_parallel_loop_share_no_element_that_one_writes() {
    for_random_uses(1..3, |uses, body| {
        let (plan, schedule) = compiled(&block(&head("for"), body)).unwrap();
        let is_proved = schedule.each(last_statement(&plan)).obstacle.is_none();
        let mut pairs = uses.iter().flat_map(|one| uses.iter().map(move |other| (one, other)));
        assert!(
            !is_proved || !pairs.any(|(one, other)| conflict_across_items(one, other)),
            "{body}"
        );
        // A fan that the prover cannot clear is refused, or checked as it runs.
        let is_trusted = compiled(&block(&head("fan"), body)).is_ok_and(|(plan, _)| {
            matches!(&last_statement(&plan).kind, StatementKind::Each(fan) if fan.claimed.is_empty())
        });
        assert_eq!(is_trusted, is_proved, "{body}");
        is_proved && uses.iter().any(|one| one.writes)
    });
}

#[test]
fn the_sections_that_go_with_a_batch_hold_all_that_its_items_use() {
    for_random_uses(1..3, |uses, body| {
        let (plan, schedule) = compiled(&block(&head("for"), body)).unwrap();
        let Some(bounds) = sliced(&plan, &schedule) else { return false };
        for items in runs() {
            for batch in (1..=items.len()).flat_map(|size| items.windows(size)) {
                let Some(reach) = reach(&plan, bounds, batch) else { continue };
                let mut used =
                    batch.iter().flat_map(|item| uses.iter().flat_map(|one| one.elements(item)));
                assert!(used.all(|index| reach.iter().any(|part| part.contains(&index))), "{body}");
            }
        }
        true
    });
}

#[test]
fn statements_that_run_side_by_side_share_no_element_that_one_writes() {
    for_random_uses(2..3, |uses, body| {
        let (plan, schedule) = compiled(&block(&head("for"), body)).unwrap();
        let is_proved = are_side_by_side(&plan, &schedule);
        let conflicts = || runs().flatten().any(|item| uses[0].conflicts(&item, &uses[1], &item));
        assert!(!is_proved || !conflicts(), "{body}");
        is_proved
    });
}

#[test]
fn a_stage_overlaps_only_later_stages_with_which_it_shares_nothing() {
    for_random_uses(2..3, |uses, body| {
        let (plan, schedule) = compiled(&block(&head("pipe"), body)).unwrap();
        let is_proved = stages_overlap(&plan, &schedule);
        assert!(!is_proved || !conflict_across_items(&uses[1], &uses[0]), "{body}");
        is_proved
    });
}
