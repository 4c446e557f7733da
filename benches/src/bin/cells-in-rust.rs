//! The loops over a matrix of `programs/graphs/cells.hwl`, through the macro.

#[henson::workflow]
mod cells {
    use std::time::Instant;

    fn chain(x: f64, length: i64) -> f64 {
        let y = (0..length).fold(x, |y, _| y * 0.999 + 0.001) + 3.7 * x;
        y - y as i64 as f64
    }

    #[pure]
    fn cell(x: f64, length: i64) -> f64 {
        chain(x, length)
    }

    #[pure]
    fn uneven_cell(x: f64, position: i64, length: i64) -> f64 {
        let chance = (position as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54;
        chain(x, length * (512 + chance as i64) / 1024)
    }

    #[main]
    fn run(
        #[param(default = "stencil")] shape: String,
        #[param(default = 1000)] rounds: i64,
        #[param(default = 8)] width: i64,
        #[param(default = 100)] length: i64,
    ) {
        let mut a = henson::zeros(f64, rounds + 1, width + 2);
        for t in 0..=rounds {
            for i in 1..=width {
                a[[t, i]] = 1.0 / i as f64;
            }
        }
        let start = Instant::now();
        if shape == "stencil" {
            for t in 1..=rounds {
                for i in 1..=width {
                    let around = a[[t - 1, i - 1]] + a[[t - 1, i]] + a[[t - 1, i + 1]];
                    a[[t, i]] = uneven_cell(around, t * width + i, length);
                }
            }
        } else {
            for t in 1..=rounds {
                for i in 1..=width {
                    a[[t, i]] = cell(a[[t - 1, i]] + a[[t, i - 1]], length);
                }
            }
        }
        let nanoseconds = start.elapsed().as_nanos();
        let mut total = 0.0;
        for i in 1..=width {
            total += a[[rounds, i]];
        }
        println!("{} {total}", nanoseconds as f64 / (rounds * width) as f64);
    }
}

fn main() -> std::process::ExitCode {
    cells::main()
}
