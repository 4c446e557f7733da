//! Runs of many shapes, at one size and at ten times that.

use crate::bench::{Bench, table};
use crate::growth::{COLUMNS, grow};
use crate::inputs;

pub fn runs(bench: &Bench) {
    bench.run_or_panic("henson build scale/shapes.hwl --mpi none -o shapes && henson build stream.hwl --mpi mpich -o stream.static");
    table("Whole runs, on two threads", &COLUMNS);
    grow(bench, "1,000 fresh restarts with N MB of static arrays", 10, |size| {
        let puppet = format!("p = ./statics\n globals = 'fresh'\n define = ['MEGABYTES={size}']\n");
        bench.write("scale/statics.hwl", &(puppet + "run:\n for i in 0..1000:\n  p\n"));
        bench.run_or_panic(&format!("henson build scale/statics.hwl --mpi none -o statics{size}"));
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
    bench.run_or_panic("cc -O2 scale/shifts.c scale/arrays.c -o shifts");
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
        let name = inputs::puppets(bench, size, 0);
        bench.run_or_panic(&format!("henson build {name}.hwl --mpi none"));
        format!("./{name} passes=1000000")
    });
}
