//! The folders, files and programs that each item of a fan needs, as far as they follow from its index
//! and from values that the fan does not change. The runtime checks those before any item starts.

use crate::plan::*;
use std::collections::{HashMap, HashSet};

/// A value is given up as unknown once it has this many nodes, and so are flows that nest deeper.
const LARGEST: usize = 200;
const DEEPEST: usize = 8;

/// Its expressions read only the indices of loops, and variables from outside the fan.
#[derive(Debug)]
pub enum Need {
    /// A folder that no other item may have.
    Workdir(Format),
    /// A file that no other item may write, as its folder and its name there.
    File(Format, Format),
    /// A row's `workdir`, which its cells may not lead out of the folder that its `start` names.
    Inside {
        start: Format,
        path: Format,
    },
    Program(Format),
    If(Expr, Vec<Need>),
    For(VariableId, [Expr; 2], Vec<Need>),
}

/// The needs of an item of `fan`.
pub fn needs(plan: &Plan, fan: &Each) -> Vec<Need> {
    let starts = |statement: &Statement| statement.launch().map(drop);
    if !fan.is_fan || plan.find_reachable(&fan.body, starts).is_none() {
        return Vec::new();
    }
    let mut search = Search {
        plan,
        item: fan.index,
        is_over_table: fan.row_ids().is_some(),
        writes: HashMap::new(),
        values: HashMap::from([(fan.index, plan.read(fan.index))]),
        depth: 0,
        may_have_built: false,
    };
    let flows = plan.reachable(&fan.body).routines.into_iter().map(|id| &plan.routines[id]);
    search.count_writes(&fan.body);
    for routine in flows {
        search.writes.extend(routine.parameters.iter().map(|parameter| (parameter.variable, 0)));
        routine.body().inspect(|body| search.count_writes(body));
    }
    search.block(&fan.body, true)
}

struct Search<'a> {
    plan: &'a Plan,
    item: VariableId,
    is_over_table: bool,
    /// For each variable that the item declares or writes, how many statements write it.
    writes: HashMap<VariableId, usize>,
    /// The values of those among them that are known.
    values: HashMap<VariableId, Expr>,
    /// The number of flows that the search is in.
    depth: usize,
    /// Whether something has run that may have made a program.
    may_have_built: bool,
}

