//! Parses a duration. The compiler has a symbolic link to this file, since it checks the same
//! texts.

use std::time::Duration;

const UNITS: [(&[&str], f64); 5] = [
    (&["ms"], 0.001),
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["m", "min", "mins", "minute", "minutes"], 60.0),
    (&["h", "hr", "hrs", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86_400.0),
];

/// Parses a time limit, or says what is wrong with it.
pub fn parse(text: &str) -> Result<Duration, String> {
    let bare = text.trim().to_lowercase();
    if bare.matches(':').count() == 1 {
        return Err(format!(
            "`{text}` could be hours and minutes, or minutes and seconds; write all three, as in \"1:30:00\""
        ));
    }
    let seconds = number(&bare).or_else(|| clock(&bare)).or_else(|| with_units(&bare));
    let time = seconds.filter(|seconds| (1e-3..1e9).contains(seconds)).map(Duration::from_secs_f64);
    time.ok_or_else(|| {
        format!("`{text}` is no time limit; write one such as \"90s\", \"10m\" or \"1:30:00\"")
    })
}

fn is_in_number(letter: char) -> bool {
    letter.is_ascii_digit() || letter == '.'
}

fn number(text: &str) -> Option<f64> {
    text.chars().all(is_in_number).then(|| text.parse().ok())?
}

/// Parses `H:MM:SS` or `D-H:MM:SS`, as Slurm writes times, into seconds.
fn clock(text: &str) -> Option<f64> {
    let (days, time) = text.split_once('-').unwrap_or(("0", text));
    let parts: Vec<_> = time.split(':').map(number).collect::<Option<_>>()?;
    let [hours, minutes, seconds] = parts[..] else { return None };
    Some(((number(days)? * 24.0 + hours) * 60.0 + minutes) * 60.0 + seconds)
}

/// Parses a text such as `1h 30m` into seconds.
fn with_units(mut text: &str) -> Option<f64> {
    let mut total = 0.0;
    while !text.is_empty() {
        let (count, rest) = text.split_at(text.find(|letter| !is_in_number(letter))?);
        let (unit, rest) = rest.split_at(rest.find(is_in_number).unwrap_or(rest.len()));
        total += number(count)? * UNITS.iter().find(|known| known.0.contains(&unit.trim()))?.1;
        text = rest;
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_are_read_as_people_write_them_or_refused() {
        let seconds = |text| super::parse(text).map(|time| time.as_secs_f64());
        for text in ["5400", "90m", " 1.5 H", "1h 30min", "1:30:00", "0-01:30:00", "5400.0"] {
            assert_eq!(seconds(text), Ok(5400.0), "{text}");
        }
        for text in ["", "0", "-1", "1h30", "m", "1,5h", "1e3", "inf", "10 parsecs", "99999d"] {
            assert!(seconds(text).unwrap_err().contains("no time limit"), "{text}");
        }
        assert!(seconds("1:30").unwrap_err().contains("write all three"));
    }
}
