//! Finds the `{{name}}`s in the files of `templates`. Any other text is kept, whatever its encoding.

use super::template::substitute_defaults;
use super::text::Parsed;
use crate::diagnostic::Diagnostic;
use crate::ir::{FileTemplate, Hole, Name, Param, Workflow, is_name};

/// The longest that a placeholder may be. It keeps the search for its end linear.
const LONGEST_HOLE: usize = 200;
/// What a template writes for two opening braces.
const ESCAPE: &str = "\"{{\"";

/// Gives the content of the file with this name, or says why it cannot.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, String>;

/// Adds to `workflow` the text of each of its templates, and returns the errors.
pub fn load_templates(workflow: &mut Workflow, read: ReadFile) -> Vec<Diagnostic> {
    let Workflow { puppets, steps, params, fixed, .. } = workflow;
    let commands = steps.iter_mut().filter_map(|step| step.command.as_mut());
    let launches = puppets.iter_mut().map(|puppet| &mut puppet.launch).chain(commands);
    let templates = launches.flat_map(|launch| &mut launch.templates);
    templates.filter_map(|file| load(file, params, fixed, read).err()).map(|error| *error).collect()
}

fn load(
    file: &mut FileTemplate,
    params: &[Param],
    fixed: &mut Vec<(String, String)>,
    read: ReadFile,
) -> Parsed<()> {
    let span = file.source.span;
    let path = substitute_defaults(&file.source, params, fixed)?;
    file.text = read(&path).map_err(|cause| {
        Diagnostic::new(span, format!("cannot use the template `{path}`: {cause}"))
            .note("paths start at the workflow's own folder")
    })?;
    // No `{{` could be found in such a file, so it would be written with none replaced.
    if file.text.windows(3).any(|bytes| bytes == b"{\0{") {
        let error = Diagnostic::new(span, format!("the template `{path}` is in UTF-16"));
        return Err(error.help("save it as UTF-8").into());
    }
    file.path = Name::new(path, span);
    file.holes = holes(&file.text);
    Ok(())
}

fn holes(text: &[u8]) -> Vec<Hole> {
    let mut holes = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let hole = hole_at(text, start);
        start = hole.as_ref().map_or(start + 1, |hole| hole.range.end);
        holes.extend(hole);
    }
    holes
}

fn hole_at(text: &[u8], start: usize) -> Option<Hole> {
    let rest = text[start..].strip_prefix(b"{{")?;
    let length = rest.windows(2).take(LONGEST_HOLE).position(|pair| pair == b"}}")?;
    let inside =
        str::from_utf8(&rest[..length]).ok().filter(|inside| !inside.contains('\n'))?.trim();
    let (name, format) = inside.split_once(':').unwrap_or((inside, ""));
    let name = match name.trim() {
        ESCAPE => None,
        // A nested object such as `{{a: 1}, {b: 2}}` is no placeholder.
        name if is_name(name) && !format.contains(['{', '}']) => Some(name.into()),
        _ => return None,
    };
    Some(Hole { range: start..start + length + 4, name, format: format.trim().into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_between_double_braces_is_a_placeholder() {
        let text =
            b"\xff${{{a}}} {{ b:.3 }} {{1,2},{3,4}} {{c: 1}, {d: 2}} {{e\n}} {{\"{{\"}}f}} {{g";
        let found: Vec<_> = holes(text).into_iter().map(|hole| &text[hole.range]).collect();
        assert_eq!(found, [&b"{{a}}"[..], b"{{ b:.3 }}", b"{{\"{{\"}}"]);
    }
}
