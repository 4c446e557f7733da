//! Parses text with `$name`, `$name(default)` and `${name}` in it.

use super::text::{Parsed, Text};
use crate::diagnostic::Diagnostic;
use crate::ir::{Param, Piece, Template, is_name, name_length};

/// With `hyphens` a name may hold them, as in the original Henson. Without, `$i-out` is `$i` and
/// `-out`.
pub fn template(text: Text, hyphens: bool) -> Parsed<Template> {
    let mut pieces = Vec::new();
    let mut plain = String::new();
    let mut rest = text.value;
    if rest.contains('\0') {
        return text.error("an argument or a path cannot hold a NUL");
    }
    while let Some((before, after)) = rest.split_once('$') {
        plain += before;
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let whole = &after[..name_length(after)];
        let bare = if hyphens {
            whole.trim_end_matches('-')
        } else {
            whole.split('-').next().unwrap_or_default()
        };
        let (name, following) =
            braced.filter(|(name, _)| is_name(name)).unwrap_or(after.split_at(bare.len()));
        rest = following;
        if name.is_empty() {
            plain.push('$');
            rest = rest.strip_prefix('$').unwrap_or(rest);
            continue;
        }
        let mut default = None;
        if let Some(opened) = rest.strip_prefix('(') {
            let Some((value, after)) = opened.split_once(')') else {
                return text.error(format!("the default of `${name}` has no closing `)`"));
            };
            default = Some(value.to_owned());
            rest = after;
        }
        pieces.extend([
            Piece::Text(std::mem::take(&mut plain)),
            Piece::Variable { name: name.into(), default },
        ]);
    }
    pieces.push(Piece::Text(plain + rest));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    Ok(Template::new(pieces, text.span))
}

/// Rewrites `text`, which is read with or without `hyphens`, so that it means the same either way.
pub fn portable(text: Text, hyphens: bool) -> Parsed<String> {
    let pieces = template(text, hyphens)?.value;
    if template(text, !hyphens).is_ok_and(|other| other.value == pieces) {
        return Ok(text.value.into());
    }
    let written = pieces.into_iter().map(|piece| match piece {
        Piece::Text(plain) => plain.replace('$', "$$"),
        Piece::Variable { name, default: None } => format!("${{{name}}}"),
        Piece::Variable { name, default: Some(default) } => format!("${{{name}}}({default})"),
    });
    Ok(written.collect())
}

/// Splits `template` into words at its blanks. Blanks in a variable's value do not split it.
pub fn words(template: Template) -> Vec<Template> {
    let mut words = vec![Vec::new()];
    for piece in template.value {
        let parts = match piece {
            Piece::Text(text) => text
                .split(|letter: char| letter.is_ascii_whitespace())
                .map(|part| Piece::Text(part.into()))
                .collect(),
            variable => vec![variable],
        };
        for (index, part) in parts.into_iter().enumerate() {
            words.extend((index > 0).then(Vec::new));
            let last = words.len() - 1;
            words[last].extend(Some(part).filter(|part| *part != Piece::Text(String::new())));
        }
    }
    words.retain(|word| !word.is_empty());
    words.into_iter().map(|word| Template::new(word, template.span)).collect()
}

/// The text of `template` at build time, where each variable has its default. Those values are
/// added to `fixed`.
pub fn substitute_defaults(
    template: &Template,
    params: &[Param],
    fixed: &mut Vec<(String, String)>,
) -> Parsed<String> {
    let mut text = String::new();
    for piece in &template.value {
        match piece {
            Piece::Text(plain) => text += plain,
            Piece::Variable { name, default } => {
                let declared = params
                    .iter()
                    .find(|param| param.name.value == *name)
                    .map(|param| param.default.as_argument());
                let Some(value) = declared.or_else(|| default.clone()) else {
                    let error = Diagnostic::new(
                        template.span,
                        format!("`${name}` is needed at build time, but has no value"),
                    );
                    return Err(error
                        .help(format!("give it a default, as in `${name}(value)`"))
                        .into());
                };
                text += &value;
                fixed.push((name.clone(), value));
            }
        }
    }
    Ok(text)
}
