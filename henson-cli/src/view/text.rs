//! Makes a workflow's text fit to be shown.

use unicode_width::UnicodeWidthChar;

/// Replaces with U+FFFD each character that XML cannot hold or that would break a line.
pub fn printable(text: &str) -> impl Iterator<Item = char> {
    let is_bad = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    text.chars().map(move |letter| if is_bad(letter) { '\u{fffd}' } else { letter })
}

pub fn escaped(text: &str) -> String {
    printable(text)
        .collect::<String>()
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// Breaks `text` after blanks where it can, and ends it in `…` if it has more than `most` lines.
pub fn wrap(text: &str, columns: usize, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = text;
    loop {
        let mut width = 0;
        let overflows = |(_, letter): &(usize, char)| {
            width += letter.width().unwrap_or(1).max(1);
            width > columns
        };
        let Some((end, _)) = rest.char_indices().find(overflows) else {
            return [lines, vec![rest.into()]].concat();
        };
        let end = rest[..end]
            .rfind(", ")
            .map(|comma| comma + 1)
            .filter(|&at| at > end / 2)
            .or(rest[..end].rfind(' ').filter(|&at| at > end / 3))
            .unwrap_or(end);
        if lines.len() + 1 == most {
            return [lines, vec![format!("{}…", &rest[..end])]].concat();
        }
        lines.push(rest[..end].to_owned());
        rest = rest[end..].trim_start();
    }
}
