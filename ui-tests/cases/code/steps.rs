use std::sync::atomic::{AtomicU32, Ordering};

static CALLS: AtomicU32 = AtomicU32::new(0);

fn count() -> u32 {
    CALLS.fetch_add(1, Ordering::Relaxed)
}

pub fn counts() -> u32 {
    count()
}

pub fn reads() -> std::io::Result<String> {
    std::fs::read_to_string("data")
}

pub fn changes(x: &mut [f64]) {
    x.reverse();
}

pub fn grows(x: &mut Vec<f64>) {
    x.push(0.0);
}

thread_local! {
    static SEED: std::cell::Cell<u32> = const { std::cell::Cell::new(1) };
}

pub fn draws() {
    println!("{}", SEED.replace(2));
}
