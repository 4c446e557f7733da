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
fn heat_in_situ_and_in_transit() {
    let (case, heat) = (Case::new(&[]), root().join("workflows/heat"));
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
            pictures.push(std::fs::read(case.folder.join("heat-02000.ppm")).unwrap());
            case.shell("rm *.ppm").succeeds();
        }
    }
    assert!(pictures[0].starts_with(b"P6\n96 96\n255\n") && pictures[0].len() == 13 + 3 * 96 * 96);
    assert!(pictures.iter().all(|picture| *picture == pictures[0]));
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
