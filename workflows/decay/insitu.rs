#[henson::workflow]
mod insitu {
    #[puppet(sources = ["sim.f90"], args = "$cells", writes = ["t: i32", "field: [f64]"])]
    fn sim();

    #[pure(sources = ["stats.c"])]
    fn histogram(
        field: &[f64],
        #[computed(len(field))] n: i32,
        bins: i32,
        #[out(bins)] counts: &mut [i64],
    );

    #[pure(sources = ["stats.c"])]
    fn energy(field: &[f64], #[computed(len(field))] n: i32) -> f64;

    #[group]
    fn world(#[param(default = 1000)] cells: i64, #[param(default = 8)] bins: i64) {
        while sim {
            sim.proceed();
            if t % 10 == 0 {
                let counts = histogram(field, bins);
                let e = energy(field);
                let total = allreduce(sum, e);
                if rank == 0 {
                    println!("{t} {total:.6} {counts:?}");
                }
                if total < 1e-9 {
                    sim.signal_stop();
                }
            }
        }
    }
}

fn main() -> std::process::ExitCode {
    insitu::main()
}
