//! Work of many shapes, at one size and at ten times that.

use crate::bench::{Bench, duration, mebibytes, race, ratio, row, table};
use crate::compiler::write_long;
use std::cell::Cell;

/// Times the line that `prepare` gives for each size.
fn grow(bench: &Bench, name: &str, size: usize, prepare: impl Fn(usize) -> String) {
    let (lines, peaks) = ([size, 10 * size].map(prepare), [Cell::new(None), Cell::new(None)]);
    let run = |index: usize| {
        let (nanos, kibibytes) = bench.measure(&lines[index]);
        peaks[index].set(Some(kibibytes));
        Some(nanos)
    };
    let times = race(&[Box::new(|| run(0)), Box::new(|| run(1))]);
    let [small, large] = peaks.map(|peak| mebibytes(peak.get()));
    row(
        name,
        [
            size.to_string(),
            duration(times[0]),
            duration(times[1]),
            ratio(times[1], times[0]),
            small,
            large,
        ],
    );
}

const COLUMNS: [&str; 7] = ["Work", "N", "Time at N", "At 10 N", "Ratio", "Memory at N", "At 10 N"];

pub fn runs(bench: &Bench) {
    bench.must("henson build scale/shapes.hwl --mpi none -o shapes && henson build stream.hwl --mpi mpich -o stream.static");
    table("Whole runs, on two threads", &COLUMNS);
    grow(bench, "1,000 fresh restarts with N MB of static arrays", 10, |size| {
        let puppet = format!("p = ./statics\n globals = 'fresh'\n define = ['MEGABYTES={size}']\n");
        bench.write("scale/statics.hwl", &(puppet + "run:\n for i in 0..1000:\n  p\n"));
        bench.must(&format!("henson build scale/statics.hwl --mpi none -o statics{size}"));
        format!("./statics{size}")
    });
    for (name, shape, size) in [
        ("5,000 saves and loads of each of N names made at run time", "names", 100),
        ("A queue of N numbers", "queue", 1_000_000),
        ("An uneven tree of flows with N leaves of 5 µs", "tree", 10_000),
        ("Nested fans with N items of 0.5 µs", "fans", 100_000),
        ("40 steps that each make an array of N numbers", "values", 1_000_000),
    ] {
        grow(bench, name, size, |size| format!("./shapes --threads 2 shape={shape} n={size}"));
    }
    bench.must("cc -O2 scale/shifts.c scale/arrays.c -o shifts");
    grow(bench, "The same by hand in C, in two arrays", 1_000_000, |size| {
        format!("./shifts {size}")
    });
    grow(bench, "The nested fans on N threads", 2, |size| {
        format!("./shapes --threads {size} shape=fans n=1000000")
    });
    grow(bench, "200 steps of N strided floats from each of 2 ranks to 1", 100_000, |size| {
        format!("mpiexec.mpich -n 3 ./stream.static -p a=2 steps=100 count={size} stride=3")
    });
    grow(bench, "A million passes over N puppets", 5, |size| {
        format!("{} passes=1000000", puppets(bench, size))
    });
}

/// Builds a loop over so many puppets, and gives its executable.
fn puppets(bench: &Bench, count: usize) -> String {
    let (declared, called): (String, String) =
        (1..count).map(|i| (format!("p{i} = ./follower 0\n"), format!(" p{i}\n"))).unzip();
    bench.write(
        &format!("puppets{count}.hwl"),
        &format!("p = ./leader $passes\n{declared}world while p:\n p\n{called}"),
    );
    bench.must(&format!("henson build puppets{count}.hwl --mpi none"));
    format!("./puppets{count}")
}

pub fn commands(bench: &Bench) {
    table("The other commands", &COLUMNS);
    for (name, size, command) in [
        ("`check`, N statements of HWL", 1000, "check long#.hwl"),
        ("`check`, N statements of TOML", 1000, "check long#.toml"),
        ("`explain`, N statements", 1000, "explain long#.hwl"),
        ("`convert`, N statements", 1000, "convert long#.hwl"),
        ("`graph`, N statements", 100, "graph long#.hwl -o long.svg"),
    ] {
        grow(bench, name, size, |size| {
            write_long(bench, size);
            bench.must(&format!("henson convert long{size}.hwl > long{size}.toml"));
            format!("henson {}", command.replace('#', &size.to_string()))
        });
    }
    grow(bench, "`check`, a chain of N flows", 1000, |size| {
        let flows =
            (1..size).map(|i| format!("flow f{i}(x: i64) -> y: i64:\n y = f{}(x)\n", i - 1));
        let last = format!(
            "flow f0(x: i64) -> y: i64:\n y = x\nrun:\n z = f{}(1)\n print(\"{{z}}\")\n",
            size - 1
        );
        bench.write(&format!("chain{size}.hwl"), &String::from_iter(flows.chain([last])));
        format!("henson check chain{size}.hwl")
    });
    bench.must("henson build constructs.hwl --mpi none -o in-hwl");
    grow(bench, "`trace -o`, N events", 100_000, |size| {
        bench.must(&format!("./in-hwl shape=fan n={size} --trace {size}.json"));
        format!("henson trace {size}.json -o replay.html")
    });
}

pub fn builds(bench: &Bench) {
    table("Builds, after the workflow's file has changed", &COLUMNS);
    let rebuild = |name: String| {
        bench.must(&format!("henson build {name}.hwl --mpi none"));
        format!(
            "sed -i \"/^param stamp/d; 1i param stamp = $(date +%s%N)\" {name}.hwl && henson build {name}.hwl --mpi none"
        )
    };
    grow(bench, "N puppets", 5, |size| rebuild(puppets(bench, size)));
    grow(bench, "A puppet of N source files", 50, |size| {
        (1..size).for_each(|i| {
            bench.write(
                &format!("sources{size}/{i}.c"),
                &format!("int f{i}(int x) {{ return x + {i}; }}\n"),
            )
        });
        bench.write(&format!("sources{size}/main.c"), "int main(void) { return 0; }\n");
        bench.write(&format!("files{size}.hwl"), &format!("p = ./sources{size}\nrun:\n p\n"));
        rebuild(format!("files{size}"))
    });
    grow(bench, "N statements", 200, |size| {
        write_long(bench, size);
        rebuild(format!("long{size}"))
    });
}
