//! What only a workflow has: marked blocks, puppets and their handles, and failures.

mod elsewhere {
    pub fn cube(x: i64) -> i64 {
        x * x * x
    }
}

#[henson::workflow]
mod constructs {
    use henson::puppet;

    #[pure(symbol = "crate::elsewhere::cube")]
    fn cube(x: i64) -> i64;

    #[pure]
    fn ramp(start: i64, #[computed(len(row))] length: usize, #[out] row: &mut [i64]) {
        (0..length).for_each(|i| row[i] = start + i as i64);
    }

    #[pure]
    fn mean(field: &[f64]) -> f64 {
        field.iter().sum::<f64>() / field.len() as f64
    }

    #[global(retry = 2)]
    fn flaky() -> Result<u32, String> {
        static CALLS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(1);
        let call = CALLS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        if call < 3 { Err(format!("call {call}")) } else { Ok(call) }
    }

    #[puppet(writes = ["t: i32", "field: [f64]"])]
    fn sim(steps: i32, label: &str) {
        let mut field = vec![0.0; 1000];
        for t in 0..steps {
            field.fill(f64::from(t) + 0.5);
            puppet::save("t", t);
            puppet::lend("field", &mut field, puppet::yield_now);
            if puppet::stop() {
                println!("{label} stops at {t}");
                return;
            }
        }
    }

    #[puppet(ok_codes = [7], reads = ["jobs: i32"])]
    fn worker(mode: i64) -> Result<i32, String> {
        while !puppet::queue_empty("jobs") {
            println!("job {:?}", puppet::load::<i32>("jobs"));
        }
        assert!(mode != 1, "the worker is tired");
        if mode == 2 { Err("no more work".into()) } else { Ok(7) }
    }

    #[main]
    fn run(
        #[param(default = 3)] steps: i32,
        #[param(default = "sim")] label: &str,
        #[param(default = [2, 3])] sizes: Vec<i64>,
        #[param(default = 0)] mode: i64,
    ) {
        let mut table = vec![0; 6];
        let mut sum = 0;
        #[fan(commutative = ["sum"])]
        for i in 0..3 {
            ramp(cube(i), &mut table[2 * i..2 * i + 2]);
            sum += i;
        }
        println!("{table:?} {sum} {}", flaky()?);

        #[pipe(depth = 2)]
        for size in sizes {
            let volume = cube(size);
            if volume == 8 {
                continue;
            }
            println!("volume {volume}");
        }

        let (a, b);
        #[parallel]
        {
            #[node(id = "second", after = ["first"])]
            println!("second");
            #[node(id = "first")]
            println!("first");
            a = cube(2);
            b = cube(3);
        }
        let mut picked = a;
        #[choice]
        {
            {
                picked += 100;
                assert!(b < 0);
            }
            picked += b;
        }
        println!("picked {picked}");

        while sim.proceed() {
            if t > 0 {
                let t = t + 100;
                assert!(t > 100);
            }
            println!("t {t}: {} {}", mean(&field), field.iter().all(|x| *x > 1.0));
        }
        println!("{} {} {}", sim.running(), sim.result(), sim.total_time() > 0.0);
        #[pipe]
        while sim.proceed() {
            let level = mean(&field);
            println!("piped {t}: {level}");
        }
        while sim {
            sim.proceed();
            if t == 1 {
                sim.signal_stop();
            }
        }

        queue(jobs);
        push(jobs, 5);
        worker.proceed();
        println!("worker {}", worker.result());
        if mode == 3 {
            let words = ("few", 2);
            let count: i32 = words.0.parse()?;
            println!("{count}");
        } else if mode == 4 {
            let pairs = [(1, 2)];
            #[fan]
            for i in 0..100 {
                println!("{}", cube(pairs[i].1));
            }
        }
    }
}

fn main() -> std::process::ExitCode {
    constructs::main()
}