impl Search<'_> {
    fn count_writes(&mut self, block: &Block) {
        let mut declared: HashSet<_> = block.declares.iter().copied().collect();
        block.statements.iter().for_each(|statement| statement.add_declared(&mut declared));
        declared.into_iter().for_each(|variable| _ = self.writes.entry(variable).or_default());
        block.walk(&mut |statement| {
            if !matches!(statement.kind, StatementKind::Drop(_)) {
                for (place, _) in statement.writes() {
                    *self.writes.entry(place.variable).or_default() += 1;
                }
            }
        });
    }

    fn known(&self, expr: &Expr) -> Option<Expr> {
        let kind = match &expr.kind {
            &ExprKind::Variable(variable) => match self.plan.variables[variable].storage {
                Storage::Alias(argument) => return self.known(&self.plan.read(argument)),
                storage if storage.is_slot() => return None,
                _ if self.writes.contains_key(&variable) => {
                    return self.values.get(&variable).cloned();
                }
                _ => expr.kind.clone(),
            },
            ExprKind::Apply(Operation::Move, operands) => return self.known(&operands[0]),
            ExprKind::Apply(Operation::Rank | Operation::Size | Operation::Rust { .. }, _)
            | ExprKind::Puppet(..)
            | ExprKind::Item => return None,
            ExprKind::Apply(operation, operands) => {
                ExprKind::Apply(*operation, self.all(operands)?)
            }
            ExprKind::Format(format) => ExprKind::Format(self.text(format)?),
            constant => constant.clone(),
        };
        let known = Expr::new(kind, expr.ty.clone());
        let mut size = 0;
        known.walk(&mut |_| size += 1);
        (size <= LARGEST).then_some(known)
    }

    fn all(&self, exprs: &[Expr]) -> Option<Vec<Expr>> {
        exprs.iter().map(|expr| self.known(expr)).collect()
    }

    fn text(&self, format: &Format) -> Option<Format> {
        Some(Format { pieces: format.pieces.clone(), values: self.all(&format.values)? })
    }

    fn set(&mut self, variable: VariableId, value: Option<Expr>) {
        match value {
            Some(value) => self.values.insert(variable, value),
            None => self.values.remove(&variable),
        };
    }

    /// The block `is_certain` to run, unless something fails or a known condition says no.
    fn block(&mut self, block: &Block, is_certain: bool) -> Vec<Need> {
        block.statements.iter().flat_map(|own| self.statement(own, is_certain)).collect()
    }

    fn statement(&mut self, statement: &Statement, is_certain: bool) -> Vec<Need> {
        match &statement.kind {
            StatementKind::Set {
                place: Place { variable, subscript: Subscript::Whole },
                value,
            } => {
                let is_local = self.plan.variables[*variable].storage == Storage::Local;
                let is_final = is_local && self.writes.get(variable) == Some(&1);
                self.set(*variable, self.known(value).filter(|_| is_final));
                Vec::new()
            }
            StatementKind::If { condition, then, otherwise }
                if let Some(condition) = self.known(condition) =>
            {
                let branches = [(condition.clone(), then), (condition.negated(), otherwise)];
                let need = |(condition, block)| {
                    let needs = self.block(block, is_certain);
                    (!needs.is_empty()).then_some(Need::If(condition, needs))
                };
                branches.into_iter().filter_map(need).collect()
            }
            StatementKind::Each(each) if let Some(range) = self.all(&each.range) => {
                self.set(each.index, Some(self.plan.read(each.index)));
                let needs = self.block(&each.body, is_certain);
                let [start, end] = [0, 1].map(|at| range[at].clone());
                match needs.iter().any(|need| need.reads(each.index)) {
                    _ if needs.is_empty() => needs,
                    true => vec![Need::For(each.index, [start, end], needs)],
                    false => vec![Need::If(start.test(crate::ir::Binary::Lt, end), needs)],
                }
            }
            StatementKind::Call { routine, arguments, .. } => {
                self.call(&self.plan.routines[*routine], arguments, is_certain)
            }
            StatementKind::Rust(_) | StatementKind::RunPure { .. } => {
                self.may_have_built = true;
                Vec::new()
            }
            StatementKind::Command { routine, launch, .. } => {
                let is_anywhere = self.plan.routines[*routine].cost.is_empty();
                self.launch(
                    launch,
                    is_certain,
                    Start { is_executable: false, is_here: is_anywhere },
                )
            }
            StatementKind::Resume(Resume { puppet, launch, .. }) => {
                let Puppet { body, cost, .. } = &self.plan.puppets[*puppet];
                let is_executable = matches!(body, PuppetBody::Executable { .. });
                self.launch(
                    launch,
                    is_certain,
                    Start { is_executable, is_here: is_executable && cost.is_empty() },
                )
            }
            kind => {
                let runs_all = match kind {
                    StatementKind::Choice { alternatives, .. } => alternatives.len() == 1,
                    _ => {
                        matches!(kind, StatementKind::Parallel { .. } | StatementKind::Sequence(_))
                    }
                };
                let blocks = statement.blocks().into_iter();
                blocks.flat_map(|block| self.block(block, is_certain && runs_all)).collect()
            }
        }
    }

    fn call(&mut self, routine: &Routine, arguments: &[Argument], is_certain: bool) -> Vec<Need> {
        let Some(body) = routine.body().filter(|_| self.depth < DEEPEST) else {
            self.may_have_built = true;
            return Vec::new();
        };
        let value = |argument: &Argument| match argument {
            Argument::In(value) => self.known(value),
            _ => None,
        };
        let values: Vec<_> = arguments.iter().map(value).collect();
        let outer = self.values.clone();
        for ((parameter, _), value) in routine.passed_parameters().zip(values) {
            self.set(parameter.variable, value);
        }
        self.depth += 1;
        let needs = self.block(body, is_certain);
        self.depth -= 1;
        self.values = outer;
        needs
    }

    fn launch(&mut self, launch: &Launch, is_certain: bool, start: Start) -> Vec<Need> {
        let mut needs = Vec::new();
        let first = launch.list("launcher").iter().chain(&launch.words).next();
        let sets_path = |word: &Word| {
            matches!(word, Word::One(Format { pieces, .. })
                if matches!(pieces.first(), Some(FormatPiece::Text(text)) if text.starts_with("PATH=")))
        };
        if let Some(Word::One(program)) = first
            && is_certain
            && start.is_here
            && !launch.list("env").iter().any(sets_path)
            // A program on `PATH` is installed, but one in a folder may be this item's own work.
            && (!self.may_have_built || program.constant().is_some_and(|name| !name.contains('/')))
        {
            needs.extend(self.text(program).map(Need::Program));
        }
        self.may_have_built = true;

        let given = launch.settings.iter().find(|(key, _)| key == "workdir");
        let Some(folder) = given.map_or(Some(Format::default()), |(_, text)| self.text(text))
        else {
            return needs;
        };
        let outputs = launch.list("outputs").iter().filter_map(|word| match word {
            Word::One(name) => Some(name),
            _ => None,
        });
        let names = launch.templates.iter().map(|file| &file.name).chain(outputs);
        let files = names.filter_map(|name| self.text(name));
        let files = files.map(|name| Need::File(folder.clone(), name));
        let workdir = Need::Workdir(folder.clone());
        // Items may share one fixed folder in which they write nothing that Henson knows of.
        let is_own =
            workdir.reads(self.item) || start.is_executable || !launch.list("inputs").is_empty();
        let own = given.is_some() && is_own;
        let inside = self.start_of(&folder).filter(|_| self.is_over_table);
        let inside = inside.map(|start| Need::Inside { start, path: folder.clone() });
        let claims = own.then_some(workdir).into_iter().chain(inside).chain(files);
        needs.extend(claims.filter(|need| is_certain || need.reads(self.item)));
        needs
    }

    /// What comes before the first value in `path` that depends on the item, if one does.
    fn start_of(&self, path: &Format) -> Option<Format> {
        let mut start = Format::default();
        for piece in &path.pieces {
            let mut piece = piece.clone();
            if let FormatPiece::Value(at, _) | FormatPiece::Spaced(at) = &mut piece {
                let value = &path.values[std::mem::replace(at, start.values.len())];
                if value.variables().contains(&self.item) {
                    return Some(start);
                }
                start.values.push(value.clone());
            }
            start.pieces.push(piece);
        }
        None
    }
}

struct Start {
    is_executable: bool,
    /// Whether it is an outside program that every host must have.
    is_here: bool,
}

impl Need {
    fn reads(&self, variable: VariableId) -> bool {
        let any = |exprs: &[Expr]| exprs.iter().any(|expr| expr.variables().contains(&variable));
        let within = |needs: &[Need]| needs.iter().any(|need| need.reads(variable));
        match self {
            Self::Workdir(text) | Self::Inside { path: text, .. } | Self::Program(text) => {
                any(&text.values)
            }
            Self::File(folder, name) => any(&folder.values) || any(&name.values),
            Self::If(condition, needs) => any(std::slice::from_ref(condition)) || within(needs),
            Self::For(_, range, needs) => any(range) || within(needs),
        }
    }
}
