//! What a workflow means: its statements from top to bottom, and its arguments from left to right.

use super::program::{
    ARRAYS, CELLS, Expr, GLOBAL_STEPS, GRIDS, LENGTH, SCALARS, Section, Statement, Tile,
};
use std::collections::HashMap;

#[derive(Default)]
pub struct Expected {
    pub text: String,
    /// The lines of standard error.
    pub notes: Vec<String>,
    pub failure: Option<String>,
}

#[derive(Clone, Default)]
struct Values {
    scalars: HashMap<String, i64>,
    arrays: [[i64; LENGTH as usize]; ARRAYS],
    cells: [i64; CELLS],
    grids: [[[i64; CELLS]; CELLS]; GRIDS],
    total: i64,
    share: f64,
}

struct Interpreter {
    seed: i64,
    values: Values,
    /// The state of each global step. No `choice` puts it back.
    states: [i64; GLOBAL_STEPS.len()],
    /// A `break` has been reached, and its loop has not ended yet.
    is_leaving: bool,
    expected: Expected,
}

pub fn evaluate(program: &[Statement], seed: i64, rounds: i64) -> Expected {
    let scalars = (0..SCALARS).map(|index| (format!("v{index}"), index as i64)).collect();
    let mut interpreter = Interpreter {
        seed,
        values: Values { scalars, ..Values::default() },
        states: [0; _],
        is_leaving: false,
        expected: Expected::default(),
    };
    let round = |_| {
        interpreter.block(program)?;
        let Values { scalars, arrays: [a0, a1], cells, grids: [grid0, grid1], total, share } =
            &interpreter.values;
        let scalars: String =
            (0..SCALARS).map(|index| format!("{} ", scalars[&format!("v{index}")])).collect();
        interpreter.expected.text +=
            &format!("{scalars}{a0:?} {a1:?} {cells:?} {grid0:?} {grid1:?} {total} {share}\n");
        Ok(())
    };
    let failure = (0..rounds).try_for_each(round).err();
    Expected { failure, ..interpreter.expected }
}

impl Interpreter {
    fn mix(&mut self, a: i64, b: i64) -> Result<i64, String> {
        let value = (a * 31 + b * 17 + self.seed).rem_euclid(1009);
        if value % 16 == 0 {
            self.expected.text += &format!("mix {a} {b}\n");
        }
        if value % 16 == 1 {
            self.expected.notes.push(format!("note {a} {b}"));
        }
        if self.seed % 4 > 1 && value < 12 { Err(format!("bad {a} {b}")) } else { Ok(value) }
    }

    fn global(&mut self, step: usize, x: i64) -> Result<i64, String> {
        let before = self.states[step];
        self.states[step] = match GLOBAL_STEPS[step] {
            "announce" => return self.mix(x, 1),
            "count" => {
                self.expected.notes.push(format!("note of count {x}"));
                before + 1
            }
            _ => self.mix(before, x)?,
        };
        Ok(before)
    }

    fn tree(&mut self, x: i64, levels: i64) -> Result<i64, String> {
        if levels == 0 {
            return Ok(x);
        }
        let left = self.tree(x, levels - 1)?;
        let right = self.tree(x + 1, levels - 1)?;
        self.mix(left, right)
    }

    fn index(&mut self, index: &Expr) -> Result<usize, String> {
        Ok((self.value(index)? % LENGTH) as usize)
    }

    fn cells(&self, section: &Section) -> std::ops::Range<usize> {
        let index = section.index.as_ref().map(|index| self.values.scalars[index]);
        let index = index.map(|index| match section.cut {
            Some('/') => index / 2,
            Some(_) => index % 2,
            None => index,
        });
        let index =
            index.map_or(0, |index| if section.is_mirrored { LENGTH - 1 - index } else { index });
        let start = section.stride * index as usize + section.offset;
        start..start + section.length
    }

