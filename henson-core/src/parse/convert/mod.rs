//! Converts between HWL and TOML. Statements keep their text, and comments their positions.

mod layout;
mod to_hwl;
mod to_toml;

use super::{Spelling, parse};
use crate::diagnostic::{Diagnostic, Source, Span};
use crate::ir::Workflow;
use std::collections::HashSet;

/// Converts `source`, which is written in `from`, to the other language. The result is parsed
/// again, and whatever would not mean the same there is an error.
pub fn convert(source: &Source, from: Spelling) -> Result<String, Vec<Diagnostic>> {
    let workflow = parse_without_errors(source, from)?;
    let layout = match from {
        Spelling::Hwl => to_toml::write(&source.text, &workflow),
        Spelling::Toml => to_hwl::write(&source.text),
    };
    let (text, origins) = layout.map_err(|error| vec![*error])?.finish();
    let inexpressible =
        |span| Diagnostic::new(span, format!("{} cannot say this", from.other().name()));
    let written = Source::new("", &text);
    let converted = parse_without_errors(&written, from.other()).map_err(|errors| {
        let origin = origins.get(written.line(errors[0].span) as usize - 1);
        vec![
            inexpressible(origin.copied().unwrap_or_default())
                .note(format!("there, {}", errors[0].message)),
        ]
    })?;
    let kept: HashSet<_> = canonical_forms(converted).into_iter().map(|(_, what)| what).collect();
    match canonical_forms(workflow).into_iter().find(|(_, what)| !kept.contains(what)) {
        Some((span, _)) => Err(vec![
            inexpressible(span)
                .note("it would mean something else there")
                .help("if a name in it is a keyword, rename that"),
        ]),
        None => Ok(text),
    }
}

fn parse_without_errors(source: &Source, spelling: Spelling) -> Result<Workflow, Vec<Diagnostic>> {
    match parse(source, spelling, "") {
        (Some(workflow), errors) if errors.is_empty() => Ok(workflow),
        (_, errors) => Err(errors),
    }
}

/// Each declaration with its span, as text that is the same whichever language it came from.
fn canonical_forms(mut workflow: Workflow) -> Vec<(Span, String)> {
    for puppet in &mut workflow.puppets {
        puppet.pure = puppet.pure.and(Some(Span::default()));
        // This follows from the arguments, and an error in it holds a span.
        puppet.builtin = None;
        puppet.keeps_globals &= puppet.builtin_name().is_none();
    }
    for step in &mut workflow.steps {
        step.effect = Some(crate::diagnostic::Spanned::new(step.effect(), step.name.span));
    }
    for flow in &mut workflow.flows {
        flow.signature.lists_params = true;
    }
    let Workflow {
        name,
        params,
        puppets,
        steps,
        flows,
        groups,
        machines,
        run,
        build,
        fixed: _,
        broken: _,
    } = workflow;
    let mut all = vec![(name.span, format!("{name:?} {build:?}"))];
    all.extend(run.map(|run| (run.span, format!("{run:?}"))));
    macro_rules! declared {
        ($($list:ident),*) => {$(all.extend($list.iter().map(|one| (one.name.span, format!("{one:?}"))));)*};
    }
    declared!(params, puppets, steps, flows, groups, machines);
    all
}
