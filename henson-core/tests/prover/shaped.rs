//! The same for sections in two and three dimensions.
//!
//! Each dimension is cut into tiles, and a use takes the tile that a coordinate names. Most coordinates
//! keep the items apart, alone or together, and some uses stray from them.

use super::*;

/// The extent of each dimension.
pub const EXTENT: i64 = 9;

/// What a use takes of one dimension.
#[derive(Clone, Debug)]
struct Axis {
    /// The range of an inner loop, whose index `j` the bounds may use.
    inner: Option<[Index; 2]>,
    start: Index,
    /// An element has none.
    end: Option<Index>,
}

#[derive(Clone, Debug)]
struct Tile {
    axes: Vec<Axis>,
    writes: bool,
}

/// A loop over `range` whose body has `tiles`.
#[derive(Clone, Debug)]
struct Loop {
    range: [Index; 2],
    tiles: Vec<Tile>,
}

/// Reads an index whose operators are applied from left to right, such as `i / k % n`.
fn chain(text: &'static str) -> Index {
    let operand = |word: &'static str| match word.split_once('*') {
        Some((a, b)) => apply("*", chain(a), chain(b)),
        None => word.parse().map_or(Index::Name(word), Index::Number),
    };
    let words: Vec<_> = text.split(' ').collect();
    words[1..]
        .chunks(2)
        .fold(operand(words[0]), |left, pair| apply(pair[0], left, operand(pair[1])))
}

fn one_of(texts: &'static [&'static str]) -> impl Strategy<Value = Index> + Clone {
    prop::sample::select(texts).prop_map(chain)
}

/// Where the tile `coordinate` starts. `cut` is applied to the coordinate, which it calls `c`.
fn edge(cut: &Index, coordinate: &Index) -> Index {
    match cut {
        Index::Name("c") => coordinate.clone(),
        Index::Apply(sign, both) => {
            apply(sign, edge(&both[0], coordinate), edge(&both[1], coordinate))
        }
        _ => cut.clone(),
    }
}

fn tile(coordinates: &[&'static str], cuts: &[Index]) -> impl Strategy<Value = Tile> + use<> {
    let axis = |(&usual, cut): (&&'static str, &Index)| {
        let ends = || one_of(&["-3", "0", "2", "5", "k", "k + 1", "k + 2", "n", "i", "i + 1"]);
        let other = one_of(&[
            "i", "i + 1", "i / n", "i % n", "k", "k - 1", "k + 1", "n + 1", "-4", "-3", "5",
        ]);
        let coordinate = prop_oneof![
            8 => Just((chain(usual), None)),
            2 => other.prop_map(|other| (other, None)),
            1 => [ends(), ends()].prop_map(|range| (Index::Name("j"), Some(range))),
        ];
        let offset = || prop::sample::select(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, -1][..]);
        let cut = cut.clone();
        (coordinate, offset(), offset(), prop::bool::weighted(0.85)).prop_map(
            move |((coordinate, inner), low, high, is_section)| Axis {
                inner,
                start: edge(&cut, &coordinate).plus(low),
                end: is_section.then(|| edge(&cut, &coordinate.plus(1)).plus(high)),
            },
        )
    };
    let axes: Vec<_> = coordinates.iter().zip(cuts).map(axis).collect();
    (axes, prop::bool::weighted(0.7)).prop_map(|(axes, writes)| Tile { axes, writes })
}

fn loops(count: Range<usize>) -> impl Strategy<Value = Loop> {
    const COORDINATES: &[&[&str]] = &[
        &["i", "k"],
        &["n", "i"],
        &["i", "i"],
        &["0", "1", "i"],
        &["i / k", "i % k"],
        &["i + 1 % 3", "i + 1 / 3"],
        &["i / k*n", "i / k % n", "i % k"],
        &["i / 2 / n", "i / 2 % n", "i % 2"],
        // These do not tell the items apart.
        &["i / n", "i % k"],
        &["i + 1 / k", "i % k"],
        &["i*i / k", "i*i % k"],
        &["i / 2 / k", "i / 2 % k"],
        &["i / k*2", "i / k % n", "i % k"],
    ];
    let cut = || {
        one_of(&[
            "c",
            "c*n",
            "c*n",
            "c*k",
            "c*2",
            "c*n * 2",
            "c*n / k",
            "c*n min 7",
            "c*c",
            "c*i",
            "c*n + i",
        ])
    };
    let range = [one_of(&["-3", "k", "k + 1", "k + 1"]), one_of(&["5", "5", "n + 1"])];
    (prop::sample::select(COORDINATES), [cut(), cut(), cut()], range).prop_flat_map(
        move |(coordinates, cuts, range)| {
            let tiles = prop::collection::vec(tile(coordinates, &cuts), count.clone());
            tiles.prop_map(move |tiles| Loop { range: range.clone(), tiles })
        },
    )
}

