#[henson::workflow]
mod placement {
    #[machine]
    fn gpu();

    #[global(cost = { gpu = "slow" })]
    fn solve() {}

    #[pure(effect = "global")]
    fn twice() {}

    #[puppet(cmake = { target = "sim" })]
    fn sim();

    #[main]
    fn run() {
        #[fan(ranks = 0)]
        for _ in 0..4 {}
        #[fan(ranks = "2 *")]
        for _ in 0..4 {}
        #[choice(depth = 2)]
        {
            solve();
        }
    }
}

fn main() {}
