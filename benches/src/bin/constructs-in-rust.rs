//! `programs/constructs.hwl` through the macro.

#[henson::workflow]
mod constructs {
    use std::time::Instant;

    #[pure]
    fn work(x: f64, length: i64) -> f64 {
        (0..length).fold(x, |x, _| x * 0.999 + 0.001)
    }

    #[flow]
    fn halves(from: i64, leaves: i64, size: i64) -> f64 {
        if leaves == 1 {
            work(from as f64, size)
        } else {
            halves(from, leaves / 2, size) + halves(from + leaves / 2, leaves - leaves / 2, size)
        }
    }

    #[main]
    fn run(
        #[param(default = "")] shape: String,
        #[param(default = 1000)] n: i64,
        #[param(default = 0)] length: i64,
    ) {
        let mut total = 0.0;
        let start = Instant::now();
        if shape == "for" {
            for i in 0..n {
                total += work(i as f64, length);
            }
        }
        if shape == "fan" {
            #[fan]
            for i in 0..n {
                total += work(i as f64, length);
            }
        }
        if shape == "pipe" {
            #[pipe]
            for i in 0..n / 2 {
                let first = work(i as f64, length);
                total += work(first, length);
            }
        }
        if shape == "flow" {
            total = halves(0, n, length);
        }
        let nanoseconds = start.elapsed().as_nanos();
        println!("{} {total}", nanoseconds as f64 / n as f64);
    }
}

fn main() -> std::process::ExitCode {
    constructs::main()
}
