//! The command lines of `send`, `receive` and `timer`.

use crate::ir::Binary;
use crate::plan::TimerAction;
use crate::types::Scalar;

#[derive(Clone)]
pub enum Builtin {
    /// A value with no type is an array.
    Transfer {
        is_send: bool,
        is_async: bool,
        group: String,
        values: Vec<(String, Option<Scalar>)>,
    },
    Timer {
        action: TimerAction,
        names: Vec<String>,
    },
}

pub fn transfer(is_send: bool, is_async: bool, words: &[&str]) -> Result<Builtin, String> {
    let Some((group, words)) = words.split_first().filter(|(group, _)| !group.contains(':')) else {
        return Err("the other group's name is missing".into());
    };
    let mut values: Vec<(String, _)> = Vec::new();
    for word in words {
        let (names, ty) = word.rsplit_once(':').ok_or_else(|| format!("`{word}` has no type"))?;
        let scalar = match ty {
            "int" => Some(Scalar::I32),
            "size_t" => Some(Scalar::Usize),
            "float" => Some(Scalar::F32),
            "double" => Some(Scalar::F64),
            "array" => None,
            _ => return Err(format!("`{ty}` is not a type that can be sent")),
        };
        for name in names.split(',') {
            if name.is_empty() || values.iter().any(|(known, _)| known == name) {
                return Err(format!("`{word}` has a name that is empty, or is there twice"));
            }
            values.push((name.into(), scalar));
        }
    }
    Ok(Builtin::Transfer { is_send, is_async, group: (*group).into(), values })
}

pub fn timer(words: &[&str], options: &[&str]) -> Result<Builtin, String> {
    let has =
        |letter| options.iter().any(|option| option.trim_start_matches('-').starts_with(letter));
    let comparison = |sign: &str| {
        [Binary::Lt, Binary::Le, Binary::Gt, Binary::Ge]
            .into_iter()
            .find(|operator| operator.sign() == sign)
    };
    let action = match words {
        ["start", _] => TimerAction::Start,
        ["stop", _] => TimerAction::Stop { increment: has('i') },
        ["reset", _] => TimerAction::Reset,
        ["report", _] => TimerAction::Report,
        [sign, _, _] if let Some(operator) = comparison(sign) => {
            TimerAction::Compare { operator, root: has('r') }
        }
        _ => return Err("`timer` does not take these arguments".into()),
    };
    Ok(Builtin::Timer { action, names: words[1..].iter().map(|name| (*name).into()).collect() })
}
