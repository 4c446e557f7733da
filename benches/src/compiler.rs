//! How long the command takes, on the heat workflow.

use crate::bench::{Bench, duration, race, row, table};
use std::cell::Cell;

/// Writes `long{count}.hwl`, with so many statements.
pub fn write_long(bench: &Bench, count: usize) {
    let four = |i| {
        format!("  a{i} = work(x, {i})\n  b{i} = work(x, 1)\n  if a{i} > b{i}:\n    x += a{i}\n")
    };
    let body: String = (0..count / 4).map(four).collect();
    let script =
        format!("pure work(x: f64, length: i64) -> f64 = ./work.c\nrun:\n  x = 1.0\n{body}");
    bench.write(&format!("long{count}.hwl"), &script);
}

pub fn compiler(bench: &Bench) {
    const BUILD: &str = "henson build heat/insitu.toml --mpi mpich -o heat.static";
    const EXPAND: &str = "rustc long.rs --edition 2024 --emit dep-info -L ../deps --extern henson=$(ls -t ../deps/libhenson-*.rlib | head -n 1)";
    bench.must(BUILD);
    let body: String = (0..50)
        .map(|i| {
            format!(
                "let a{i} = work(x, {i}); let b{i} = work(x, 1); if a{i} > b{i} {{ x += a{i}; }}\n"
            )
        })
        .collect();
    let module = format!(
        "#[henson::workflow] mod long {{ #[pure] fn work(x: f64, _: i64) -> f64 {{ x }} #[main] fn run() {{ let mut x = 1.0; {body} }} }}"
    );
    bench.write("long.rs", &module);
    let edits = Cell::new(std::process::id() * 100);
    let edit = || edits.replace(edits.get() + 1);
    let works: [(&str, &dyn Fn() -> String); 5] = [
        ("`build`, nothing changed", &|| BUILD.into()),
        ("`build`, the solver's source changed", &|| {
            format!("echo '! {}' >> heat/heat.f90 && {BUILD}", edit())
        }),
        ("`build`, the workflow changed", &|| {
            format!("sed -i 's/^every = .*/every = {}/' heat/insitu.toml && {BUILD}", edit())
        }),
        ("`build`, a second workflow", &|| {
            format!(
                "cp heat/insitu.toml heat/{0}.toml && henson build heat/{0}.toml --mpi mpich -o heat.other",
                edit()
            )
        }),
        ("rustc, until it has expanded the macro on 200 statements", &|| EXPAND.into()),
    ];
    table("The command", &["Work", "Time"]);
    for (name, line) in works {
        row(name, [duration(race(&[Box::new(|| Some(bench.time(&line())))])[0])]);
    }
}
