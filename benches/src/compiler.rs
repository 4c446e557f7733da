//! How long the command takes.

use crate::bench::{Bench, duration, median_times, row, table};
use crate::growth::{COLUMNS, grow, grow_once};
use crate::inputs;
use std::cell::Cell;

pub fn compiler(bench: &Bench) {
    const BUILD: &str = "henson build heat/insitu.toml --mpi mpich -o heat.static";
    const EXPAND: &str = "rustc long.rs --edition 2024 --emit dep-info -L ../deps --extern henson=$(ls -t ../deps/libhenson-*.rlib | head -n 1)";
    bench.run_or_panic(BUILD);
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
    let cases: [(&str, &dyn Fn() -> String); 5] = [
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
    for (name, line) in cases {
        row(name, [duration(median_times(&[Box::new(|| Some(bench.time(&line())))])[0])]);
    }
}

pub fn commands(bench: &Bench) {
    table("The other commands", &COLUMNS);
    for (name, size, command) in [
        ("`check`, N statements of HWL", 1000, "check #.hwl"),
        ("`check`, N statements of TOML", 1000, "check #.toml"),
        ("`explain`, N statements", 1000, "explain #.hwl"),
        ("`convert`, N statements", 1000, "convert #.hwl"),
        ("`graph`, N statements", 100, "graph #.hwl -o long.svg"),
    ] {
        grow(bench, name, size, |size| {
            let name = inputs::statements(bench, size, 0);
            bench.run_or_panic(&format!("henson convert {name}.hwl > {name}.toml"));
            format!("henson {}", command.replace('#', &name))
        });
    }
    grow(bench, "`check`, a chain of N flows", 1000, |size| {
        format!("henson check {}.hwl", inputs::chain(bench, size))
    });
    bench.run_or_panic("henson build constructs.hwl --mpi none -o in-hwl");
    grow(bench, "`trace -o`, N events", 100_000, |size| {
        bench.run_or_panic(&format!("./in-hwl shape=fan n={size} --trace {size}.json"));
        format!("henson trace {size}.json -o replay.html")
    });
}

pub fn builds(bench: &Bench) {
    type Input = fn(&Bench, usize, u32) -> String;
    let cases: [(&str, usize, Input); 3] = [
        ("N puppets", 5, inputs::puppets),
        ("A puppet of N source files", 50, inputs::files),
        ("N statements", 200, inputs::statements),
    ];
    let build = |input: Input, size| {
        let name = input(bench, size, std::process::id());
        (format!("henson build {name}.hwl --mpi none"), name)
    };
    bench.run_or_panic(&build(inputs::statements, 4).0);
    table("First builds, one run each", &COLUMNS);
    for (name, size, input) in cases {
        grow_once(bench, name, size, |size| build(input, size).0);
    }
    table("Builds, after the workflow's file has changed", &COLUMNS);
    for (name, size, input) in cases {
        grow(bench, name, size, |size| {
            let (build, name) = build(input, size);
            format!(
                "sed -i \"/^param stamp/d; 1i param stamp = $(date +%s%N)\" {name}.hwl && {build}"
            )
        });
    }
}
