//! Groups that send to each other.

use super::transfers::apart;
use crate::c;
use henson_tests::{BOTH, Case, Mpi, Program};

/// `solver OUT IN COUNT FORM` saves `COUNT` numbers on each rank in each of 4 steps, as a flat array or
/// as columns of a field, and checks what it gets back. It then overwrites what it has sent.
fn solver() -> String {
    c(r#"int main(int argc, char** argv) {
      int rank, ranks; long count = atol(argv[3]), *in, total = 0; size_t size, got, stride;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
      long* out = malloc(count * sizeof(long));
      for (int t = 1; t <= 4; ++t) {
        for (long i = 0; i < count; ++i) out[i] = t;
        if (!strcmp(argv[4], "flat")) henson_save_array(argv[1], out, 8, count, 8);
        else henson_save_field(argv[1], out, .dims = 2, .shape = {count / 4, 4}, .start = {0, 4 * rank});
        henson_yield();
        henson_load_array(argv[2], (void**)&in, &size, &got, &stride);
        for (size_t i = 0; i < got; ++i) if (in[i] != t) return 1;
        total += got;
      }
      MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
      if (rank == 0) printf("%s: %ld\n", argv[2], total / 4 / count);
    }"#)
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_ring_of_groups_may_all_send_first() {
    let group = |own: &str, next: &str, before: &str| {
        format!(
            "in_{own} = ./solver from_{own} from_{before} $n $form(flat)\n    writes = [\"from_{own}: [i64]\"]\n\
             {own} while in_{own}:\n    in_{own}\n    send({next}, from_{own})\n    \
             ranks_here = allreduce(sum, 1)\n    receive({before})\n"
        )
    };
    let ring = group("a", "b", "c") + &group("b", "c", "a") + &group("c", "a", "b");
    let case = Case::new(&[("solver.c", &solver()), ("w.hwl", &ring)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let runs: &[fn(&Program, usize, &str) -> _] = if mpi == Mpi::Mpich {
            &[|it, ranks, words| it.on(ranks, words), apart]
        } else {
            &[|it, ranks, words| it.on(ranks, words)]
        };
        for run in runs {
            for n in [2000, 700_000] {
                run(&program, 3, &format!("n={n}"))
                    .prints_sorted("from_a: 1\nfrom_b: 1\nfrom_c: 1");
            }
            for form in ["flat", "field"] {
                run(&program, 5, &format!("-p a=2 -p b=2 n=400000 form={form}"))
                    .prints_sorted("from_a: 2\nfrom_b: 2\nfrom_c: 1");
            }
        }
    }
}

#[test]
fn two_groups_may_both_send_first_and_hold_one_copy_for_each_send() {
    let side = |own: &str, other: &str| {
        format!(
            r#"
{own}:
    u_{own} = zeros(i64, 1000000)
    wrong = 0
    for t in 1..steps:
        u_{own}[t] = t
        send({other}, u_{own})
        u_{own}[t] = t + 1
        send({other}, u_{own})
        u_{own}[t] = -1
        for part in 0..2:
            receive({other})
            wrong += abs(u_{other}[t] - t - part)
    print("{{wrong}}")
    peak
"#
        )
    };
    let peak = c(r#"#include <sys/resource.h>
    int main() { struct rusage usage; getrusage(RUSAGE_SELF, &usage); return usage.ru_maxrss > 100000; }"#);
    let script = format!("param steps = 40\npeak = ./peak\n{}{}", side("a", "b"), side("b", "a"));
    let case = Case::new(&[("peak.c", &peak), ("w.hwl", &script)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(2, "").prints("0\n0");
    apart(&program, 2, "").prints("0\n0");
}
