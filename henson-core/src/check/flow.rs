//! The body of a flow, and how its parameters and results become variables.

use super::checker::Checker;
use super::state::Body;
use crate::ir;
use crate::ir::Mode;
use crate::plan::*;
use crate::types::Type;

impl<'a> Checker<'a> {
    pub(super) fn flow(&mut self, id: RoutineId, flow: &'a ir::Flow) {
        self.begin_body(
            Body { is_flow: true, span: flow.name.span, ..Body::default() },
            &flow.body,
        );
        let (mut passed, mut inputs, mut returned) = (Vec::new(), Vec::new(), Vec::new());
        for (index, param) in flow.signature.params.iter().enumerate() {
            let parameter = &self.plan.routines[id].parameters[index];
            let (argument, is_returned, name) =
                (parameter.variable, parameter.is_returned(), &param.name.value);
            self.body.given.retain(|given| self.plan.variables[*given].name != *name);
            if is_returned {
                returned.push((&param.name, &param.ty));
            }
            let variable = match (param.mode, is_returned) {
                (Mode::Out, true) => {
                    self.declare_output(name, &param.ty);
                    continue;
                }
                (Mode::In, _) if flow.owns.contains(&index) => {
                    let variable = self.declare(name, param.ty.clone(), Storage::Local);
                    // The flow's function declares it, to fill it.
                    self.scope().declares.pop();
                    passed.push((variable, argument));
                    variable
                }
                (Mode::In, _) | (_, true) => {
                    let variable = self.declare(name, param.ty.clone(), Storage::Argument);
                    self.body.given.push(variable);
                    inputs.push((variable, argument));
                    variable
                }
                _ => {
                    let variable = self.declare(name, param.ty.clone(), Storage::Passed);
                    passed.push((variable, argument));
                    variable
                }
            };
            self.mark_assigned(variable);
        }
        let results: Vec<_> =
            flow.signature.returns.iter().map(|result| (&result.name, &result.ty)).collect();
        results.iter().for_each(|(name, ty)| self.declare_output(&name.value, ty));
        self.statements(&flow.body);
        let outputs = results
            .into_iter()
            .chain(returned)
            .filter_map(|(name, ty)| self.flow_output(&flow.name, name, ty))
            .collect();
        let (body, originals) = self.end_body();
        // The body's inputs are the signature's arguments under other ids.
        for (variable, argument) in inputs {
            self.plan.variables[*originals.get(&variable).unwrap_or(&variable)].storage =
                Storage::Alias(argument);
        }
        self.plan.routines[id].implementation = Implementation::Flow { body, outputs, passed };
    }

    /// Gives an output its declared type, so that `n = 0` sets an `i32` if that is what is returned.
    fn declare_output(&mut self, name: &str, ty: &Type) {
        if !self.body.shared.contains_key(name) && self.find(name).is_none() {
            let variable = self.declare(name, ty.clone(), Storage::Local);
            self.body.outputs.insert(variable);
        }
    }

    fn flow_output(&mut self, flow: &ir::Name, name: &ir::Name, ty: &Type) -> Option<VariableId> {
        self.require(!name.value.is_empty(), name.span, || {
            format!("a flow returns a variable, so this needs a name, as in `result: {ty}`")
        })?;
        let is_set = self.find(&name.value).is_some_and(|variable| self.has_value(variable));
        self.require(is_set, name.span, || {
            format!("`{}` does not set `{}` on every path", flow.value, name.value)
        })?;
        let value = self.lookup(&name.value, name.span)?;
        let value = self.convert(value, ty, name.span)?;
        let output = self.temporary(ty.clone());
        self.emit_internal(StatementKind::set(output, value));
        Some(output)
    }
}
