//! `steps-with-rayon ROUNDS LENGTH`: `programs/steps.hwl` with rayon, on two threads that are bound to cores.

use std::time::Instant;

fn run(rounds: i64, length: i64) -> f64 {
    let work = |x: f64| (0..length).fold(x, |x, _| x * 0.999 + 0.001);
    (0..rounds).fold(2.0, |x, _| {
        let ((a, b), (c, d)) =
            rayon::join(|| (work(x), work(x + 1.0)), || (work(x + 2.0), work(x + 3.0)));
        (a + b + c + d) / 8.0
    })
}

/// Leaves the calling thread only the core with this index among those that it may use.
fn bind(index: usize) {
    // SAFETY: all zeros is an empty set, and each call gets a valid one with its size.
    unsafe {
        let [mut all, mut own]: [libc::cpu_set_t; 2] = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&all), &mut all);
        let mut cores = (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &all));
        libc::CPU_SET(cores.nth(index).expect("there are two cores"), &mut own);
        libc::sched_setaffinity(0, size_of_val(&own), &own);
    }
}

fn main() {
    let argument = |index| std::env::args().nth(index)?.parse().ok();
    let (rounds, length) = argument(1).zip(argument(2)).expect("it takes two numbers");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).start_handler(bind).build();
    pool.expect("two threads start").install(|| {
        std::hint::black_box(run(rounds / 20 + 1, length));
        let start = Instant::now();
        let x = run(rounds, length);
        println!("{} {x}", start.elapsed().as_nanos() as f64 / rounds as f64);
    });
}
