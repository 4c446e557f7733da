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
        assert!((heat - 4.0 / (PI * PI) * (-2.0 * PI * PI * time).exp()).abs() < 2e-4 && error < 2e-4, "{line}");
    }
}

#[test]
fn heat_in_situ_and_in_transit() {
    let (case, heat) = (Case::new(&[]), root().join("workflows/heat"));
    let alone = case.shell(&format!("mpif90.mpich -O2 '{}' $(\"$HENSON\" flags) -o alone && timeout 60 mpiexec.mpich -n 2 ./alone 96 2000", heat.join("heat.f90").display()));
    let mut pictures = Vec::new();
    for mpi in BOTH {
        for (file, ranks, arguments) in [("insitu.toml", 2, ""), ("transit.hwl", 3, "-p simulation=1")] {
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
fn decay_in_both_spellings() {
    let case = Case::new(&[]);
    for file in ["insitu.toml", "insitu.hwl"] {
        case.build(root().join("workflows/decay").join(file), Mpi::Mpich).on(2, "--threads 2").prints(&expected("decay"));
    }
}
