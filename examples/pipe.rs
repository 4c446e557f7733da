//! A pipe that records, smooths and measures a signal, one window at a time:
//! `cargo run --release --example pipe`.

#[henson::workflow]
mod signal {
    use std::f64::consts::TAU;

    /// It has no `Clone`: each window moves from stage to stage.
    pub struct Window {
        samples: Vec<f64>,
    }

    /// A tone of amplitude `number`, under a hum that changes sign with every sample.
    #[pure]
    fn record(number: u32, length: usize) -> Window {
        let tone = |i: usize| f64::from(number) * (TAU * i as f64 / length as f64).sin();
        Window { samples: (0..length).map(|i| tone(i) + [1.0, -1.0][i % 2]).collect() }
    }

    #[pure]
    fn smooth(window: Window) -> Window {
        Window {
            samples: window.samples.chunks(2).map(|pair| pair.iter().sum::<f64>() / 2.0).collect(),
        }
    }

    #[pure]
    fn amplitude(window: &Window) -> f64 {
        let power: f64 = window.samples.iter().map(|x| x * x).sum();
        (2.0 * power / window.samples.len() as f64).sqrt()
    }

    #[main]
    fn run(#[param(default = 4)] windows: u32, #[param(default = 1_000_000)] length: usize) {
        #[pipe]
        for number in 0..windows {
            let window = record(number, length);
            let window = smooth(window);
            println!("window {number}: amplitude {:.4}", amplitude(&window));
        }
    }
}

fn main() -> std::process::ExitCode {
    signal::main()
}
