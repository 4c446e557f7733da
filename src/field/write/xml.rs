//! Text in XML.

/// `text` as the value of an attribute in double quotes. A character that XML cannot hold becomes U+FFFD.
pub fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '<' | '>' | '"' => format!("&#{};", u32::from(character)),
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.into(),
        other => other.into(),
    };
    text.chars().map(escape).collect()
}
