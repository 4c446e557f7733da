//! Checks the body of a flow, where its parameters and results become variables.

use super::body::{BodyBuilder, BodyKind, Context};
use super::statement::check_block;
use crate::ir::{self, Mode};
use crate::plan::{Implementation, RoutineId, StatementKind, Storage, VariableId};
use crate::types::Type;

pub fn check(context: &mut Context, id: RoutineId, flow: &ir::Flow) {
    let mut body = BodyBuilder::new(context, BodyKind::Flow, &flow.body);
    body.code.span = flow.name.span;
    let mut outputs: Vec<_> =
        flow.signature.returns.iter().map(|result| (&result.name, &result.ty)).collect();
    // Each of these pairs one of the body's variables with the signature's argument that it stands
    // for.
    let mut passed = Vec::new();
    let mut inputs = Vec::new();
    for (index, ir::Parameter { name, mode, ty, .. }) in flow.signature.params.iter().enumerate() {
        let plan = &body.builder.plan;
        let parameter = &plan.routines[id].parameters[index];
        let argument = parameter.variable;
        let is_returned = parameter.is_returned();
        // A parameter shadows the workflow's param of the same name.
        body.scopes.inputs.retain(|input| plan.variables[*input].name != name.value);
        outputs.extend(is_returned.then_some((name, ty)));
        match (mode, is_returned) {
            (Mode::Out, true) => declare_output(&mut body, &name.value, ty),
            (Mode::In, _) if flow.owns.contains(&index) => {
                passed.push((body.define(&name.value, ty.clone(), Storage::Local), argument));
                // The flow's generated function declares and fills this one, not its block.
                body.scopes.innermost().declares.pop();
            }
            (Mode::In, _) | (_, true) => {
                let variable = body.define(&name.value, ty.clone(), Storage::Argument);
                body.scopes.add_input(variable);
                inputs.push((variable, argument));
            }
            _ => passed.push((body.define(&name.value, ty.clone(), Storage::Passed), argument)),
        }
    }
    for result in &flow.signature.returns {
        declare_output(&mut body, &result.name.value, &result.ty);
    }
    check_block(&mut body, &flow.body);
    let outputs = outputs
        .into_iter()
        .filter_map(|(name, ty)| copy_output(&mut body, flow, name, ty))
        .collect();
    let (body, originals) = body.finish();
    let plan = &mut context.builder.plan;
    for (variable, argument) in inputs {
        plan.variables[*originals.get(&variable).unwrap_or(&variable)].storage =
            Storage::Alias(argument);
    }
    plan.routines[id].implementation = Implementation::Flow { body, outputs, passed };
}

/// Gives an output its declared type, so that `n = 0` sets an `i32` if that is what is returned.
fn declare_output(body: &mut BodyBuilder, name: &str, ty: &Type) {
    if !body.shared.contains(name) && body.find(name).is_none() {
        let variable = body.declare(name, ty.clone(), Storage::Local);
        body.scopes.outputs.insert(variable);
    }
}

/// Copies the variable `name` to a temporary of type `ty`, which the flow returns.
fn copy_output(
    body: &mut BodyBuilder,
    flow: &ir::Flow,
    name: &ir::Name,
    ty: &Type,
) -> Option<VariableId> {
    body.errors.require(!name.value.is_empty(), name.span, || {
        format!("a flow returns a variable, so this needs a name, as in `result: {ty}`")
    })?;
    let is_set = body.find_set(&name.value).is_some();
    body.errors.require(is_set, name.span, || {
        format!("`{}` does not set `{}` on every path", flow.name.value, name.value)
    })?;
    let value = body.typing(name.span).convert(body.lookup(&name.value, name.span)?, ty)?;
    let output = body.temporary(ty.clone());
    body.code.emit_internal(StatementKind::set(output, value));
    Some(output)
}
