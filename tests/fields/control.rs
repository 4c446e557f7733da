//! `receive` as a statement, and `break`.

use crate::c;
use henson_tests::{Case, Mpi, root};

/// `counter NAME STEPS` saves `t`, from 0, and says how it ends.
fn counter() -> String {
    c(r#"int main(int argc, char** argv) {
      int t = 0;
      for (; t < atoi(argv[2]) && !henson_stop(); ++t) henson_save_int("t", t), henson_yield();
      printf("%s ends at %d%s\n", argv[1], t, henson_stop() ? ", stopped" : "");
    }"#)
}

#[test]
fn break_gives_the_sequential_result() {
    let long = "        total += 1\n".repeat(150);
    let script = format!(
        r#"
param forever = 4000000000000000000
pure square(x: i64) -> i64 = ./steps.c
sim = ./counter sim 6
    writes = ["t: i32"]
echo = ./echo

flow first_above(x: [i64], limit: i64) -> found: i64:
    found = -1
    for value in x:
        if value > limit:
            found = value
            break

run:
    # But for its `break`, this loop would run in parallel.
    squares = zeros(i64, 8)
    total = 0
    for i in 0..forever:
        squares[i] = square(i)
        total += square(i)
        if i == 4:
            break
        total += 100
    print("{{squares}} {{total}} {{first_above(squares, 3)}} {{first_above(squares, 99)}}")

    # The outer items are still independent, also where they claim elements at run time.
    roots = zeros(i64, 6)
    for i in 0..6:
        k = 0
        while true:
            if square(k) >= 10 * i:
                break
            else:
                next = k + 1
            k = next
        roots[i] = k
    starts = [0, 2, 5, 6]
    marks = zeros(i64, 6)
    fan i in 0..3:
        for j in starts[i]..6:
            if j == starts[i + 1]:
                break
            marks[j] = square(i + 1)
    print("{{roots}} {{marks}}")

    # The condition is not evaluated again, where it would be out of range.
    k = 0
    while square(marks[k]) > 0:
        k += 1
        if k == len(marks):
            break
    for i in 0..3:
        for j in 0..3:
            if j > i:
                break
            k += 10
        if i == 1:
            break
    print("{{k}}")

    for i in 0..2:
        for j in 0..2:
            while true:
                k += 1
                break
    kept = [k]
    print("{{kept}}")
    for i in 0..5:
        fresh = [i, i]
        if i == 2:
            kept = fresh
            break
        print("{{fresh}}")
    for i in 0..5:
        choice:
            run:
                for j in 0..3:
                    break
                if i == 0:
                    fail("not yet")
                if i == 2:
                    break
                print("first {{i}}")
            print("second {{i}}")
    pipe i in 0..3:
        run:
            n = 0
            for j in 0..forever:
                if j > i:
                    break
                n += square(j)
        print("{{kept}} {{n}}")

    # This block is long enough to be cut into closures.
    total = 0
    for i in 0..5:
        if i == 3:
            break
{long}        if i == 1:
            break
{long}    print("{{total}}")

    # The puppet stays suspended, and the next loop goes on with it.
    while sim:
        sim
        *echo
        if t == 1:
            break
        echo
    while sim:
        sim
        if t == 99:
            break
        print("t {{t}}")
    while sim:
        sim
        break
"#
    );
    let echo = c(
        r#"int main() { for (int n = 0; !henson_stop(); henson_yield()) printf("echo %d\n", n++); }"#,
    );
    let steps = "long square(long x) { return x * x; }";
    let files =
        [("w.hwl", &*script), ("counter.c", &counter()), ("echo.c", &echo), ("steps.c", steps)];
    let case = Case::new(&files);
    let program = case.build("w.hwl", Mpi::None);
    program.always_prints(
        "",
        "
        [0, 1, 4, 9, 16, 0, 0, 0] 430 4 -1
        [0, 4, 5, 6, 7, 8] [1, 1, 4, 4, 4, 9]
        36
        [40]
        [0, 0]
        [1, 1]
        second 0
        first 1
        [2, 2] 0
        [2, 2] 1
        [2, 2] 5
        450
        echo 0
        echo 1
        echo 2
        echo 3
        echo 4
        t 2
        t 3
        t 4
        t 5
        sim ends at 6
        sim ends at 1, stopped",
    );
    let schedule = program.run("--explain").stdout;
    let remark = |head: &str| schedule.lines().find(|line| line.contains(head)).unwrap();
    assert!(remark("for i in 0..forever").ends_with("in order: an item may `break`"), "{schedule}");
    assert!(remark("for i in 0..6").contains("items in parallel"), "{schedule}");
    assert!(schedule.contains("while true:"), "{schedule}");
    assert!(remark("fan i in 0..3").contains("first checks"), "{schedule}");

    case.henson("convert w.hwl -o w.toml").succeeds();
    case.henson("explain w.toml").prints(&case.henson("explain w.hwl").stdout);
    assert!(case.henson("graph w.toml").succeeds().stdout.contains("break"));
    program.run("--trace w.trace").succeeds();
    assert!(case.henson("trace w.trace").succeeds().stdout.contains("square"));
}

