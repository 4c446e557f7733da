#[henson::workflow]
fn not_a_module() {}

#[henson::workflow(name = "other")]
mod with_arguments {
    #[main]
    fn run() {}
}

#[henson::workflow]
mod nothing_to_run {}

#[henson::workflow]
mod both {
    #[main(ranks = 2)]
    fn keyed() {}

    #[main]
    fn run() -> i32 {}

    #[main]
    fn again() {}

    #[group(ranks = 0)]
    fn world() {}
}

#[henson::workflow]
mod no_mpi {
    #[group]
    fn left() {}

    #[group]
    fn right() {}
}

fn main() {}
