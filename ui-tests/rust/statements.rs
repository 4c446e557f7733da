#[henson::workflow]
mod statements {
    #[pure]
    fn half(x: f64) -> f64 {
        x / 2.0
    }

    #[flow]
    fn sometimes(x: f64) -> f64 {
        for _ in 0..3 {
            return x;
        }
        if x > 0.0 {
            return x;
        }
        println!("no result");
    }

    #[flow]
    fn conditional(x: f64) {
        #[cfg(windows)]
        if x > 0.0 {
            return;
        }
        half(x);
    }

    #[puppet]
    fn sim() {}

    #[puppet(reads = ["field: [f64]"])]
    fn solver(count: i64) {}

    #[main]
    fn run(#[param(default = 1)] count: i64) {
        let x = half(count);
        half(1.0, 2.0);
        half(cuont);
        x = 2.0;
        let (_a, _b) = half(1.0);
        let later;
        if count > 1 {
            later = 1;
        }
        println!("{later} {}");
        let _small: u8 = 300;
        let _mixed = count + 0.5;
        len(3);
        let _total = allreduce(sum, count);
        send(nobody, count);

        #[cfg(debug_assertions)]
        println!("debugging");
        fn inner() {}
        sim.stop();
        while sim {
            half(1.0);
        }
        match count {
            0 => sometimes(1.0),
            _ => return,
        };
        solver.proceed();
        let mut field = vec![0.0; 3];
        field.reverse();
        for count in 0..2 {
            solver.proceed();
        }
        #[fan]
        while count > 0 {}
        #[pipe(depth = 0)]
        for _ in 0..3 {}
        #[pipe]
        for _ in 0..3 {
            sim.proceed();
        }
        #[fan]
        for _word in "a b".split(' ') {}
    }
}

fn main() {}
