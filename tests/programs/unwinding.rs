//! Failures that leave Rust's values and frames behind.

#[henson::workflow]
mod unwinding {
    use henson::puppet;
    use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
    use std::time::Duration;

    #[derive(Clone)]
    pub struct Mesh(Vec<f64>);

    #[pure]
    fn mesh() -> Mesh {
        Mesh(vec![1.0])
    }

    #[pure]
    fn cells(mesh: &Mesh) -> i64 {
        mesh.0.len() as i64
    }

    #[global(retry = 2)]
    fn refine(mut mesh: Mesh) -> Result<Mesh, String> {
        static HAS_FAILED: AtomicBool = AtomicBool::new(false);
        mesh.0.push(2.0);
        if HAS_FAILED.swap(true, SeqCst) { Ok(mesh) } else { Err("once".into()) }
    }

    pub struct Fragile(i64);

    impl Drop for Fragile {
        fn drop(&mut self) {
            assert!(self.0 != 0, "it broke");
        }
    }

    #[pure]
    fn fragile(x: i64) -> Fragile {
        (0..1500).for_each(|turn| _ = std::hint::black_box(turn));
        Fragile(x)
    }

    /// The first run fails while a thread still borrows its array. That thread reads the array
    /// during the second run.
    #[puppet(retry = 1)]
    fn lender() {
        static RUNS: AtomicI64 = AtomicI64::new(0);
        static SEEN: AtomicI64 = AtomicI64::new(0);
        let run = RUNS.fetch_add(1, SeqCst) + 1;
        let own = [run; 64];
        let wait_until = |holds: fn() -> bool| {
            while !holds() {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        let own = std::hint::black_box(&own);
        std::thread::scope(|scope| {
            if run == 1 {
                scope.spawn(move || {
                    wait_until(|| RUNS.load(SeqCst) > 1);
                    std::thread::sleep(Duration::from_millis(20));
                    SEEN.store(std::hint::black_box(own).iter().sum(), SeqCst);
                });
                puppet::load::<i32>("missing");
            }
            wait_until(|| SEEN.load(SeqCst) > 0);
            println!("the thread saw {}", SEEN.load(SeqCst));
        });
    }

    #[main]
    fn run(#[param(default = -1)] breaks: i64) {
        let mut m = mesh();
        m = refine(m);
        println!("{} cells", cells(&m));
        lender.proceed();
        for round in 0..5000 {
            println!("round {round}");
            for i in 0..4 {
                let part = fragile(4 * round + i - breaks);
            }
        }
    }
}

fn main() -> std::process::ExitCode {
    unwinding::main()
}
