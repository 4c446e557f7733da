//! `programs/steps.hwl` through the macro.

#[henson::workflow]
mod steps {
    use std::time::Instant;

    #[pure]
    fn work(x: f64, length: i64) -> f64 {
        (0..length).fold(x, |x, _| x * 0.999 + 0.001)
    }

    #[main]
    fn run(#[param(default = 1000)] rounds: i64, #[param(default = 100)] length: i64) {
        let mut x = 2.0;
        let start = Instant::now();
        for _ in 0..rounds {
            let a = work(x, length);
            let b = work(x + 1.0, length);
            let c = work(x + 2.0, length);
            let d = work(x + 3.0, length);
            x = (a + b + c + d) / 8.0;
        }
        let nanoseconds = start.elapsed().as_nanos();
        println!("{} {x}", nanoseconds as f64 / rounds as f64);
    }
}

fn main() -> std::process::ExitCode {
    steps::main()
}
