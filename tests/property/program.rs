//! Random workflows that the checker accepts, and their text.

/// Scalars `v0`…, arrays `a0`… of this length, an integer `total` and a float `share`.
pub const SCALARS: usize = 4;
pub const ARRAYS: usize = 2;
pub const LENGTH: i64 = 8;
/// The length of the array `cells`, of which statements use sections.
pub const CELLS: usize = 3 * LENGTH as usize + 4;

/// The number of arrays `grid0`…, which have two dimensions of `CELLS`. The items of a fan have rows of
/// their own in the first, and columns in the second.
pub const GRIDS: usize = 2;

/// The global steps. Each but the last keeps a state of its own from call to call.
pub const GLOBAL_STEPS: [&str; 4] = ["count", "tally", "recount", "announce"];

/// A linear congruential generator, so that a seed gives the same workflow everywhere.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

#[derive(Clone)]
pub enum Expr {
    Number(i64),
    Name(String),
    /// The index is taken modulo the length, unless it is a name.
    Element(usize, Box<Expr>),
    Mix(Box<Expr>, Box<Expr>),
    Sum(Section),
    SumTile(Box<Tile>),
    /// Divide and conquer over `mix`.
    Tree(Box<Expr>),
}

/// So many `cells` from `stride * index + offset` on. Where `is_mirrored`, the index counts down.
#[derive(Clone)]
pub struct Section {
    pub index: Option<String>,
    pub is_mirrored: bool,
    /// The index is first divided by 2 with this operator, `/` or `%`.
    pub cut: Option<char>,
    pub stride: usize,
    pub offset: usize,
    pub length: usize,
}

/// A section of a grid, by its rows and its columns.
#[derive(Clone)]
pub struct Tile {
    pub grid: usize,
    pub axes: [Section; 2],
}

