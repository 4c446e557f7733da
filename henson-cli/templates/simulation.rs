//! Heat spreads from the middle of a rod. Usage: simulation CELLS STEPS

use henson::puppet;

fn main() {
    let argument = |index| std::env::args().nth(index).expect("usage: simulation CELLS STEPS");
    let cells: usize = argument(1).parse().expect("CELLS is a whole number");
    let steps: i32 = argument(2).parse().expect("STEPS is a whole number");
    let mut u = vec![0.0_f64; cells];
    u[cells / 2] = 1.0;
    for step in 1..=steps {
        let old = u.clone();
        for i in 1..cells - 1 {
            u[i] = 0.25 * old[i - 1] + 0.5 * old[i] + 0.25 * old[i + 1];
        }
        // Name the data, which is not copied, and let the workflow have its turn.
        puppet::save("step", step);
        puppet::lend("u", &mut u, puppet::yield_now);
        if puppet::stop() {
            break;
        }
    }
}
