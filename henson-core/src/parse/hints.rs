//! Advice on syntax errors that come from another language's habits, or from pasted text.

use crate::diagnostic::Diagnostic;

/// Characters that a word processor or a web page leaves, which cannot be told from others by eye.
const LOOKALIKES: [(&str, &str); 6] = [
    ("\u{a0}\u{2007}\u{2009}\u{202f}\u{3000}", "a special space; type a plain one"),
    ("\u{ad}\u{200b}\u{200c}\u{200d}\u{2060}\u{feff}", "invisible; type this part again"),
    ("“”„", "a curly quote; type a plain `\"`"),
    ("‘’", "a curly quote; type a plain one"),
    ("−–—‐‑", "a dash; type a plain `-`"),
    ("\0", "a NUL; save the file as UTF-8"),
];

/// Adds advice to `error` if the text at its span shows a likely cause.
pub fn advise(error: Diagnostic, source: &str) -> Diagnostic {
    let (Some(before), Some(from)) =
        (source.get(..error.span.start), source.get(error.span.start..))
    else {
        return error;
    };
    let marked = &from[..from.ceil_char_boundary((error.span.end - error.span.start).max(1))];
    let lookalike = marked.chars().find_map(|letter| {
        let (_, what) = LOOKALIKES.iter().find(|(letters, _)| letters.contains(letter))?;
        Some(format!("the character U+{:04X} here is {what}", u32::from(letter)))
    });
    let habit = habit(&error.message, before, marked, from).map(String::from);
    Diagnostic { note: error.note.or(lookalike), help: error.help.or(habit), ..error }
}

/// The error points at `marked`. `before` is the text up to there, and `from` the text from there
/// on.
fn habit(message: &str, before: &str, marked: &str, from: &str) -> Option<&'static str> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let is_fortran_number = marked.starts_with(is_digit)
        && marked.to_lowercase().split_once('d').is_some_and(|(mantissa, exponent)| {
            mantissa.parse::<f64>().is_ok() && exponent.parse::<i32>().is_ok()
        });
    let follows_a_value = message.starts_with("expected an operator");
    Some(match marked {
        "and" | "or" if follows_a_value => "the logical operators are `&&`, `||` and `!`",
        _ if follows_a_value && before.trim_end().ends_with("not") => "`not` is written `!`",
        ";" if follows_a_value => {
            "a statement ends with no `;`, and each has a line or a string of its own"
        }
        _ if marked.ends_with('\\') => "to go on in the next line, put the expression in brackets",
        _ if from.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_digit))
            || message.starts_with("invalid fraction") =>
        {
            "a number has a digit on each side of its point, as in `0.5` and `1.0`"
        }
        _ if is_fortran_number => "an exponent is written as in `1.5e-3`",
        _ if message.starts_with("missing escaped value") => {
            "a path has `/` between its parts; between single quotes, a `\\` is itself"
        }
        _ if message.starts_with("missing comma") && before.ends_with('"') => {
            "put a statement that holds a string between single quotes: 'print(\"…\")'"
        }
        _ => return None,
    })
}