impl Axis {
    /// The indices that it takes. Those that cannot be computed are left out.
    fn indices(&self, values: &Values) -> Vec<Range<i64>> {
        let [first, last] = match &self.inner {
            Some(range) => range.each_ref().map(|end| end.value(values).unwrap()),
            None => [0, 1],
        };
        let mut values = values.clone();
        let at = |j| {
            values.insert("j", j);
            let start = self.start.value(&values)?;
            Some(start..self.end.as_ref().map_or(Some(start + 1), |end| end.value(&values))?)
        };
        (first..last).filter_map(at).filter(|range| !range.is_empty()).collect()
    }
}

impl Tile {
    fn text(&self, number: usize) -> String {
        let named = |axis: usize, text: String| text.replace('j', &format!("j{number}_{axis}"));
        let subscript = |(at, axis): (usize, &Axis)| match &axis.end {
            Some(end) => named(at, format!("{}..{end}", axis.start)),
            None => named(at, axis.start.to_string()),
        };
        let subscripts: Vec<_> = self.axes.iter().enumerate().map(subscript).collect();
        let place = format!("a{}[{}]", self.axes.len(), subscripts.join(", "));
        let mut text = match (self.writes, self.axes.iter().any(|axis| axis.end.is_some())) {
            (true, true) => format!("put({place})"),
            (false, true) => format!("get({place})"),
            (true, false) => format!("{place} = get(b)"),
            (false, false) => format!("print(\"{{}}\", {place} + get(b))"),
        };
        for (at, axis) in self.axes.iter().enumerate() {
            if let Some([start, end]) = &axis.inner {
                text = block(&named(at, format!("for j in {start}..{end}")), &text);
            }
        }
        block("if n < 99", &text)
    }

    fn conflicts(&self, ours: &Values, other: &Self, theirs: &Values) -> bool {
        let overlap = |(a, b): (&Axis, &Axis)| {
            let b = b.indices(theirs);
            a.indices(ours).iter().any(|a| b.iter().any(|b| a.start < b.end && b.start < a.end))
        };
        (self.writes || other.writes) && self.axes.iter().zip(&other.axes).all(overlap)
    }
}

impl Loop {
    fn text(&self, construct: &str) -> String {
        let body: String = self.tiles.iter().enumerate().map(|(at, tile)| tile.text(at)).collect();
        block(&format!("{construct} i in {}..{}", self.range[0], self.range[1]), &body)
    }

    /// The items of one run for each value of the params.
    fn runs(&self) -> impl Iterator<Item = Vec<Values<'static>>> {
        runs().map(|mut items| {
            let [start, end] = self.range.each_ref().map(|end| end.value(&items[0]).unwrap());
            items.retain(|item| (start..end).contains(&item["i"]));
            items
        })
    }

    /// Whether `earlier` in one item and `later` in a later one ever conflict.
    fn has_conflict(&self, earlier: &Tile, later: &Tile) -> bool {
        self.runs().any(|items| {
            (0..items.len()).any(|second| {
                items[..second].iter().any(|first| earlier.conflicts(first, later, &items[second]))
            })
        })
    }
}

#[test]
fn the_items_of_a_parallel_loop_share_no_cell_that_one_writes() {
    for_random(loops(1..3), |each| {
        let text = each.text("for");
        let (plan, schedule) = compiled(&text).unwrap();
        let schedule = schedule.each(last_statement(&plan));
        let is_proved = schedule.obstacle.is_none();
        let conflicts = |one| each.tiles.iter().any(|other| each.has_conflict(one, other));
        assert!(!is_proved || !each.tiles.iter().any(conflicts), "{text}");
        is_proved && each.tiles.iter().any(|tile| tile.writes)
    });
}

#[test]
fn the_rows_that_go_with_a_batch_hold_all_that_its_items_use() {
    for_random(loops(1..3), |each| {
        let text = each.text("for");
        let (plan, schedule) = compiled(&text).unwrap();
        let Some(bounds) = sliced(&plan, &schedule) else { return false };
        let row = EXTENT.pow(each.tiles[0].axes.len() as u32 - 1);
        for items in each.runs() {
            for batch in (1..=items.len()).flat_map(|size| items.windows(size)) {
                let Some(reach) = reach(&plan, bounds, batch) else { continue };
                for (item, tile) in
                    batch.iter().flat_map(|item| each.tiles.iter().map(move |tile| (item, tile)))
                {
                    let is_empty = tile.axes.iter().any(|axis| axis.indices(item).is_empty());
                    let mut rows = tile.axes[0].indices(item).into_iter().flatten();
                    let is_sent = |j: i64| {
                        reach.iter().any(|part| part.start <= j * row && (j + 1) * row <= part.end)
                    };
                    assert!(is_empty || rows.all(is_sent), "{text}");
                }
            }
        }
        true
    });
}

