//! Two groups of Rust, each with its own communicator. It needs MPI, so `henson build` builds it.

#[henson::workflow]
mod communicator {
    use henson::mpi::traits::*;
    use henson::puppet;

    #[global]
    fn members() -> i32 {
        puppet::world().size()
    }

    #[puppet(writes = ["peers: i32"])]
    fn census() {
        puppet::save("peers", puppet::intercomm("right").map_or(0, |right| right.remote_size()));
    }

    #[group(ranks = 1)]
    fn left() {
        census.proceed();
        println!("left has {} and sees {peers}", members());
    }

    #[group]
    fn right() {
        let own = puppet::world().rank();
        println!("right {own} of {}", members());
    }
}

fn main() -> std::process::ExitCode {
    communicator::main()
}
