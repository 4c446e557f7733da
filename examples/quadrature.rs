//! Divide and conquer: an integral, halved until each part is accurate.
//! `cargo run --release --example quadrature -- tolerance=1e-12`.

#[henson::workflow]
mod quadrature {
    /// Simpson's rule for sin(1/x), which swings ever faster towards 0.
    #[pure]
    fn simpson(from: f64, to: f64, panels: u32) -> f64 {
        let width = (to - from) / f64::from(panels);
        let f = |x: f64| x.recip().sin();
        let panel = |x: f64| (f(x) + 4.0 * f(x + width / 2.0) + f(x + width)) * width / 6.0;
        (0..panels).map(|i| panel(from + f64::from(i) * width)).sum()
    }

    #[flow]
    fn integrate(from: f64, to: f64, tolerance: f64) -> f64 {
        let (coarse, fine) = (simpson(from, to, 500), simpson(from, to, 1000));
        if (fine - coarse).abs() < tolerance {
            return fine;
        }
        // The halves run side by side.
        let middle = (from + to) / 2.0;
        integrate(from, middle, tolerance) + integrate(middle, to, tolerance)
    }

    #[main]
    fn run(#[param(default = 1e-10)] tolerance: f64) {
        println!("the integral from 0.00001 to 1 is {:.7}", integrate(1e-5, 1.0, tolerance));
    }
}

fn main() -> std::process::ExitCode {
    quadrature::main()
}
