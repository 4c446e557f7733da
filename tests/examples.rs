//! The programs in `examples/`, against what is known to be true.

use henson_tests::{Case, Mpi, root};

#[test]
fn the_examples_compute_what_they_say() {
    let case = Case::new(&[]);
    let build = |name: &str| {
        let text = std::fs::read_to_string(root().join("examples").join(name)).unwrap();
        case.write(name, &text);
        case.build(name, Mpi::None)
    };
    let pi = build("pi.rs").run("batches=16");
    let estimate: f64 = pi.succeeds().stdout.trim().rsplit(' ').next().unwrap().parse().unwrap();
    assert!((estimate - std::f64::consts::PI).abs() < 2e-3);
    build("pipe.rs")
        .always_prints("windows=2", "window 0: amplitude 0.0000\nwindow 1: amplitude 1.0000");
    // The exact integral from 0 to 1 is sin(1) - Ci(1).
    build("quadrature.rs").always_prints("", "the integral from 0.00001 to 1 is 0.5040671");
}
