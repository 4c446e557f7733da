#[henson::workflow]
mod effects {
    use std::sync::Mutex;
    use std::sync::atomic::{AtomicU32, Ordering};

    static CALLS: AtomicU32 = AtomicU32::new(0);

    fn count() -> u32 {
        CALLS.fetch_add(1, Ordering::Relaxed)
    }

    #[pure]
    fn changes(_values: &mut [f64]) {}

    #[pure]
    fn locks(_shared: &Mutex<f64>) {}

    #[pure]
    fn counts() -> u32 {
        count()
    }

    #[local]
    fn reads() -> bool {
        std::fs::read("input").is_ok()
    }

    #[global]
    fn log() {}

    #[flow(effect = "pure")]
    fn logs() {
        log();
    }

    #[group]
    fn world() {
        let mut values = vec![0.0; 4];
        let mut last = 0;
        #[fan]
        for i in 0..4 {
            values[0] = 1.0;
            last = i;
            let _total = allreduce(sum, i);
        }
        #[fan]
        for i in 0..3 {
            values[i] = values[i + 1];
            last += i;
            println!("{last}");
        }
        #[parallel]
        {
            #[node(id = "a", after = ["b"])]
            log();
            #[node(id = "b", after = ["a", "c"])]
            log();
        }
        #[choice]
        {}
    }
}

fn main() {}
