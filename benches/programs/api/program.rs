use henson::puppet::{self, Block, Layout};
use std::time::Instant;

fn main() {
    let numbers: Vec<i32> = std::env::args().flat_map(|word| word.parse()).collect();
    let (mut x, start) = ([0.0_f64; 16], Instant::now());
    for t in 0..numbers[0] {
        if numbers[1] == 0 {
            puppet::yield_now();
            continue;
        }
        if numbers[1] == 2 {
            let layout = Layout::new([4, 4]).ghosts([1, 1]).start([2, 2]);
            puppet::lend_field("u", &mut x, layout, || {
                puppet::with_blocks("u", |blocks: &[Block<f64, 2>]| blocks.len());
                puppet::yield_now();
            });
            continue;
        }
        puppet::save("step", t);
        puppet::save("time", f64::from(t));
        puppet::save("delta", 1.0);
        puppet::lend("density", &mut x, || {
            puppet::load::<i32>("step");
            puppet::load::<f64>("time");
            puppet::load::<f64>("delta");
            puppet::with_array("density", <[f64]>::len);
            puppet::yield_now();
        });
    }
    println!("{}", start.elapsed().as_nanos() as f64 / f64::from(numbers[0]));
}
