//! `send` and `receive` between groups.

use crate::c;
use henson_tests::{AS_ROOT, BOTH, Case, Mpi, Run};

/// `producer STEPS COUNT STRIDE`: element `i` of rank `r` at step `t` is `t + 1000 r + i`. It reports its peak memory.
fn producer() -> String {
    c(r#"#include <sys/resource.h>
    int main(int argc, char** argv) {
      int rank, steps = atoi(argv[1]), stride = atoi(argv[3]);
      size_t count = atol(argv[2]);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      long* x = calloc(count * stride + 1, sizeof(long));
      for (int t = 0; t < steps; ++t) {
        for (size_t i = 0; i < count; ++i) x[i * stride] = t + 1000 * rank + i;
        henson_save_int("t", t), henson_save_double("who", rank);
        henson_save_array("x", x, sizeof(long), count, stride * sizeof(long));
        henson_save_array("y", x, sizeof(long), count > 0, sizeof(long));
        henson_yield();
      }
      struct rusage usage;
      getrusage(RUSAGE_SELF, &usage);
      fprintf(stderr, "peak %ld\n", usage.ru_maxrss / 1024);
    }"#)
}

/// `consumer MICROSECONDS LAST` prints each array as runs of consecutive numbers. It never asks `henson_stop`.
fn consumer() -> String {
    c(r#"int main(int argc, char** argv) {
      int rank, t; double who; long* x; size_t size, count, stride;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      for (;; henson_yield()) {
        henson_load_array("x", (void**)&x, &size, &count, &stride);
        henson_load_int("t", &t), henson_load_double("who", &who);
        if (stride != size) return 1;
        char line[256];
        int end = sprintf(line, "%d: t %d from %g:", rank, t, who);
        for (size_t i = 0, first = 0; i < count; ++i)
          if (i + 1 == count || x[i + 1] != x[i] + 1) end += sprintf(line + end, " %ld-%ld", x[first], x[i]), first = i + 1;
        puts(line);
        for (double start = MPI_Wtime(); t == 0 && MPI_Wtime() - start < atoi(argv[1]) * 1e-6;)
          MPI_Iprobe(0, 0, MPI_COMM_WORLD, &end, MPI_STATUS_IGNORE);
        if (t == atoi(argv[2])) return 0;
      }
    }"#)
}

fn case(option: &str, controller: &str) -> Case {
    let script = format!(
        "sim = ./producer $steps(1) $count(5) $stride(1)\nsnd = ../../tools/send {option} b t:int who:double x,y:array\n\
         rcv = ../../tools/receive {option} a y,x:array who:double t:int\nana = ./consumer $nap(0) $last(-1)\n\
         a while sim:\n  sim\n  snd\nb while {controller}:\n  rcv\n  ana\n"
    );
    Case::new(&[("producer.c", &producer()), ("consumer.c", &consumer()), ("w.hwl", &script)])
}

fn peak_megabytes(run: &Run) -> u64 {
    run.succeeds()
        .stderr
        .lines()
        .find_map(|line| line.strip_prefix("peak "))
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn any_number_of_ranks_to_any_number() {
    let case = case("", "rcv");
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        program
            .on(5, "-p a=3")
            .prints_sorted("0: t 0 from 1: 0-4 1000-1004\n1: t 0 from 2: 2000-2004");
        program.on(5, "-p a=2 count=100001 stride=3").prints_sorted(
            "0: t 0 from 0: 0-49999\n1: t 0 from 0: 50000-100000\n2: t 0 from 1: 1000-101000",
        );
    }
    let program = case.build("w.hwl", Mpi::Mpich);
    // Ranks that MPICH takes to be on different nodes share no memory.
    let apart = |ranks| {
        [vec!["env".into(), "MPIR_CVAR_NOLOCAL=1".into()], Mpi::Mpich.launcher(ranks)].concat()
    };
    program
        .start(apart(3), "-p a=2 count=50001 stride=3")
        .prints("0: t 0 from 1: 0-50000 1000-51000");
    assert_eq!(program.start(apart(2), "steps=1000").succeeds().lines("0:").len(), 1000);
    program
        .on(3, "-p a=1 count=400001 stride=3")
        .prints_sorted("0: t 0 from 0: 0-199999\n1: t 0 from 0: 200000-400000");
    program
        .on(4, "-p a=1 stride=2")
        .prints_sorted("0: t 0 from 0: 0-0\n1: t 0 from 0: 1-1\n2: t 0 from 0: 2-4");
    program
        .on(3, "-p a=2 count=500 steps=2")
        .prints("0: t 0 from 1: 0-499 1000-1499\n0: t 1 from 1: 1-500 1001-1500");
    program.on(2, "count=0").prints("0: t 0 from 0:");
    program.on(2, "steps=0").prints("");
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_slow_consumer_gets_every_step_and_does_not_grow_the_producer() {
    let case = case("", "rcv");
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let few = program.on(2, "count=120");
        let many = program.on(2, "count=120 steps=30000 nap=500000");
        assert!(
            many.succeeds()
                .stdout
                .lines()
                .eq((0..30000).map(|t| format!("0: t {t} from 0: {t}-{}", t + 119)))
        );
        assert!(peak_megabytes(&many) < peak_megabytes(&few) + 15);
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn an_array_over_2_gib_is_sent_with_no_memory_for_a_copy() {
    let case = case("", "rcv");
    for mpi in BOTH {
        let run = case.build("w.hwl", mpi).on(2, "count=280000000");
        assert!(peak_megabytes(run.prints("0: t 0 from 0: 0-279999999")) < 2137 + 100);
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn large_arrays_pass_through_shared_memory_whole_and_in_order() {
    let case = case("", "ana");
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        let steps = |line: fn(i32) -> String| String::from_iter((0..3).map(line));
        for stride in [1, 3] {
            program.on(3, &format!("-p a=2 steps=3 last=2 count=300001 stride={stride}")).prints(
                &steps(|t| {
                    format!("0: t {t} from 1: {t}-{} {}-{}\n", t + 300_000, t + 1000, t + 301_000)
                }),
            );
        }
        let run = program.on(2, "steps=10 count=700001 last=1");
        run.prints("0: t 0 from 0: 0-700000\n0: t 1 from 0: 1-700001")
            .says("8 of its steps were not received");
    }
    // Each array is one element, which is too large for one chunk.
    case.write(
        "producer.c",
        &c(r#"int main() {
      static long x[300000];
      for (int i = 0; i < 300000; ++i) x[i] = i;
      henson_save_int("t", 0), henson_save_double("who", 0);
      henson_save_array("x", x, 8, 300000, 8), henson_save_array("y", x, sizeof x, 1, sizeof x);
      henson_yield();
    }"#),
    );
    case.build("w.hwl", Mpi::Mpich).on(2, "last=0").prints("0: t 0 from 0: 0-299999");
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn async_drops_steps_for_the_whole_group_and_counts_them() {
    let case = case("--async", "rcv");
    for mpi in BOTH {
        let run = case.build("w.hwl", mpi).on(4, "steps=20 nap=2000000");
        let steps = |rank| {
            run.succeeds()
                .lines(rank)
                .iter()
                .map(|line| line.split(' ').nth(2).unwrap())
                .collect::<Vec<_>>()
        };
        assert_eq!((steps("0:")[0], steps("0:")), ("0", steps("1:")));
        run.says(&format!("dropped {} of 20 steps", 20 - steps("0:").len()));
    }
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_consumer_that_ends_first_lets_the_producer_finish() {
    let case = case("", "ana");
    for mpi in BOTH {
        let run = case.build("w.hwl", mpi).on(2, "steps=10 count=100000 last=1");
        assert_eq!(
            run.succeeds()
                .says("`a` finished, but `b` had ended first: 8 of its steps were not received")
                .lines("0:")
                .len(),
            2
        );
    }
}

#[test]
fn statements_send_both_ways() {
    let script = r#"
        the-source:
            for t in 0..3:
                values = [t as f64, 0.5]
                label = format("step {t}")
                send(sink, t, values, label)
            while receive(sink):
                print("answer {total}")
        sink:
            total = 0.0
            pipe while receive(the-source):
                total += sum(values)
                print("{label}: {t} {values}")
            send_async(the-source, total)
        "#;
    let case = Case::new(&[("w.hwl", script)]);
    case.build("w.hwl", Mpi::Mpich).on(3, "-p sink=1").prints_sorted(
        "
        step 0: 0 [0.0, 0.5, 0.0, 0.5]
        step 1: 1 [1.0, 0.5, 1.0, 0.5]
        step 2: 2 [2.0, 0.5, 2.0, 0.5]
        answer 9
        answer 9
        ",
    );
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn collectives_combine_a_groups_values() {
    let script = r#"
        param big = 1
        world:
            low = allreduce(min, -(rank as i32))
            high = allreduce(max, [rank as u64 * 18446744073709551615, 1])
            line = broadcast(format("from {rank}"))
            print("{low} {high} {} {} {} {line}", allreduce(sum, 0.5), gather(zeros(u8, rank + 1)), broadcast([rank, 7]))
            print("{}", allreduce(sum, big) + len(gather(zeros(u8, 0))) + len(gather(zeros(u8, rank))) - 1)
            r = rank as f64
            odd = [r / r, (r - 1) / (r - 1), (r - 0.5) * 0.0, -1.5 - r]
            print("{} {} {}", allreduce(min, odd), allreduce(max, odd), allreduce(max, odd[3] as f32))
            print("{} {} {} {}", max(odd), min(odd), min(0.0, odd[2], -0.0), max(-0.0, 0.0, odd[2]))
        "#;
    let case = Case::new(&[("w.hwl", script)]);
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        program.on(2, "big=-3").prints_sorted(
            &"-1 [18446744073709551615, 1] 1 [0, 0, 0] [0, 7] from 0\n-6\n\
              [NaN, NaN, -0.0, -2.5] [NaN, NaN, 0.0, -1.5] -1.5\nNaN NaN -0 0\n"
                .repeat(2),
        );
        let run = program.on(2, "big=9223372036854775807");
        assert_eq!(
            run.fails("18446744073709551614 does not fit in i64")
                .stderr
                .matches("does not fit")
                .count(),
            1
        );
    }
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "user_namespaces")),
    ignore = "needs Open MPI and user namespaces"
)]
fn a_small_shared_memory_gives_way_to_messages() {
    let script = r#"
        a:
            u = zeros(f64, 100000)
            for t in 0..20:
                u[t] = 1.0
                send(b, u)
        b:
            total = 0.0
            while receive(a):
                total += sum(u)
            print("{total}")
        "#;
    let case = Case::new(&[("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::OpenMpi);
    // The rings would take 10 MiB. The first size has no room for any, and the second has room only
    // for smaller ones.
    for size in ["8m", "36m"] {
        let launcher = Mpi::OpenMpi.launcher(4).join(" ");
        let name = &program.name;
        let line =
            format!("mount -t tmpfs -o size={size} tmpfs /dev/shm && timeout 60 {launcher} {name}");
        case.shell(&format!("{AS_ROOT} --mount sh -c '{line}'")).prints("210\n210");
    }
}
