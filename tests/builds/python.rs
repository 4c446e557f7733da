//! Puppets in Python.

use crate::c;
use henson_tests::{Case, Run};

/// The options that choose the system's Python, which has NumPy and an mpi4py for Open MPI.
pub const OPTIONS: &str = "--mpi openmpi --python /usr/bin/python3";

fn run(case: &Case, arguments: &str) -> Run {
    case.henson(&format!("build w.hwl {OPTIONS}")).succeeds();
    case.shell(&format!("timeout 60 \"$HENSON\" run w.hwl {OPTIONS} {arguments}"))
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "numpy")),
    ignore = "needs Open MPI, libpython and NumPy"
)]
fn values_pass_both_ways_and_arrays_are_not_copied() {
    let before = c(r#"int main() {
      static double pairs[] = {1, -1, 2, -2}; static int counts[] = {7, 8};
      henson_save_array("pairs", pairs, 8, 2, 16), henson_save_array("counts", counts, 4, 2, 4);
      henson_save_array("bare", (void*)counts, 4, 2, 4);
      henson_save_int("t", -3), henson_save_float("half", 0.5);
      henson_yield();
      int n; double* grid; size_t size, count, stride;
      henson_load_int("n", &n), henson_load_array("grid", (void**)&grid, &size, &count, &stride);
      printf("c %g %d %g %zu\n", pairs[2], n, grid[1], count);
      grid[5] = 50;
      henson_load_array("corners", (void**)&grid, &size, &count, &stride), grid[2] = 30;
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
        h.add("corners", grid[:, ::2]), h.create_queue("q")
        for value in 1, 2.5, "three", np.float32(4), [5, 6], True:
            h.add("q", value)
        print([str(h.get("q")) for _ in range(6)], h.queue_empty("q"))
        h.yield_()
        print(grid[1], h.get("grid").shape, np.shares_memory(grid, h.get("grid")), h.get("text"))
        h.get("grid").shape = 6
        print(h.get("grid").shape, h.get("bare", "u4").dtype, h.get("pairs").dtype)
        h.add("grid", np.ones(2))
        print(h.get("grid"))
        for wrong in lambda: h.get("bare"), h.clear, lambda: h.get("t"), lambda: h.add("z", np.zeros(1, "f2")):
            try:
                wrong()
            except (LookupError, TypeError) as error:
                print(str(error).split(";")[0])
        "#;
    let workflow = "
        a = ./a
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
        [30.  4. 50.] (2, 3) True é
        (2, 3) uint32 float64
        [1. 1.]
        `bare` has elements of 4 bytes, of no known type
        nothing has been saved as `t`
        `z` is of type float16
        ",
    );
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "mpi4py")),
    ignore = "needs Open MPI, libpython and mpi4py"
)]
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
#[cfg_attr(not(all(has = "openmpi", has = "python")), ignore = "needs Open MPI and libpython")]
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
    case.henson(&format!("build w.hwl {OPTIONS} --static")).fails("its Python runs in");
    case.write("w.hwl", "pure f(x: i32) = ./p.py\nrun:\n  f(1)\n");
    case.henson("check w.hwl").fails("a step in Python is global");
}