pub enum Statement {
    Set(String, Expr),
    SetElement(usize, Expr, Expr),
    /// A step that changes two elements of an array, from an index on.
    Bump(usize, i64, Expr),
    BumpCells(Section, Expr),
    /// The step `bump` gets the tile packed, and `bump_rows` in place.
    BumpTile(&'static str, Tile, Expr),
    /// A step that carries its state in this variable.
    Stir(String, Expr),
    Reduce(Expr),
    Print(Expr),
    /// A call of one of [`GLOBAL_STEPS`], whose result goes to a variable or else is printed.
    Global(usize, Option<String>, Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    /// `for`, `fan`, `pipe` or `ensemble`, with its index and its count. A `deep pipe` sets its `depth`.
    Loop(&'static str, String, i64, Vec<Statement>),
    /// Leaves the `for` around it if the value is a multiple of 3.
    Break(Expr),
    Parallel(Vec<Statement>),
    Choice(Vec<Statement>, Vec<Statement>),
}

/// What a statement may use where it stands.
#[derive(Clone)]
struct Scope {
    readable: Vec<String>,
    writable: Vec<String>,
    indices: Vec<String>,
    /// In a fan: its index, at which alone `a0` may be used, and by which it has three `cells`.
    fan: Option<String>,
    allows_globals: bool,
    allows_ensembles: bool,
    allows_break: bool,
    /// Whether it is in an ensemble, and if so whether in a `choice` there, which may not reduce.
    in_ensemble: Option<bool>,
    depth: usize,
}

pub fn generate(random: &mut Random) -> Vec<Statement> {
    let names: Vec<_> = (0..SCALARS).map(|index| format!("v{index}")).collect();
    let scope = Scope {
        readable: names.clone(),
        writable: names,
        indices: Vec::new(),
        fan: None,
        allows_globals: true,
        allows_ensembles: true,
        allows_break: false,
        in_ensemble: None,
        depth: 0,
    };
    (0..7).map(|_| statement(random, &scope)).collect()
}

fn index(random: &mut Random, scope: &Scope, array: usize) -> Expr {
    match &scope.fan {
        Some(index) if array == 0 => Expr::Name(index.clone()),
        _ if !scope.indices.is_empty() && random.below(4) > 0 => {
            Expr::Name(random.pick(&scope.indices))
        }
        _ => Expr::Number(random.below(20) as i64),
    }
}

fn section(random: &mut Random, scope: &Scope) -> Section {
    let offset = random.below(3);
    let index = (!scope.indices.is_empty()).then(|| random.pick(&scope.indices));
    let length = 1 + random.below(3 - offset);
    let own = Section {
        index: scope.fan.clone().or(index),
        is_mirrored: false,
        cut: None,
        stride: 3,
        offset,
        length,
    };
    if scope.fan.is_some() || (own.index.is_some() && random.below(2) == 0) {
        return own;
    }
    let stride = 1 + random.below(3);
    let length = 1 + random.below(4);
    Section { is_mirrored: random.below(4) == 0, stride, length, ..own }
}

fn tile(random: &mut Random, scope: &Scope) -> Tile {
    let grid = random.below(GRIDS);
    let free = Scope { fan: None, ..scope.clone() };
    let mut axes = [0, 1].map(|axis| section(random, if axis == grid { scope } else { &free }));
    if scope.fan.is_none() && random.below(3) == 0 {
        axes[0].cut = Some('/');
        axes[1].cut = Some('%');
    }
    Tile { grid, axes }
}

fn expr(random: &mut Random, scope: &Scope, depth: usize) -> Expr {
    match random.below(if depth == 0 { 4 } else { 11 }) {
        0 => Expr::Number(random.below(100) as i64),
        1 | 2 => Expr::Name(random.pick(&[&scope.readable[..], &scope.indices].concat())),
        3 => {
            let array = random.below(ARRAYS);
            Expr::Element(array, index(random, scope, array).into())
        }
        4 => Expr::Tree(expr(random, scope, 0).into()),
        5 if random.below(2) == 0 => Expr::SumTile(tile(random, scope).into()),
        5 => Expr::Sum(section(random, scope)),
        _ => Expr::Mix(expr(random, scope, depth - 1).into(), expr(random, scope, 0).into()),
    }
}

fn block(random: &mut Random, scope: &Scope) -> Vec<Statement> {
    let inner = Scope { depth: scope.depth + 1, ..scope.clone() };
    (0..1 + random.below(3)).map(|_| statement(random, &inner)).collect()
}

/// The statements of a `fan`, `pipe` or `parallel`. If `scope` allows, they begin and end with the same
/// global step, whose calls would overlap if the compiler missed its state.
fn explicit_block(random: &mut Random, scope: &Scope) -> Vec<Statement> {
    let mut statements = block(random, scope);
    if scope.allows_globals {
        let step = random.below(GLOBAL_STEPS.len());
        statements.insert(0, Statement::Global(step, None, expr(random, scope, 1)));
        statements.push(Statement::Global(step, None, expr(random, scope, 0)));
    }
    statements
}

fn statement(random: &mut Random, scope: &Scope) -> Statement {
    let value = expr(random, scope, 2);
    let array = if scope.fan.is_some() { 0 } else { random.below(ARRAYS) };
    match random.below(if scope.depth >= 2 { 8 } else { 15 }) {
        0 => Statement::Set(random.pick(&scope.writable), value),
        1 => Statement::Stir(random.pick(&scope.writable), value),
        2 | 3 | 7 if random.below(2) == 0 => {
            Statement::BumpTile(random.pick(&["bump", "bump_rows"]), tile(random, scope), value)
        }
        2 => Statement::BumpCells(section(random, scope), value),
        3 => Statement::SetElement(array, index(random, scope, array), value),
        4 if scope.fan.is_none() => Statement::Bump(array, random.below(4) as i64 * 2, value),
        4 | 5 if scope.in_ensemble != Some(true) => Statement::Reduce(value),
        6 if scope.allows_globals => Statement::Global(
            random.below(GLOBAL_STEPS.len()),
            Some(random.pick(&scope.writable)),
            value,
        ),
        7 if scope.allows_break => Statement::Break(value),
        4..=7 => Statement::Print(value),
        8 => Statement::If(value, block(random, scope), block(random, scope)),
        9 => Statement::Parallel(explicit_block(
            random,
            &Scope { allows_ensembles: false, allows_break: false, ..scope.clone() },
        )),
        10 => {
            let inner = Scope { in_ensemble: scope.in_ensemble.map(|_| true), ..scope.clone() };
            Statement::Choice(block(random, &inner), block(random, &inner))
        }
        _ => {
            let kind = random.pick(if scope.fan.is_some() {
                &["for", "pipe"][..]
            } else if scope.allows_ensembles {
                &["for", "for", "fan", "pipe", "ensemble"]
            } else {
                &["for", "for", "fan", "pipe"]
            });
            let name = format!("i{}", scope.depth);
            let own = format!("own{}", scope.depth);
            let mut inner = scope.clone();
            inner.indices.push(name.clone());
            let is_fan = matches!(kind, "fan" | "ensemble");
            inner.fan = if is_fan { Some(name.clone()) } else { inner.fan };
            let first = Statement::Set(
                own.clone(),
                Expr::Mix(Expr::Name(name.clone()).into(), expr(random, &inner, 0).into()),
            );
            inner.readable.push(own.clone());
            inner.allows_ensembles &= kind == "for";
            inner.allows_break = kind == "for";
            // A step with state keeps a fan in order, so half of the blocks have none.
            inner.allows_globals &= kind == "for" || (kind != "ensemble" && random.below(2) == 0);
            inner.in_ensemble = scope.in_ensemble.or((kind == "ensemble").then_some(false));
            if is_fan || random.below(2) == 0 {
                inner.writable.clear();
            }
            inner.writable.push(own);
            let rest =
                if kind == "for" { block(random, &inner) } else { explicit_block(random, &inner) };
            let is_deep = kind == "pipe" && rest.len() % 2 == 0;
            let body = [first].into_iter().chain(rest).collect();
            Statement::Loop(
                if is_deep { "deep pipe" } else { kind },
                name,
                2 + random.below(if scope.depth == 0 { LENGTH as usize - 1 } else { 2 }) as i64,
                body,
            )
        }
    }
}

fn show(expr: &Expr) -> String {
    match expr {
        Expr::Number(number) => number.to_string(),
        Expr::Name(name) => name.clone(),
        Expr::Element(array, index) => element(*array, index),
        Expr::Mix(a, b) => format!("mix({}, {}, seed)", show(a), show(b)),
        Expr::Sum(section) => format!("sum(cells[{}])", range(section)),
        Expr::SumTile(tile) => format!("sum({})", tile_text(tile)),
        Expr::Tree(root) => format!("tree({}, 2)", show(root)),
    }
}

fn tile_text(Tile { grid, axes: [rows, columns] }: &Tile) -> String {
    format!("grid{grid}[{}, {}]", range(rows), range(columns))
}

fn range(Section { index, is_mirrored, cut, stride, offset, length }: &Section) -> String {
    let index =
        index.as_ref().map(|index| cut.map_or(index.clone(), |sign| format!("({index} {sign} 2)")));
    let start = match index {
        Some(index) if *is_mirrored => format!("{stride} * ({} - {index})", LENGTH - 1),
        Some(index) => format!("{stride} * {index}"),
        None => "0".into(),
    };
    format!("{start} + {offset}..{start} + {}", offset + length)
}

fn element(array: usize, index: &Expr) -> String {
    if let Expr::Name(name) = index {
        format!("a{array}[{name}]")
    } else {
        format!("a{array}[{} % {LENGTH}]", show(index))
    }
}

fn lines(block: &[Statement]) -> String {
    let under = |head: &str, body: String| {
        format!("{head}:\n{}", body.lines().map(|line| format!("  {line}\n")).collect::<String>())
    };
    let line = |statement: &Statement| match statement {
        Statement::Set(name, value) => format!("{name} = {}\n", show(value)),
        Statement::SetElement(array, index, value) => {
            format!("{} = {}\n", element(*array, index), show(value))
        }
        Statement::Bump(array, start, by) => {
            format!("bump(a{array}[{start}..{}], {}, seed)\n", start + 2, show(by))
        }
        Statement::BumpCells(section, by) => {
            format!("bump(cells[{}], {}, seed)\n", range(section), show(by))
        }
        Statement::BumpTile(step, tile, by) => {
            format!("{step}({}, {}, seed)\n", tile_text(tile), show(by))
        }
        Statement::Stir(name, by) => format!("stir({name}, {}, seed)\n", show(by)),
        Statement::Reduce(value) => {
            under("run", format!("total += {}\nshare += 1.0 / (1 + {0}) as f64\n", show(value)))
        }
        Statement::Print(value) => format!("print(\"{{}}\", {})\n", show(value)),
        Statement::Global(step, name, value) => {
            let call = format!("{}({}, seed)", GLOBAL_STEPS[*step], show(value));
            match name {
                Some(name) => format!("{name} = {call}\n"),
                None => format!("print(\"{{}}\", {call})\n"),
            }
        }
        Statement::If(value, then, otherwise) => {
            under(&format!("if {} % 2 == 0", show(value)), lines(then))
                + &under("else", lines(otherwise))
        }
        Statement::Loop("ensemble", index, count, body) => {
            under(&format!("fan {index} in 0..{count} ranks 1"), lines(body))
        }
        Statement::Loop("deep pipe", index, count, body) => {
            under(&format!("pipe {index} in 0..{count}"), format!("depth = 7\n{}", lines(body)))
        }
        Statement::Loop(kind, index, count, body) => {
            under(&format!("{kind} {index} in 0..{count}"), lines(body))
        }
        Statement::Break(value) => under(&format!("if {} % 3 == 0", show(value)), "break".into()),
        Statement::Parallel(nodes) => under("parallel", lines(nodes)),
        Statement::Choice(first, second) => {
            under("choice", under("run", lines(first)) + &under("run", lines(second)))
        }
    };
    block.iter().map(line).collect()
}

/// One workflow in which the param `case` picks one of `programs`.
pub fn script(programs: &[Vec<Statement>]) -> String {
    let mut script = String::from(
        "param case = 0\nparam seed = 0\nparam rounds = 0\npure mix(a: i64, b: i64, seed: i64) -> i64 = ./steps.cpp\n\
         local bump(inout x: [i64], by: i64, seed: i64, n: i64 = len(x)) = ./steps.cpp\n\
         local bump_rows(inout x: [i64; _, _], by: i64, seed: i64, m: i64 = shape(x)[0], n: i64 = shape(x)[1], ld: i64 = stride(x)) = ./steps.cpp\n\
         local stir(inout x: i64, by: i64, seed: i64) = ./steps.cpp\nglobal count = ./count.rs\n\
         global tally(x: i64, seed: i64) -> i64 = ./steps.cpp\nglobal recount(x: i64, seed: i64) -> i64 = ./steps.cpp\n\
         global announce(x: i64, seed: i64) -> i64 = ./steps.cpp\n\
         flow tree(x: i64, levels: i64) -> y: i64:\n  y = x\n  if levels > 0:\n    y = mix(tree(x, levels - 1), tree(x + 1, levels - 1), seed)\nrun:\n",
    );
    script.extend(
        (0..programs.len()).map(|index| format!("  if case == {index}:\n    case{index}\n")),
    );
    for (index, program) in programs.iter().enumerate() {
        script += &format!("flow case{index}():\n  total = 0\n  share = 0.0\n");
        script.extend((0..SCALARS).map(|index| format!("  v{index} = {index}\n")));
        script.extend((0..ARRAYS).map(|index| format!("  a{index} = zeros(i64, {LENGTH})\n")));
        script.extend(
            (0..GRIDS).map(|index| format!("  grid{index} = zeros(i64, {CELLS}, {CELLS})\n")),
        );
        script += &format!(
            "  cells = zeros(i64, {CELLS})\n  round = 0\n  while round < rounds:\n    round += 1\n"
        );
        script.extend(lines(program).lines().map(|line| format!("    {line}\n")));
        script += "    print(\"{v0} {v1} {v2} {v3} {a0} {a1} {cells} {grid0} {grid1} {total} {share}\")\n";
    }
    script
}