    /// The row and the column of each cell of `tile`, row by row.
    fn tile(&self, tile: &Tile) -> Vec<(usize, usize)> {
        let [rows, columns] = tile.axes.each_ref().map(|axis| self.cells(axis));
        rows.flat_map(|j| columns.clone().map(move |i| (j, i))).collect()
    }

    fn value(&mut self, expr: &Expr) -> Result<i64, String> {
        match expr {
            Expr::Number(number) => Ok(*number),
            Expr::Name(name) => Ok(self.values.scalars[name]),
            Expr::Element(array, index) => {
                self.index(index).map(|index| self.values.arrays[*array][index])
            }
            Expr::Mix(a, b) => {
                let a = self.value(a)?;
                let b = self.value(b)?;
                self.mix(a, b)
            }
            Expr::Sum(section) => Ok(self.values.cells[self.cells(section)].iter().sum()),
            Expr::SumTile(tile) => {
                Ok(self.tile(tile).iter().map(|&(j, i)| self.values.grids[tile.grid][j][i]).sum())
            }
            Expr::Tree(root) => self.value(root).and_then(|root| self.tree(root, 2)),
        }
    }

    fn block(&mut self, block: &[Statement]) -> Result<(), String> {
        block.iter().try_for_each(|statement| self.statement(statement))
    }

    fn set(&mut self, name: &str, value: i64) {
        self.values.scalars.insert(name.into(), value);
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), String> {
        match statement {
            _ if self.is_leaving => {}
            Statement::Break(value) => self.is_leaving = self.value(value)? % 3 == 0,
            Statement::Set(name, value) => self.value(value).map(|value| self.set(name, value))?,
            Statement::SetElement(array, index, value) => {
                let value = self.value(value)?;
                let index = self.index(index)?;
                self.values.arrays[*array][index] = value;
            }
            Statement::Bump(array, start, by) => {
                let by = self.value(by)?;
                for index in *start as usize..*start as usize + 2 {
                    self.values.arrays[*array][index] =
                        self.mix(self.values.arrays[*array][index], by)?;
                }
            }
            Statement::BumpCells(section, by) => {
                let by = self.value(by)?;
                for index in self.cells(section) {
                    self.values.cells[index] = self.mix(self.values.cells[index], by)?;
                }
            }
            Statement::BumpTile(_, tile, by) => {
                let by = self.value(by)?;
                for (j, i) in self.tile(tile) {
                    self.values.grids[tile.grid][j][i] =
                        self.mix(self.values.grids[tile.grid][j][i], by)?;
                }
            }
            Statement::Stir(name, by) => {
                let by = self.value(by)?;
                self.mix(self.values.scalars[name], by).map(|value| self.set(name, value))?;
            }
            Statement::Reduce(value) => {
                self.values.total += self.value(value)?;
                self.values.share += 1.0 / (1 + self.value(value)?) as f64;
            }
            Statement::Print(value) => {
                self.value(value).map(|value| self.expected.text += &format!("{value}\n"))?
            }
            Statement::Global(step, name, value) => {
                let value = self.value(value)?;
                let result = self.global(*step, value)?;
                match name {
                    Some(name) => self.set(name, result),
                    None => self.expected.text += &format!("{result}\n"),
                }
            }
            Statement::If(value, then, otherwise) => self
                .value(value)
                .and_then(|value| self.block(if value % 2 == 0 { then } else { otherwise }))?,
            Statement::Loop(_, index, count, body) => {
                for item in 0..*count {
                    self.set(index, item);
                    self.block(body)?;
                    if std::mem::take(&mut self.is_leaving) {
                        break;
                    }
                }
            }
            Statement::Parallel(nodes) => self.block(nodes)?,
            Statement::Choice(first, second) => {
                let before = self.values.clone();
                if self.block(first).is_err() {
                    self.values = before;
                    self.block(second)?;
                }
            }
        }
        Ok(())
    }
}