#[test]
fn a_step_named_break_or_write_keeps_its_meaning() {
    let script = r#"
        global break() = ./steps.c
            symbol = "pause_here"
        global write(text: str) = ./steps.c
            symbol = "show"
        run:
            for i in 0..2:
                break
                write("{i}.txt")"#;
    let steps = c(
        r#"void pause_here(void) { puts("pause"); } void show(const char* text) { puts(text); }"#,
    );
    let case = Case::new(&[("w.hwl", script), ("steps.c", &steps)]);
    case.build("w.hwl", Mpi::None).run("").prints("pause\n{i}.txt\npause\n{i}.txt");
}

#[test]
fn groups_answer_each_other() {
    // Each value has a type that follows from the reply before it.
    let a = r#"
a:
    one = 1
    send(b, one)
    receive(b)
    three = [two, two]
    send(b, three)
    receive(b)
    five = len(four)
    send(b, five)
    receive(b)
    print("a: {six}")
    t = 0
    while sim:
        sim
        if t == 4 && rank == 0:
            break
        send(c, t)
"#;
    let b = r#"
b:
    ranks = 1
    receive(a)
    two = one as f64 / 2.0
    send(a, two)
    receive(a)
    four = format("{three}")
    send(a, four)
    receive(a)
    six = five > 3
    send(a, six)
    for i in 0..extra:
        receive(a)
"#;
    let head = r#"
param extra = 0
sim = ./counter sim 9
    writes = ["t: i32"]
c:
    ranks = 1
    while receive(a):
        if t == 1:
            break
    receive(a)
    print("c: {t}")
"#;
    let case = Case::new(&[
        ("ab.hwl", &[head, a, b].concat()),
        ("ba.hwl", &[head, b, a].concat()),
        ("counter.c", &counter()),
    ]);
    case.henson("check ab.hwl").succeeds();
    let program = case.build("ba.hwl", Mpi::Mpich);
    program.on(3, "").prints_sorted("a: true\nc: 2\nsim ends at 5, stopped");
    program.on(3, "extra=1").fails("`receive(a)` waits for a step, but `a` sends no more");
}

#[test]
fn ranks_may_leave_a_puppets_loop_in_different_ways() {
    let script = r#"
        sim = ./counter sim 3
            writes = ["t: i32"]
        other = ./counter other 9
        world:
            passes = 0
            while sim:
                sim
                if rank == 1:
                    break
                other
                passes += 1
            all = gather(passes)
            if rank == 0:
                print("passes {all}")"#;
    let case = Case::new(&[("w.hwl", script), ("counter.c", &counter())]);
    let run = case.build("w.hwl", Mpi::Mpich).on(2, "");
    assert_eq!(run.succeeds().lines("passes"), ["passes [3, 0]"]);
}

#[test]
fn the_macro_has_break_receive_and_write() {
    let text = r#"
        #[henson::workflow]
        mod w {
            #[group]
            fn a() {
                let mut x = 1;
                loop {
                    send(b, x);
                    receive(b);
                    if y > 50 {
                        break;
                    }
                    x = y + 1;
                }
                for i in 0..9 {
                    let i = 10 * i;
                    let pair = vec![i, x];
                    write("pair-{i}.vti", &pair);
                    if i == 10 {
                        break;
                    }
                }
                // This loop needs nothing of the workflow, so it stays Rust's own.
                let mut wrapped = 250_u8;
                while wrapped != 0 {
                    match wrapped.wrapping_add(4) {
                        2 => break,
                        next => wrapped = next,
                    }
                }
                println!("{x} {y} {wrapped}");
            }

            #[group]
            fn b() {
                while receive(a) {
                    let y = 3 * x;
                    send(a, y);
                    if y > 50 {
                        break;
                    }
                }
            }
        }
        fn main() -> std::process::ExitCode {
            w::main()
        }"#;
    let case = Case::new(&[("w.rs", text)]);
    case.build("w.rs", Mpi::Mpich).on(2, "").prints("40 120 254");
    case.shell("ls pair*; grep -ao 'Name=\"[^\"]*\"' pair-10.vti")
        .prints("pair-0.vti\npair-10.vti\npair.pvd\nName=\"pair\"");
}

#[test]
fn two_solvers_that_exchange_a_boundary_match_a_single_one() {
    let case = Case::new(&[]);
    let folder = root().join("workflows/boundary");
    let expected = std::fs::read_to_string(folder.join("expected.txt")).unwrap();
    case.build(folder.join("single.hwl"), Mpi::None).run("").prints(&expected);
    case.build(folder.join("halves.hwl"), Mpi::Mpich).on(2, "").prints(&expected);
    let cells = |name: &str| {
        let bytes = std::fs::read(case.folder.join(name)).unwrap();
        bytes[bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1..].to_vec()
    };
    let single = cells("single.npy");
    assert!(
        single.len() == 8 * 32 * 32 && single == [cells("lower.npy"), cells("upper.npy")].concat()
    );
    let exact = |index: usize| {
        let x = (index + 1) as f64 / 33.0;
        x * (std::f64::consts::PI * x).sin()
    };
    for (index, cell) in single.as_chunks().0.iter().enumerate() {
        assert!((f64::from_le_bytes(*cell) - exact(index / 32) * exact(index % 32)).abs() < 1e-3);
    }
}
