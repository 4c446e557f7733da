//! The workflows in `workflows/`, against their expected output and against what is known to be true.

use henson_tests::{BOTH, Case, Mpi, Run, root};
use std::f64::consts::PI;

fn expected(folder: &str) -> String {
    std::fs::read_to_string(root().join("workflows").join(folder).join("expected.txt")).unwrap()
}

fn numbers(line: &str) -> Vec<f64> {
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// The integral of the analytic solution is that of its slow mode: the fast one is odd in y.
fn follows_the_analytic_solution(run: &Run) {
    for line in run.succeeds().lines("step") {
        let [_, time, heat, _, error] = numbers(line)[..] else { panic!("{line}") };
        assert!(
            (heat - 4.0 / (PI * PI) * (-2.0 * PI * PI * time).exp()).abs() < 2e-4 && error < 2e-4,
            "{line}"
        );
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn heat_in_situ_and_in_transit() {
    let case = Case::new(&[]);
    let heat = root().join("workflows/heat");
    let alone = case.shell(&format!("mpif90.mpich -O2 '{}' $(\"$HENSON\" flags) -o alone && timeout 60 mpiexec.mpich -n 2 ./alone 96 2000", heat.join("heat.f90").display()));
    let mut pictures = Vec::new();
    for mpi in BOTH {
        for (file, ranks, arguments) in
            [("insitu.toml", 2, ""), ("transit.hwl", 3, "-p simulation=1")]
        {
            let run = case.build(heat.join(file), mpi).on(ranks, arguments);
            follows_the_analytic_solution(run.prints_sorted(&expected("heat")));
            assert_eq!(run.lines("solver"), alone.succeeds().lines("solver"));
            assert_eq!(numbers(run.lines("step  2000")[0])[2], numbers(&alone.stdout)[1]);
            pictures.push(std::fs::read(case.folder.join("heat-02000.png")).unwrap());
            case.shell("rm *.png").succeeds();
        }
    }
    assert!(pictures[0].starts_with(b"\x89PNG"));
    assert!(pictures.iter().all(|picture| *picture == pictures[0]));

    // Four uneven blocks exchange ghosts in both directions. Ranks that wait spin, so the run is short.
    let program = case.build(heat.join("transit.hwl"), Mpi::OpenMpi);
    let results = [(2, 1), (6, 4)].map(|(ranks, solvers)| {
        let run = program.on(ranks, &format!("-p simulation={solvers} n=45 steps=20 every=20"));
        let picture = std::fs::read(case.folder.join("heat-00020.png")).unwrap();
        (run.succeeds().lines("step").concat(), picture)
    });
    assert!(results[0].0.starts_with("step    20") && results[0] == results[1]);
}

#[test]
fn decay_in_three_spellings() {
    let case = Case::new(&[]);
    for file in ["insitu.toml", "insitu.hwl", "insitu.rs"] {
        case.build(root().join("workflows/decay").join(file), Mpi::Mpich)
            .on(2, "--threads 2")
            .prints(&expected("decay"));
    }
}

/// Runs a workflow that has no groups, and returns the numbers in its last line.
fn runs_once(case: &Case, folder: &str, file: &str) -> Vec<f64> {
    let file = root().join("workflows").join(folder).join(file);
    let schedule = case.henson(&format!("explain '{}'", file.display())).stdout;
    assert!(schedule.contains("items in parallel") || schedule.contains("stages overlap"));
    assert!(!schedule.contains("in order:") && !schedule.contains("first checks"), "{schedule}");
    case.build(file, Mpi::None).always_prints("", &expected(folder));
    numbers(&expected(folder).lines().last().unwrap().replace(',', ""))
}

#[test]
fn the_fractal_has_the_area_of_the_mandelbrot_set() {
    let case = Case::new(&[]);
    assert!((runs_once(&case, "fractal", "workflow.toml")[0] - 1.5066).abs() < 0.02);
    let picture = std::fs::read(case.folder.join("fractal.pgm")).unwrap();
    let rows: Vec<_> =
        picture.strip_prefix(b"P5\n1200 1000\n255\n").unwrap().chunks(1200).collect();
    assert_eq!((rows.len(), rows[500][900], rows[0][0], rows[100]), (1000, 0, 26, rows[899]));
}

#[test]
fn the_dot_product_solves_the_basel_problem() {
    let [n, sum, _] = runs_once(&Case::new(&[]), "dot", "dot.hwl")[..] else { panic!() };
    assert!((sum + 1.0 / n - PI * PI / 6.0).abs() < 1e-12);
}

#[test]
fn the_pipe_follows_the_particle() {
    assert_eq!(runs_once(&Case::new(&[]), "frames", "frames.hwl"), [10.0, 12.0]);
    for line in
        expected("frames").replace([':', ','], "").lines().filter(|line| line.starts_with("frame"))
    {
        let [frame, x, y] = numbers(line)[..] else { panic!("{line}") };
        let (sine, cosine) = (frame * PI / 6.0).sin_cos();
        assert!((x - 0.5 - 0.3 * cosine).hypot(y - 0.5 - 0.3 * sine) < 0.01, "{line}");
    }
}

#[test]
fn jacobi_converges_to_the_analytic_solution() {
    assert!((runs_once(&Case::new(&[]), "poisson", "poisson.toml")[1] - 1.0).abs() < 1e-3);
}

#[test]
#[cfg_attr(not(has = "lammps"), ignore = "needs LAMMPS")]
fn lammps_on_a_group_has_the_energies_of_a_run_by_itself() {
    let case = Case::new(&[]);
    let melt = root().join("workflows/melt");
    std::fs::copy(melt.join("argon.lammps"), case.folder.join("argon.lammps")).unwrap();
    let alone = case.shell(&format!(
        "mpicc.openmpi '{}' $(\"$HENSON\" flags) -llammps -o md && timeout 60 {} ./md argon.lammps 4",
        melt.join("md.c").display(),
        Mpi::OpenMpi.launcher(2).join(" ")
    ));
    let run = case.build(melt.join("melt.toml"), Mpi::OpenMpi).on(3, "");
    assert_eq!(run.succeeds().lines("lammps"), alone.succeeds().lines("lammps"));
    assert_eq!((run.lines("lammps").len(), run.lines("step").len()), (4, 4));
    for (own, ours) in run.lines("lammps").into_iter().zip(run.lines("step")) {
        let [_, kinetic, kurtosis] = numbers(ours)[..] else { panic!("{ours}") };
        assert!((kinetic - numbers(own)[1]).abs() < 1e-6 && (kurtosis - 3.0).abs() < 0.5, "{ours}");
    }
}

#[test]
#[cfg_attr(not(all(has = "openmpi", has = "lmp")), ignore = "needs Open MPI and LAMMPS")]
fn a_sweep_of_lammps_has_the_pressures_of_runs_by_hand() {
    let case = Case::new(&[]);
    let fluid = root().join("workflows/fluid");
    case.shell(&format!("cp '{}'/* .", fluid.display())).succeeds();
    // Debian's LAMMPS has Open MPI, which is then not the workflow's.
    let program = case.build("fluid.hwl", Mpi::Mpich);
    program.on(2, "steps=500 --journal j").prints("");
    let (cases, results) = (case.read("cases.csv"), case.read("results.csv"));
    assert_eq!(results.lines().count(), cases.lines().count());
    let mut pressures = Vec::new();
    for (row, result) in cases.lines().zip(results.lines()).skip(1) {
        let [name, density, temperature] = row.split(',').collect::<Vec<_>>()[..] else { panic!() };
        let deck = case.read("fluid.tpl").replace("{{steps}}", "500");
        case.write(
            "deck",
            &deck.replace("{{density}}", density).replace("{{temperature}}", temperature),
        );
        let by_hand = case.shell(&format!("{} lmp -in deck", Mpi::OpenMpi.launcher(2).join(" ")));
        let pressure = numbers(by_hand.succeeds().lines("Mean pressure")[0])[0];
        assert_eq!(result, format!("{row},{pressure:?}"));
        assert!(case.read(&format!("runs/{name}/log.lammps")).contains("on 2 procs"));
        pressures.push(pressure);
    }
    // The thin gas is nearly ideal.
    assert!((pressures[0] / (0.05 * 2.0) - 1.0).abs() < 0.15, "{results}");
    program.on(2, "steps=500 --journal j --resume").prints("").says("reused 4 of 4");
    assert_eq!(case.read("results.csv"), results);
}

#[test]
#[cfg_attr(not(has = "lapack"), ignore = "needs LAPACK")]
fn the_tiled_cholesky_factor_is_that_of_dpotrf() {
    let case = Case::new(&[]);
    let program = case.build(root().join("workflows/cholesky/cholesky.hwl"), Mpi::None);
    program.always_prints("", &expected("cholesky"));
    assert!((numbers(&expected("cholesky"))[1] - 287.0 * 0.19_f64.ln()).abs() < 1e-6);
}

#[test]
#[cfg_attr(not(all(has = "openmpi", has = "hdf5")), ignore = "needs Open MPI and HDF5")]
fn a_group_writes_one_file_with_parallel_hdf5() {
    let reader = r#"
        #include <hdf5.h>
        int main() {
          static double u[32][32], total;
          hid_t file = H5Fopen("heat.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
          H5Dread(H5Dopen(file, "step300", H5P_DEFAULT), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, u);
          for (int i = 0; i < 32 * 32; ++i) total += u[i / 32][i % 32] / (33 * 33);
          printf("%.9f %d %d\n", total, u[15][15] > 50 * u[0][0], H5Lexists(file, "step100", H5P_DEFAULT));
        }"#;
    let case = Case::new(&[("read.c", reader)]);
    let run =
        case.build(root().join("workflows/checkpoint/checkpoint.hwl"), Mpi::OpenMpi).on(4, "");
    let heat = numbers(&run.succeeds().stdout)[1];
    case.shell("cc read.c $(pkg-config --cflags --libs hdf5-openmpi) && ./a.out")
        .prints(&format!("{heat:.9} 1 1"));
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_cpp_object_works_in_another_puppet() {
    let case = Case::new(&[]);
    for mpi in [Mpi::None, Mpi::OpenMpi] {
        case.build(root().join("workflows/objects/objects.hwl"), mpi)
            .run("")
            .prints(&expected("objects"));
    }
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "mpi4py", has = "matplotlib")),
    ignore = "needs Open MPI, libpython, mpi4py and Matplotlib"
)]
fn matplotlib_draws_the_running_solver() {
    let case = Case::new(&[]);
    let file = root().join("workflows/plot/plot.toml");
    case.henson(&format!("build '{}' {}", file.display(), crate::builds::python::OPTIONS))
        .succeeds();
    let launcher = Mpi::OpenMpi.launcher(2).join(" ");
    let run = case.shell(&format!("MPLCONFIGDIR=. timeout 90 {launcher} ./plot"));
    run.prints(&expected("plot"));
    // By then the fast mode has all but gone.
    let slow = (-2.0 * PI * PI * 600.0 * 0.2 / (65.0 * 65.0)).exp();
    assert!((numbers(run.lines("heat-0600")[0])[1] - slow).abs() < 0.01);
    assert!(std::fs::read(case.folder.join("heat-0600.png")).unwrap().starts_with(b"\x89PNG"));
}