#[test]
fn statements_that_run_side_by_side_share_no_cell_that_one_writes() {
    for_random(loops(2..3), |each| {
        let text = each.text("for");
        let (plan, schedule) = compiled(&text).unwrap();
        let is_proved = are_side_by_side(&plan, &schedule);
        let conflicts = |item: Values| each.tiles[0].conflicts(&item, &each.tiles[1], &item);
        assert!(!is_proved || !each.runs().flatten().any(conflicts), "{text}");
        is_proved
    });
}

#[test]
fn a_stage_overlaps_only_later_stages_with_which_it_shares_no_cell() {
    for_random(loops(2..3), |each| {
        let text = each.text("pipe");
        let (plan, schedule) = compiled(&text).unwrap();
        let is_proved = stages_overlap(&plan, &schedule);
        assert!(!is_proved || !each.has_conflict(&each.tiles[1], &each.tiles[0]), "{text}");
        is_proved
    });
}

/// The loops that users write most, each with the reason if its items are not independent.
#[test]
fn loops_over_rows_columns_and_tiles_are_parallel_and_others_say_why_not() {
    let tile = |j: &str, i: &str| format!("a2[({j}) * n..({j} + 1) * n, ({i}) * n..({i} + 1) * n]");
    let cases = [
        ("for j in 0..n:\n  put(a2[j, ..])".to_owned(), ""),
        ("for i in 0..shape(a2)[1]:\n  put(a2[.., i])".into(), ""),
        ("for j in 0..n:\n  for i in 0..k:\n    a2[j, i] = get(b)".into(), ""),
        ("for j in 0..n:\n  put(a2[j * k..min((j + 1) * k, shape(a2)[0])])".into(), ""),
        ("for j in 0..n:\n  put(a2[j * shape(a2)[0] / n..(j + 1) * shape(a2)[0] / n])".into(), ""),
        ("for j in 0..n:\n  a2[2 * j + 1, 0] = get(a2[2 * j]) + get(a2[2 * j + 2])".into(), ""),
        ("for i in k + 1..n:\n  a2[i, k] = a2[k, i] + get(a2[k])".into(), ""),
        (format!("for j in 0..k:\n  for i in 0..k:\n    put({})", tile("j", "i")), ""),
        (format!("for t in 0..k * k:\n  j = t / k\n  put({})", tile("j", "t % k")), ""),
        ("end = (k + 1) * n\nfor i in k + 1..9:\n  a2[i * n..(i + 1) * n] = a2[end - n..end]\n  get(b)".into(), ""),
        (
            "m = k\nend = (m + 1) * n\nm = 0\nfor i in m + 1..9:\n  put(a2[i * n..(i + 1) * n])\n  get(a2[end - n..end])".into(),
            "an item may use in `a2[end - n..end, ..]`",
        ),
        ("for t in 0..99:\n  a3[t / (n * k), t / k % n, t % k] = get(b)".into(), ""),
        (
            format!(
                "for i in k + 1..9:\n  for j in k + 1..i:\n    get({})\n    get({})\n    put({})",
                tile("k", "i"),
                tile("k", "j"),
                tile("j", "i")
            ),
            "",
        ),
        (
            "for j in 1..n:\n  a2[j, 0] = get(a2[j - 1])".into(),
            "an item may use in `a2[j - 1, ..]` what another writes in `a2[j, 0]`",
        ),
        (
            "for j in 0..n:\n  put(a2[j / 2, 0..3])".into(),
            "two items may write the same elements in `a2[j / 2, 0..3]`",
        ),
        ("for j in 0..n:\n  a2[j, j] = get(a2)".into(), "an item may use in `a2` what another writes"),
    ];
    for (text, reason) in cases {
        let (plan, schedule) = compiled(&text).unwrap();
        let listing = henson_core::explain(&plan, &schedule);
        let is_right = match reason {
            "" => {
                !["in order", "by dependences"].iter().any(|remark| listing.contains(remark))
                    && listing.contains("items in parallel")
            }
            _ => listing.contains(&format!("by dependences: {reason}")),
        };
        assert!(is_right, "{listing}");
    }
    let error = compiled("fan j in 0..n:\n  put(a2[j..j + 2, ..])").err().unwrap();
    assert!(error.contains("`a2`"), "{error}");
}
