//! Loops whose items depend on each other, on two threads, beside OpenMP and StarPU.

use crate::bench::{Bench, OPENMP, duration, number, ratio, row, table};
use crate::steps::length_for;

/// The nanoseconds of a cell, in each row.
const CELLS: [f64; 3] = [500.0, 1700.0, 17_000.0];
/// The rows of a tile, and the tiles along one side of the matrix.
const TILINGS: [(u32, u32); 5] = [(8, 64), (16, 56), (32, 32), (64, 16), (128, 10)];

pub fn cells(bench: &Bench) {
    bench.run_or_panic(
        "cd graphs && henson build cells.hwl --mpi none -o cells.static && cc -O2 -fopenmp cells.c cell.c -o cells",
    );
    table(
        "Cells that depend on their neighbours, on two threads: speed-up over the plain loops",
        &[
            "Shape",
            "A cell",
            "Henson, in a matrix",
            "Henson, in one row",
            "In Rust",
            "OpenMP `depend`",
            "OpenMP `for`",
        ],
    );
    for (name, shape, width) in
        [("A stencil of 8 uneven cells", "stencil", 8), ("A wavefront, 64 wide", "wavefront", 64)]
    {
        for nanos in CELLS {
            let rounds = (1e8 / nanos) as i64 / width;
            let in_c = |way, rounds, length| {
                format!("{OPENMP} graphs/cells {shape} {way} {rounds} {width} {length}")
            };
            let length = length_for(nanos, |length| {
                number(&bench.run_or_panic(&in_c("plain", rounds / 8, length)), "")
            });
            let ours = |keeps_rounds| {
                format!(
                    "graphs/cells.static --threads 2 shape={shape} keeps_rounds={keeps_rounds} rounds={rounds} width={width} length={length}"
                )
            };
            let in_rust = format!(
                "../cells-in-rust --threads 2 shape={shape} rounds={rounds} width={width} length={length}"
            );
            let [plain, tasks, barriers] =
                ["plain", "depend", "for"].map(|way| in_c(way, rounds, length));
            let times = bench
                .agreeing([plain, ours(true), ours(false), in_rust, tasks, barriers].map(Some));
            let gains = times[1..].iter().map(|time| ratio(times[0], *time));
            row(name, [duration(times[0])].into_iter().chain(gains));
        }
    }
}

pub fn cholesky(bench: &Bench) {
    bench.run_or_panic(
        "cd graphs && henson build cholesky.hwl --mpi none -o cholesky.static && cc -O3 -falign-loops=64 -c tiles.c",
    );
    let build = |name: &str, flags: &str| {
        bench.shell(&format!("cd graphs && cc -O2 cholesky.c tiles.o {flags} -lm -o {name}"))
    };
    build("plain", "").and(build("openmp", "-fopenmp")).expect("GCC has OpenMP");
    let has_starpu = build("starpu", "-DSTARPU $(pkg-config --cflags --libs starpu-1.3)").is_ok();
    table(
        "A tiled Cholesky factorisation on two threads: speed-up over the plain loops",
        &["Layout", "Tiles", "A task", "Henson", "OpenMP `depend`", "StarPU"],
    );
    for (name, layout) in [("One matrix", "matrix"), ("An array of tiles", "tiles")] {
        for (b, tiles) in TILINGS {
            let peer = |program: &str| format!("{program} {layout} {tiles} {b}");
            let starpu =
                "STARPU_HOME=. STARPU_SILENT=1 STARPU_NCPU=2 STARPU_SCHED=lws graphs/starpu";
            let times = bench.agreeing([
                Some(peer("graphs/plain")),
                Some(format!(
                    "graphs/cholesky.static --threads 2 layout={layout} tiles={tiles} b={b}"
                )),
                Some(peer(&format!("{OPENMP} graphs/openmp"))),
                has_starpu.then(|| peer(starpu)),
            ]);
            let tasks = f64::from(tiles * (tiles + 1) * (tiles + 2) / 6);
            let sizes = [
                format!("{tiles} × {tiles} of {b} × {b}"),
                duration(times[0].map(|nanos| nanos / tasks)),
            ];
            let gains = times[1..].iter().map(|time| ratio(times[0], *time));
            row(name, sizes.into_iter().chain(gains));
        }
    }
}
