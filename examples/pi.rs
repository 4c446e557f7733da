//! Pi by Monte Carlo: `cargo run --release --example pi -- batches=256`.

#[henson::workflow]
mod pi {
    const POINTS: u64 = 1_000_000;

    /// SplitMix64, as a number from 0 to 1.
    fn uniform(state: &mut u64) -> f64 {
        *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as f64 / u64::MAX as f64
    }

    /// How many of `points` random points in the unit square are in the unit circle.
    #[pure]
    fn sample(seed: u64, points: u64) -> u64 {
        let mut state = seed << 32;
        let mut is_inside = || uniform(&mut state).powi(2) + uniform(&mut state).powi(2) < 1.0;
        (0..points).filter(|_| is_inside()).count() as u64
    }

    #[global]
    fn report(estimate: f64) {
        println!("pi is about {estimate:.5}");
    }

    #[main]
    fn run(#[param(default = 64)] batches: u64) {
        let mut hits = 0;
        // Runs in parallel, since its body is pure.
        for seed in 0..batches {
            hits += sample(seed, POINTS);
        }
        report(4.0 * hits as f64 / (batches * POINTS) as f64);
    }
}

fn main() -> std::process::ExitCode {
    pi::main()
}
