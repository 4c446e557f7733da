//! A simulation in C on one group of ranks, and its analysis in Rust on another:
//! `cargo build --release && mpiexec -n 3 target/release/coupled`, or `henson run . -n 3`.

#[henson::workflow]
mod diffusion {
    #[puppet(sources = ["walk.c"], args = "$walkers $steps", writes = ["step: i32", "positions: [f64]"])]
    fn walk();

    #[pure]
    fn squares(positions: &[f64]) -> f64 {
        positions.iter().map(|x| x * x).sum()
    }

    #[group]
    fn simulation(#[param(default = 100_000)] walkers: i32, #[param(default = 300)] steps: i32) {
        while walk.proceed() {
            if step % 100 == 0 {
                send(analysis, step, positions);
            }
        }
    }

    #[group(ranks = 1)]
    fn analysis(walkers: i32) {
        while receive(simulation) {
            // In theory this is the number of steps.
            let spread = squares(&positions) / walkers as f64;
            println!("step {step}: mean square distance {spread:.2}");
        }
    }
}

fn main() -> std::process::ExitCode {
    diffusion::main()
}
