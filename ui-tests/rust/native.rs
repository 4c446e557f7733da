#[henson::workflow]
mod native {
    #[pure(sources = ["energy.c"])]
    fn energy(x: f64) -> f64;

    #[main]
    fn run() {
        energy(1.0);
    }
}

fn main() {}
