//! Shaped arrays in the language.

use crate::c;
use henson_tests::{Case, Mpi};

/// A flow that numbers the cells of an array, as `10 * j + i`.
const NUMBERED: &str = "
flow numbered(ny: i64, nx: i64) -> u: [i64; _, _]:
    u = zeros(i64, ny, nx)
    for j in 0..ny:
        for i in 0..nx:
            u[j, i] = 10 * j + i
";

fn case(files: &[(&str, &str)]) -> Case {
    let case = Case::new(files);
    case.write("w.hwl", &(NUMBERED.to_owned() + &case.read("w.hwl")));
    case
}

#[test]
fn elements_and_sections_follow_numpy() {
    let steps = "
        void negate(long* x, long n) { for (long k = 0; k < n; ++k) x[k] = -x[k]; }
        void add(const long* x, long* y, long n) { for (long k = 0; k < n; ++k) y[k] += x[k]; }";
    let script = r#"
        param wrong = 0
        local negate(inout x: [i64], n: i64 = len(x)) = steps.c
        local add(x: [i64], inout y: [i64], n: i64 = len(x)) = steps.c
        flow transposed(a: [i64; _, _], out t: [i64; shape(a)[1], shape(a)[0]]):
            for j in 0..shape(a)[0]:
                t[.., j] = a[j]
        flow swap(inout a: [i64; _, 2], inout b: [i64; _, 2]):
            kept = copy(a)
            a = b
            b = kept
        flow corner(a: [i32; _, _]) -> last: i32:
            last = a[shape(a)[0] - 1, shape(a)[1] - 1]
        run:
            u = numbered(3, 4)
            print("{u} {} {} {} {} {}", shape(u), len(u), sum(u), min(u[1.., 2..]), max(u[..2, ..3]))
            print("{} {} {} {u[1..3, 1..3][1, 0]} {}", u[1], u[.., 2], u[1..1, ..], u[0..=1, 3][1])
            t = transposed(u)
            print("{t} {}", corner(u))
            v = u
            v[1.., 1..] = v[..2, ..3]
            v[0, ..] = [5, 6, 7, 8]
            v[2, 0] += 100
            print("{v}")
            v[..2, ..] = v[1.., ..]
            v[.., 0] = v[0, 1..]
            negate(v[.., 1..3])
            print("{v}")
            v = u
            add(v[0, ..3], v[0, 1..])
            swap(v[1.., ..2], v[1.., 2..])
            transposed(v[.., ..3], v[.., ..3])
            print("{v}")
            v[1.., 1..3] = 7
            v[0] = u[0, 1]
            line = zeros(f32, 3)
            line[1..] = 1
            print("{v} {line}")
            cube = zeros(i64, 2, 3, 4)
            cube[1] = u
            cube[0, .., 3] = cube[1, .., 0]
            for plane in cube:
                print("{} {}", shape(plane), plane[.., 3])
            rows = zeros(i64, 0, 2)
            fan j in 0..3:
                rows = concat(rows, u[j..j + 1, 1..3])
            print("{rows} {} {}", concat(u[0], 9, u[1, ..1]), shape(concat(u, u, u)))
            choice:
                run:
                    u[1..3, 1..3] = zeros(i64, 2, 2)
                    u[0, 0] = 7
                    negate(u[.., 3])
                    fail("no")
                print("{u}")
            queue(q)
            push(q, u[1.., 2..])
            print("{}", pop(q))
            if wrong == 1:
                print("{}", u[3, 0])
            if wrong == 2:
                u[1, 2..5] = [1, 2, 3]
            if wrong == 3:
                u[..2, ..3] = t[..3, ..2]
            if wrong == 4:
                swap(u[.., ..2], u[1.., 1..3])
            if wrong == 5:
                swap(u, v)
            if wrong == 6:
                u = concat(u, t)
            if wrong == 7:
                u = zeros(i64, 0, 1 << 40 << 22)
            if wrong == 8:
                fan k in 0..2:
                    u[k * k..k * k + 2, k * k + 1] = [1, 2]
                    u[2 - k * k, 1..] = [1, 2, 3]
        "#;
    let case = case(&[("w.hwl", script), ("steps.c", &c(steps))]);
    let program = case.build("w.hwl", Mpi::None);
    program.always_prints(
        "",
        "
        [[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]] [3, 4] 12 138 12 12
        [10, 11, 12, 13] [2, 12, 22] [] 21 13
        [[0, 10, 20], [1, 11, 21], [2, 12, 22], [3, 13, 23]] 23
        [[5, 6, 7, 8], [10, 0, 1, 2], [120, 10, 11, 12]]
        [[0, 0, -1, 2], [1, -10, -11, 12], [2, -10, -11, 12]]
        [[0, 12, 22, 5], [1, 13, 23, 11], [3, 10, 20, 21]]
        [[1, 1, 1, 1], [1, 7, 7, 11], [3, 7, 7, 21]] [0.0, 1.0, 1.0]
        [3, 4] [0, 10, 20]
        [3, 4] [3, 13, 23]
        [[1, 2], [11, 12], [21, 22]] [0, 1, 2, 3, 9, 10] [9, 4]
        [[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]
        [[12, 13], [22, 23]]
        ",
    );
    let failures = [
        "`u[3, 0]` is out of range: the array has the shape [3, 4]",
        "`u[1, 2..5]` is out of range: the array has the shape [3, 4]",
        "an array of the shape [3, 2] cannot be assigned to [2, 3] of `u`",
        "one call writes the same elements of `u` through two arguments",
        "`a` must have the shape [_, 2], but has [3, 4]",
        "`concat` cannot join the shapes [3, 4] and [4, 3]",
        "an array cannot have the shape [0, 4611686018427387904]",
        "item 1 writes `u[2, 2]`, which item 0 writes",
    ];
    for (number, message) in (1..).zip(failures) {
        program.run(&format!("wrong={number}")).fails(message);
    }
}

/// Saves 2 × 3 cells inside ghosts, whose place depends on the rank, and prints all its memory at the end.
const SIMULATION: &str = r#"
int main(int argc, char** argv) {
  static long u[4][5], extra[2][3] = {{1, 1, 1}, {1, 1, 1}};
  int rank = atoi(argv[1]), blocks = atoi(argv[2]);
  for (int t = 0; t < 2; ++t) {
    for (int k = 0; k < 6; ++k) u[1 + k / 3][1 + k % 3] += 100 * rank + k;
    henson_save_int("ny", 2);
    henson_save_field("plain", &u[0][0], .dims = 2, .shape = {4, 5}, .ghosts = {1, 1});
    if (blocks > 0) henson_save_field("rho", &u[0][0], .dims = 2, .shape = {4, 5}, .ghosts = {1, 1}, .start = {2 * rank, 0});
    if (blocks > 1) henson_save_field("rho", &extra[0][0], .dims = 2, .shape = {2, 3}, .start = {8, 0}, .block = 1);
    henson_yield();
  }
  if (rank == 0) for (int k = 0; k < 20; ++k) printf("%ld%c", u[k / 5][k % 5], k < 19 ? ' ' : '\n');
}"#;

#[test]
fn a_puppets_arrays_are_used_in_place() {
    let steps = "
        void exchange(long* x, long* y, long n) {
          for (long k = 0; k < n; ++k) { long kept = x[k]; x[k] = y[k]; y[k] = kept; }
        }";
    let doubler = r#"
        int main(void) {
          static long twice[6];
          long* x; size_t size, count, stride;
          henson_load_array("x", (void**)&x, &size, &count, &stride);
          for (size_t k = 0; k < count; ++k) twice[k] = 2 * x[k];
          henson_save_field("twice", twice, .dims = 2, .shape = {count / 2, 2});
        }"#;
    let script = r#"
        param blocks = 1
        param nx = 3
        param part = ""
        sim = ./sim.c $me $blocks
            writes = ["ny: i32", "rho: [i64; ny, nx]", "plain: [i64]"]
        doubler = ./doubler.c
            effect = "pure"
            reads = ["x: [i64; _, 2]"]
            writes = ["twice: [i64; _, 2]"]
        local exchange(inout x: [i64], inout y: [i64], n: i64 = len(x)) = steps.c
        flow bump(inout a: [i64; _, _]):
            for j in 0..shape(a)[0]:
                a[j, 0] += 1
        flow first(a: [i64; _, _]) -> x: i64:
            x = a[0, 0]
        flow depth(a: [i64; _, _, _]) -> x: i64:
            x = shape(a)[0]
        world:
            me = rank
            nothing = zeros(i64, 12)
            if part == "pipe":
                pipe while sim:
                    sim
                    column = rho[.., 2]
                    print("{column} {}", shape(plain))
            else if part == "ranks":
                sim
                total = allreduce(sum, rho[.., 1..])
                shared = broadcast(numbered(rank + 1, 2))
                if rank == size - 1:
                    print("{total} {shared}")
                _ = allreduce(max, numbered(rank + 1, 2 - rank))
            else if part == "sum":
                sim
                exchange(rho, nothing[..len(rho)])
                exchange(rho, nothing[..len(rho)])
                kept = rho
                print("{} {} {}", sum(rho), len(rho), sum(kept))
            else if part == "depth":
                sim
                print("{}", depth(plain))
            else:
                while sim:
                    sim
                    print("{rho} {} {} {}", rho[1, 2], shape(plain), first(plain))
                    rho[0, 1..] = rho[1, ..2]
                    rho[1, 2] *= 2
                    bump(rho[.., 1..])
                    bump(plain)
                    exchange(plain[0..1], plain[5..6])
                    choice:
                        run:
                            rho[.., ..] = numbered(2, 3)
                            fail("no")
                        x = rho[.., 1..]
                    doubler
                    queue(q)
                    push(q, twice)
                    print("{}", pop(q))
        "#;
    let files = [
        ("w.hwl", script),
        ("sim.c", &c(SIMULATION)),
        ("doubler.c", &c(doubler)),
        ("steps.c", &c(steps)),
    ];
    let case = case(&files);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.always_prints(
        "",
        "
        [[0, 1, 2], [3, 4, 5]] 5 [2, 3] 0
        [[8, 8], [10, 2]]
        [[10, 5, 6], [7, 9, 6]] 6 [2, 3] 10
        [[16, 18], [20, 22]]
        0 0 0 0 0 0 12 8 9 0 0 8 10 11 0 0 0 0 0 0
        ",
    );
    assert_eq!(program.run("part=pipe").succeeds().lines("["), ["[2, 5] [2, 3]", "[4, 10] [2, 3]"]);
    let run = program.on(2, "part=ranks");
    assert_eq!(run.lines("[["), ["[[102, 104], [108, 110]] [[0, 1]]"]);
    run.fails("needs one shape on every rank, but has [1, 2] on rank 0 and [2, 1] on rank 1");
    assert_eq!(program.run("part=sum blocks=2").succeeds().lines("21"), ["21 12 21"]);
    assert_eq!(program.on(2, "part=sum blocks=0").succeeds().lines("0 0 0"), ["0 0 0"; 2]);
    program.run("part=sum blocks=0").fails("nothing has been saved as `rho`");
    program.run("blocks=2").fails(
        "`rho` has 2 blocks on this rank, so it is not one array; use `for b in blocks(rho)`",
    );
    program.run("nx=4").fails("`rho` must have the shape [2, 4], but has [2, 3]");
    program.run("part=depth").fails("`plain` must have 3 dimensions, but has the shape [2, 3]");
}

#[test]
fn shapes_travel_to_other_ranks_and_into_the_journal() {
    let steps = r#"
        long process(long* x, long n, long add) {
          usleep(n > 4 ? 200000 : 20000);
          for (long k = 0; k < n; ++k) x[k] += add;
          fprintf(stderr, "ran\n");
          return getpid();
        }"#;
    let script = r#"
        param ny = 3
        param nx = 8
        param part = "fan"
        local process(inout x: [i64], n: i64 = len(x), add: i64) -> pid: i64 = steps.c
        local shaped(inout x: [i64; _, 2], n: i64 = len(x), add: i64 = shape(x)[0]) -> pid: i64 = steps.c
            symbol = "process"
        run:
            u = numbered(ny, nx)
            v = zeros(i64, ny, nx)
            rows = zeros(i64, 0, 2)
            pids = zeros(i64, 4)
            if part == "fan":
                fan i in 0..4:
                    v[.., i] = u[.., nx - 1 - i]
                    pids[i] = process(v[.., i], shape(u)[1])
                    rows = concat(rows, u[1..2, i..i + 2])
            if part == "ensemble":
                fan i in 0..4 ranks 1:
                    isolate = true
                    v[1.., i] = u[..ny - 1, i]
                    pids[i] = process(v[.., i], 1)
                    rows = concat(rows, u[1..2, i..i + 2])
            if part == "rows":
                pids = zeros(i64, ny)
                fan j in 0..ny:
                    v[j, 1..3] = u[j, ..2]
                    pids[j] = process(v[j, ..4], 1)
            if part == "calls":
                w = u
                a = shaped(u[.., 1..3])
                b = shaped(w[.., 2..4])
                pids = [a, b]
                v[.., ..4] = u[.., ..4]
                v[.., 4..] = w[.., ..4]
            print("{v} {rows}")
            print("spread {}", min(pids) != max(pids))
        "#;
    let case = case(&[("w.hwl", script), ("steps.c", &c(steps))]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let rows = "[[10, 11], [11, 12], [12, 13], [13, 14]]";
    let parts = [
        (
            "fan",
            "[[15, 14, 13, 12, 0, 0, 0, 0], [25, 24, 23, 22, 0, 0, 0, 0], [35, 34, 33, 32, 0, 0, 0, 0]]",
            rows,
        ),
        (
            "ensemble",
            "[[1, 1, 1, 1, 0, 0, 0, 0], [1, 2, 3, 4, 0, 0, 0, 0], [11, 12, 13, 14, 0, 0, 0, 0]]",
            rows,
        ),
        (
            "rows",
            "[[1, 1, 2, 1, 0, 0, 0, 0], [1, 11, 12, 1, 0, 0, 0, 0], [1, 21, 22, 1, 0, 0, 0, 0]]",
            "[]",
        ),
        (
            "calls",
            "[[0, 4, 5, 3, 0, 1, 5, 6], [10, 14, 15, 13, 10, 11, 15, 16], [20, 24, 25, 23, 20, 21, 25, 26]]",
            "[]",
        ),
    ];
    for (part, v, rows) in parts {
        program
            .on(2, &format!("part={part} --threads 1"))
            .prints(&format!("{v} {rows}\nspread true"));
    }
    let resume = |arguments: &str| {
        let run = program.run(&format!("--journal j --resume {arguments}"));
        (run.succeeds().lines("[[")[0].to_owned(), run.stderr.matches("ran\n").count())
    };
    let first = resume("");
    assert_eq!(first, (format!("{} {rows}", parts[0].1), 4));
    assert_eq!(resume(""), (first.0, 0));
    // An item that uses only its own row keeps its record when rows are added.
    assert_eq!(resume("part=rows").1, 3);
    let (more, ran) = resume("part=rows ny=4");
    assert!(more.contains("[1, 21, 22, 1, 0, 0, 0, 0], [1, 31, 32, 1, 0, 0, 0, 0]]"), "{more}");
    assert_eq!(ran, 1);
}

#[test]
fn rust_takes_and_returns_shaped_arrays() {
    let program = r#"
        #[henson::workflow]
        mod w {
            use henson::{Array, View, ViewMut};

            #[pure]
            fn numbered(ny: usize, nx: usize) -> Array<i64, 2> {
                Array::new((0..ny * nx).map(|k| (10 * (k / nx) + k % nx) as i64).collect(), [ny, nx])
            }

            #[pure]
            fn total(u: View<i64, 2>) -> i64 {
                u.iter().sum()
            }

            #[local]
            fn negate(mut line: ViewMut<i64, 1>) {
                (0..line.len()).for_each(|k| line[[k]] *= -1);
            }

            #[pure]
            fn transpose(a: View<i64, 2>, #[out(shape(a)[1], shape(a)[0])] mut t: ViewMut<i64, 2>) {
                let [ny, nx] = a.shape();
                (0..ny * nx).for_each(|k| t[[k % nx, k / nx]] = a[[k / nx, k % nx]]);
            }

            #[pure]
            fn halves(mut u: Array<i64, 2>, other: &Array<i64, 2>) -> Result<(Array<i64, 2>, usize), String> {
                u.as_mut_slice().iter_mut().for_each(|x| *x /= 2);
                Ok((u, other.len()))
            }

            #[pure]
            fn beyond(u: View<i64, 2>) -> i64 {
                u[[2, 0]]
            }

            #[flow]
            fn frame(u: ViewMut<i64, 2>, inner: View<i64, 2>) -> Array<i64, 2> {
                let count: usize = inner.iter().count();
                u[(0, ..)] = count;
                u[[1, 0]] += inner[[0, 0]];
                u[(.., 1..)].to_array()
            }

            #[main]
            fn run(#[param(default = false)] wrong: bool) {
                let mut u = numbered(2, 3);
                let mut v = zeros(i64, 2, 3);
                for j in 0..u.shape()[0] {
                    v[[j, 2 - j]] = u[[j, 1]] + total(&u[(j..j + 1, 1..)]);
                }
                negate(&mut u[(.., 1)]);
                println!("{u:?} {v:?} {}", total(u.view()));
                std::mem::swap(&mut u, &mut v);
                let t = transpose(&v);
                let [rows, _] = t.shape();
                let (half, count) = halves(t.clone(), &u);
                println!("{rows} {t:?} {half:?} {count}");
                for j in 0..2 {
                    match j {
                        0 => u[[j, j + 1]] = 5,
                        _ => negate(ViewMut::new(&mut u.as_mut_slice()[3..], [3])),
                    }
                }
                let ones: Array<i64, 2> = Array::new(vec![1; 4], [2, 2]);
                let right = frame(u.view_mut(), &ones);
                println!("{u:?} {right:?} {:?}", ones.into_vec());
                if wrong {
                    println!("{}", beyond(&u));
                }
            }
        }

        fn main() -> std::process::ExitCode {
            w::main()
        }"#;
    let case = Case::new(&[("w.rs", program)]);
    let program = case.build("w.rs", Mpi::None);
    program.always_prints(
        "",
        "
        [[0, -1, 2], [10, -11, 12]] [[0, 0, 4], [0, 34, 0]] 12
        3 [[0, 10], [-1, -11], [2, 12]] [[0, 5], [0, -5], [1, 6]] 6
        [[4, 4, 4], [1, -34, 0]] [[4, 4], [-34, 0]] [1, 1, 1, 1]
        ",
    );
    program
        .run("wrong=true")
        .fails("the index [2, 0] is out of range: the array has the shape [2, 3]");
}

/// The items read only zeros of the same number, so nothing but the shape tells the runs apart.
#[test]
fn another_shape_is_another_key() {
    let script = r#"
        param ny = 2
        run:
            u = zeros(f64, ny, 6 / ny)
            fan i in 0..1:
                print("{}", shape(u))
        "#;
    let case = case(&[("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    program.run("--journal j --resume").prints("[2, 3]");
    program.run("--journal j --resume ny=3").prints("[3, 2]");
}