#[test]
#[cfg_attr(not(all(has = "python", has = "mpi4py")), ignore = "needs libpython and mpi4py")]
fn an_mpi4py_for_another_mpi_is_refused() {
    let case =
        Case::new(&[("p.py", "from mpi4py import MPI\n"), ("w.hwl", "p = ./p\nworld:\n  p\n")]);
    case.henson("run w.hwl --mpi mpich --python /usr/bin/python3")
        .fails("build with `--mpi openmpi`");
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "numpy")),
    ignore = "needs Open MPI, libpython and NumPy"
)]
fn a_view_ends_at_a_yield_wherever_it_is_kept() {
    let script = r#"
        import collections, types
        import numpy as np
        import pyhenson as h
        class Holder:
            __slots__ = ["slot"]
        def outcome(use):
            try:
                return str(use())
            except RuntimeError as error:
                return " ".join(str(error).split()[:5])
        def suspended(view):
            yield
            yield view + 1
        def turn():
            local, closed = h.get("u")[1:], h.get("u")
            h.yield_()
            return lambda part=local: part[0], lambda: np.sum(closed)
        u = h.get("u")
        u *= 2
        h.add("tail", u[1:]), h.add("u", u[::-1])
        print(u, h.get("u"))
        copy, u = u.copy(), h.get("u")
        kept, pair, raw = [{"deep": u.reshape(3, 1)}], (1, np.ma.array(u)), memoryview(u)
        spare, holder, Holder.shared = types.SimpleNamespace(u=u), Holder(), u.T
        holder.slot, queue, later = u, collections.deque([u]), suspended(u)
        next(later)
        uses = *turn(), lambda: u + 1, lambda: kept[0]["deep"].shape, lambda: len(pair[1]), lambda: raw[0]
        uses += lambda: str(spare.u), lambda: holder.slot[0], lambda: -Holder.shared, lambda: np.array(queue[0]), lambda: next(later)
        print({outcome(use) for use in uses}, copy, h.get("tail"))
        elements = iter(h.get("u"))
        print(outcome(h.yield_))
        "#;
    let workflow = "
        p = ./p
            reads = ['u: [f64]']
            globals = 'fresh'
        run:
            u = [1.0, 2.0, 3.0]
            p
            p
        ";
    run(&Case::new(&[("p.py", script), ("w.hwl", workflow)]), "").prints(
        "
        [2. 4. 6.] [6. 4. 2.]
        {'this view of `u` ended'} [2. 4. 6.] [4. 6.]
        something still holds a view
        ",
    );
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "matplotlib")),
    ignore = "needs Open MPI, libpython and Matplotlib"
)]
fn scripts_that_share_a_process_do_what_they_do_alone() {
    let script = r#"
        import atexit, logging, os, random, sys, threading, time, warnings
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        import pyhenson as h
        from parts import helper
        name = sys.argv[1]
        print(name, "starts", os.environ.get("MINE"), hasattr(np, "mine"), np.get_printoptions()["precision"], sys.getrecursionlimit())
        os.environ["MINE"] = np.mine = name
        np.set_printoptions(precision=len(name)), sys.setrecursionlimit(500 + len(name))
        random.seed(len(name)), np.random.seed(len(name)), warnings.simplefilter("error" if name == "a" else "ignore")
        logging.basicConfig(stream=sys.stdout, format=name + " logs %(message)s", level=logging.INFO)
        out = open(name + ".txt", "a")
        atexit.register(lambda: print(name, "ends", helper.calls))
        for turn in range(2):
            h.yield_()
            helper.calls.append(name)
            logging.info("%s %s %s %s", os.environ["MINE"], np.mine, random.random(), np.random.rand(1))
            print(name, sys.getrecursionlimit(), warnings.filters[0][0])
        pool = ThreadPoolExecutor()
        pool.submit(time.sleep, 0.01)
        threading.Thread(target=lambda: (time.sleep(0.05), out.write(name))).start()
        threading.Thread(target=lambda: (time.sleep(0.3), print(name, "is too late")), daemon=True).start()
        if name == "c":
            import kiwisolver
        "#;
    let workflow = "
        param second = \"bb\"
        a = ./p a
            globals = 'fresh'
        b = ./p $second
            globals = 'fresh'
        global nap
            command = ['sh', '-c', 'sleep 0.3; cat a.txt bb.txt > seen']
        run:
            for i in 0..6:
                a
                b
            nap
        ";
    let case =
        Case::new(&[("p.py", script), ("parts/helper.py", "calls = []\n"), ("w.hwl", workflow)]);
    let together = run(&case, "");
    assert_eq!(case.read("seen"), "aabbbb");
    let path = henson_tests::root().join("include");
    for name in ["a", "bb"] {
        let alone = case.shell(&format!("PYTHONPATH={path:?} /usr/bin/python3 -B p.py {name}"));
        assert_eq!(together.succeeds().lines(name), alone.succeeds().lines(name).repeat(2));
    }
    case.shell("timeout 60 ./w second=c")
        .fails("`kiwisolver` has compiled code, which keeps its state");
    case.write("parts/helper.py", "import pyhenson\npyhenson.share('kiwisolver')\ncalls = []\n");
    case.shell("timeout 60 ./w second=c").succeeds();
}
