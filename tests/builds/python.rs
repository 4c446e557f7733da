//! Puppets in Python.

use crate::c;
use henson_tests::{Case, Run};

/// Debian's, which has NumPy and an mpi4py for Open MPI.
pub const OPTIONS: &str = "--mpi openmpi --python /usr/bin/python3";

fn run(case: &Case, arguments: &str) -> Run {
    case.henson(&format!("build w.hwl {OPTIONS}")).succeeds();
    case.shell(&format!("timeout 60 \"$HENSON\" run w.hwl {OPTIONS} {arguments}"))
}

#[test]
fn values_pass_both_ways_and_arrays_are_not_copied() {
    let before = c(r#"int main() {
      static double pairs[] = {1, -1, 2, -2}; static int counts[] = {7, 8};
      henson_save_array("pairs", pairs, 8, 2, 16), henson_save_array("counts", counts, 4, 2, 4);
      henson_save_int("t", -3), henson_save_float("half", 0.5);
      henson_yield();
      int n; double* grid; size_t size, count, stride;
      henson_load_int("n", &n), henson_load_array("grid", (void**)&grid, &size, &count, &stride);
      printf("c %g %d %g %zu\n", pairs[2], n, grid[1], count);
      grid[5] = 50;
      henson_yield();
    }"#);
    let script = r#"
        import sys
        import numpy as np
        import pyhenson as h
        print(sys.argv[1:], __name__, h.get("t"), h.get("half"), h.get("counts"), h.exists("nope"))
        h.get("pairs")[1] = 20
        grid = np.arange(6.0).reshape(2, 3)
        h.add("grid", grid), h.add("n", 4), h.add("text", "é"), h.add("x", 2), h.add("back", grid[0, ::-1])
        h.create_queue("q")
        for value in 1, 2.5, "three", np.float32(4), [5, 6], True:
            h.add("q", value)
        print([str(h.get("q")) for _ in range(6)], h.queue_empty("q"))
        h.yield_()
        print(grid[1, 2], h.get("grid").shape, np.shares_memory(grid, h.get("grid")), h.get("text"))
        h.get("grid").shape = 6
        print(h.get("grid").shape, h.get("pairs", "i8").dtype, h.get("pairs").dtype)
        h.add("grid", np.ones(2))
        print(h.get("grid"))
        h.clear()
        for wrong in lambda: h.get("t"), lambda: h.add("z", np.zeros(1, complex)):
            try:
                wrong()
            except (LookupError, TypeError) as error:
                print(str(error).split(";")[0])
        "#;
    let workflow = "
        a = ./a
            writes = ['counts: [i32]']
        p = ./p one two
            writes = ['x: f64', 'back: [f64]']
        run:
            a
            p
            a
            print(\"{x} {back}\")
            p
        ";
    run(&Case::new(&[("a.c", &before), ("p.py", script), ("w.hwl", workflow)]), "").prints(
        "
        ['one', 'two'] __main__ -3 0.5 [7 8] False
        ['1', '2.5', 'three', '4.0', '[5 6]', 'True'] True
        c 20 4 1 6
        2 [2.0, 1.0, 0.0]
        50.0 (2, 3) True é
        (2, 3) int64 float64
        [1. 1.]
        nothing has been saved as `t`
        `z` is of type complex128
        ",
    );
}

#[test]
fn two_scripts_take_turns_each_with_its_own_state_and_its_group() {
    // A callback from C takes the GIL by itself, and must find its own puppet's thread state.
    let script = "
        import ctypes, sys
        import pyhenson as h
        from mpi4py import MPI
        import helper
        def deep(n):
            return deep(n - 1) if n else h.yield_()
        with open(f'{sys.argv[1]}.txt', 'w') as log:
            for turn in range(helper.TURNS):
                own = ctypes.PYFUNCTYPE(ctypes.c_int)(lambda: turn)()
                total = MPI.COMM_WORLD.allreduce(1)
                log.write(sys.argv[1])
                if MPI.COMM_WORLD.rank == 0:
                    print(sys.argv[1], own, total, sys.modules['__main__'].helper.TURNS, h.stop())
                deep(50)
        ";
    let workflow = "
        a = ./p.py a
            sources = ['one/helper.py']
        b = ./p.py b
            sources = ['two/helper.py']
        pair while a:
            a
            b
        rest:
            x = 0
        ";
    let case = Case::new(&[
        ("p.py", script),
        ("one/helper.py", "TURNS = 2\n"),
        ("two/helper.py", "TURNS = 99\n"),
        ("w.hwl", workflow),
    ]);
    run(&case, "-n 3 -- -p pair=2")
        .prints("a 0 2 2 False\nb 0 2 99 False\na 1 2 2 False\nb 1 2 99 False\nb 2 2 99 True\nb 3 2 99 True");
    assert_eq!(case.read("b.txt"), "bbbb");
}

#[test]
fn a_script_restarts_exits_and_fails_as_a_program_does() {
    let script = "
        import atexit, sys
        runs = globals().get('runs', 0) + 1
        print(sys.argv[1], runs)
        class Cyclic:
            log = open('log', 'a')
        Cyclic.log.write('.')
        def check(word):
            if word == 'bad':
                raise ValueError('no good')
        check(sys.argv[1])
        atexit.register(lambda: print('end', runs))
        sys.exit(3)
        ";
    let workflow = "
        param word = \"fresh\"
        kept = ./p kept
            ok_codes = [3]
        fresh = ./p $word
            ok_codes = [3]
            globals = 'fresh'
        global show
            command = ['wc', '-c', 'log']
        run:
            fresh
            fresh
            show
            kept
            kept
        ";
    let case = Case::new(&[("p.py", script), ("w.hwl", workflow)]);
    run(&case, "").prints("fresh 1\nend 1\nfresh 1\nend 1\n2 log\nkept 1\nkept 2\nend 2\nend 2");
    let failed = case.shell("rm p.py && timeout 60 ./w word=bad");
    failed
        .fails("puppet `fresh`: it raised an exception\nTraceback")
        .says("p.py\", line 9, in check\n    raise ValueError('no good')");
    assert!(!failed.stderr.contains("<henson>"), "{failed:?}");

    case.write("p.py", "print(\n");
    case.henson(&format!("build w.hwl {OPTIONS}"))
        .fails("SyntaxError")
        .says("the Python of `kept`");
    case.henson(&format!("build w.hwl {OPTIONS} --static")).fails("its Python puppets run in");
    case.write("w.hwl", "global f(x: i32) = ./p.py\nrun:\n  f(1)\n");
    case.henson("check w.hwl").fails("a step cannot be in Python");
}

#[test]
fn an_mpi4py_for_another_mpi_is_refused() {
    let case =
        Case::new(&[("p.py", "from mpi4py import MPI\n"), ("w.hwl", "p = ./p\nworld:\n  p\n")]);
    case.henson("run w.hwl --mpi mpich --python /usr/bin/python3")
        .fails("build with `--mpi openmpi`");
}
