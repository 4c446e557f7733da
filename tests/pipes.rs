//! Pipes run their stages one item at a time while those are quick, and overlap them once an item
//! is slow.

use crate::c;
use henson_tests::{Case, Mpi};

#[test]
fn a_quick_pipe_keeps_its_order_and_ends_at_the_right_item() {
    let step = "long work(long i) { for (volatile long n = i % 5000 < 300 ? 3000 : 0; n--;) {} return i; }";
    let sim = c(
        r#"int main() { for (int t = 0; !henson_stop(); ++t) henson_save_int("t", t), henson_yield(); }"#,
    );
    let script = r#"
        param bad = -1
        sim = ./sim
            writes = ["t: i32"]
        pure work(i: i64) -> i64 = ./work.c
        run:
            total = 0
            pipe i in 0..20000:
                j = work(i)
                if j % 7 == 3:
                    skip
                if j % 1000 == 999:
                    print("{j}")
                total += work(j) * j / (j - bad)
            pipe while sim:
                sim
                total += t
                if t == 12345:
                    stop(sim)
            print("{total}")
        "#;
    let case = Case::new(&[("work.c", step), ("sim.c", &sim), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    let items = |end| (0..end).filter(|j: &i64| j % 7 != 3);
    let lines =
        |end| String::from_iter(items(end).filter(|j| j % 1000 == 999).map(|j| format!("{j}\n")));
    let total = items(20000).map(|j| j * j / (j + 1)).chain(0..=12345).sum::<i64>();
    program.always_prints("", &format!("{}{total}", lines(20000)));
    for threads in [1, 2, 4] {
        let run = program.run(&format!("bad=13999 --threads {threads}"));
        assert_eq!(run.fails("division by zero").stdout, lines(14000));
    }
}
