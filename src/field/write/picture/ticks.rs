//! Round numbers along a scale, and how numbers are shown.

/// The most characters in the label of a tick.
pub const LONGEST: usize = 9;

/// Up to `intervals + 1` round numbers from `least` to `greatest`, with their labels. There are
/// none if labels of [`LONGEST`] characters cannot tell them apart.
pub fn ticks([least, greatest]: [f64; 2], intervals: usize) -> Vec<(f64, String)> {
    let rough = greatest / intervals as f64 - least / intervals as f64;
    let magnitude = least.abs().max(greatest.abs());
    if !rough.is_normal() || rough < magnitude * 1e-12 {
        return Vec::new();
    }
    let number = |digits: i64, power: i32| -> f64 {
        format!("{digits}e{power}").parse().expect("it is a number")
    };
    let power = exponent(rough);
    let steps = [(1, power), (2, power), (5, power)].into_iter();
    let is_enough = |&(digit, power): &_| number(digit, power) >= rough * (1.0 - 1e-9);
    let (digit, power) = { steps }.find(is_enough).unwrap_or((1, power + 1));
    let step = number(digit, power);
    let multiples = (least / step - 1e-9).ceil() as i64..=(greatest / step + 1e-9).floor() as i64;
    let label = |value: f64| match value {
        _ if is_moderate(magnitude) => format!("{value:.0$}", (-power).max(0) as usize),
        0.0 => "0".into(),
        _ => format!("{value:.0$e}", (exponent(value) - power) as usize),
    };
    let values = multiples.map(|multiple| number(multiple * digit, power));
    let ticks: Vec<_> = values.map(|value| (value, label(value))).collect();
    if ticks.iter().any(|(_, label)| label.len() > LONGEST) { Vec::new() } else { ticks }
}

/// Shows the two ends of a range with six digits, or with as many more as it takes to tell them apart.
pub fn ends(range: [f64; 2]) -> [String; 2] {
    let rounded =
        |digits: usize| range.map(|end| format!("{end:.0$e}", digits - 1).parse().unwrap_or(end));
    let is_apart =
        |[a, b]: &[f64; 2]| a.is_finite() && b.is_finite() && (a != b || range[0] == range[1]);
    let shown = (6..17).map(rounded).find(is_apart).unwrap_or(range);
    shown.map(|end| match end == 0.0 || is_moderate(end.abs()) {
        true => format!("{end}"),
        false => format!("{end:e}"),
    })
}

/// Whether a number of this size reads best without an exponent.
fn is_moderate(magnitude: f64) -> bool {
    (1e-3..1e6).contains(&magnitude)
}

/// The power of ten of the first digit. It does not depend on the platform's logarithm.
fn exponent(value: f64) -> i32 {
    let text = format!("{value:e}");
    text.rsplit('e').next().and_then(|power| power.parse().ok()).expect("it is finite")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(range: [f64; 2]) -> String {
        ticks(range, 5).into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_lie_within_the_range() {
        assert_eq!(labels([0.0, 1.0]), "0.0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels([-13.0, 27.0]), "-10 0 10 20");
        assert_eq!(labels([300.01, 300.04]), "300.01 300.02 300.03 300.04");
        assert_eq!(labels([-1e-7, 1.2e-7]), "-1.0e-7 -5e-8 0 5e-8 1.0e-7");
        assert_eq!(labels([f64::MIN, f64::MAX]), "-1e308 0 1e308");
        for narrow in [[1.0, 1.0], [1e9, 1e9 + 0.01], [0.0, 5e-324], [1.0, 1.0 + f64::EPSILON]] {
            assert_eq!(labels(narrow), "");
        }
    }

    #[test]
    fn the_ends_of_a_range_are_told_apart() {
        assert_eq!(ends([0.0, 1.0 / 3.0]), ["0", "0.333333"]);
        assert_eq!(ends([0.1_f32.into(); 2]), ["0.1", "0.1"]);
        assert_eq!(ends([1e9, 1e9 + 0.01]), ["1e9", "1.00000000001e9"]);
        assert_eq!(ends([1.0, 1.0 + f64::EPSILON]), ["1", "1.0000000000000002"]);
    }
}
