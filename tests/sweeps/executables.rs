//! Installed programs, and the keys with which they and other programs start.

use crate::c;
use henson_tests::{BOTH, Case, Mpi, Run, root};

/// It says how many ranks and hosts its job has, and what its deck holds. Its argument may ask for a fault.
const SOLVER: &str = r#"
    #include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    /* Without this MPICH may hang in MPI_Finalize over TCP, as henson-build/glue/ucx.c says. */
    void* ucp_disconnect_nb(void) { return 0; }
    int main(int argc, char** argv) {
      int rank, size, own, hosts;
      char name[256], deck[256] = "";
      if (!strcmp(argv[1], "serial")) return 0;
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
      gethostname(name, sizeof name);
      own = 1 << (strncmp(name, "henson-host", 11) ? 0 : atoi(name + 11));
      if (rank == size - 1 && !strcmp(argv[1], "crash")) fputs("negative density\n", stderr), abort();
      if (rank == size - 1 && !strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 7), pause();
      if (!strcmp(argv[1], "hang")) pause();
      MPI_Allreduce(&own, &hosts, 1, MPI_INT, MPI_BOR, MPI_COMM_WORLD);
      if (!rank && fgets(deck, sizeof deck, stdin)) printf("%d ranks on %d: %s", size, __builtin_popcount(hosts), deck);
      if (rank == size - 1 && strcmp(argv[1], "forget")) fclose(fopen("result", "w"));
      MPI_Finalize();
      return strcmp(argv[1], "three") ? 0 : 3;
    }
    "#;

const SWEEP: &str = r#"
    param program = "./solver-mpich"
    param cases = ["a", "b c"]
    param width = 2
    param limit = "80s"
    param start = ["env"]
    solver =
        executable = "$program"
        args = "$name"
        workdir = "runs/$name"
        templates = { "deck.in" = "deck.tpl" }
        stdin = "deck.in"
        outputs = ["result"]
        ok_codes = [3]
        timeout = "$limit"
    launched =
        executable = "$program"
        launcher = ["$start", "-n", "$size"]
        args = "$name"
        workdir = "launched/$name"
        templates = { "deck.in" = "deck.tpl" }
        stdin = "deck.in"
    run:
        fan name in cases ranks width:
            if len(start) == 1 && start[0] == "env":
                solver
            else:
                launched
    "#;

const TWO_RANKS: &str = "2 ranks on 1: case a\n2 ranks on 1: case b c";

fn sweep(mpis: &[Mpi]) -> Case {
    let case =
        Case::new(&[("w.hwl", SWEEP), ("solver.c", SOLVER), ("deck.tpl", "case {{name}}\n")]);
    for mpi in mpis {
        case.shell(&format!("mpicc.{0} solver.c -o solver-{0}", mpi.name())).succeeds();
    }
    case
}

/// Runs the script `name` of the cluster's tests.
fn script(case: &Case, name: &str, arguments: &str) -> Run {
    case.shell(&format!("'{}' {arguments}", root().join("tests/cluster").join(name).display()))
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn an_executable_is_one_job_whichever_mpi_it_has() {
    let case = sweep(&BOTH);
    case.write("script", "#!/bin/sh\nexec ../../solver-mpich \"$@\"\n");
    case.shell("chmod +x script").succeeds();
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for solver in ["program=./solver-mpich", "program=./solver-openmpi"] {
            program.on(2, solver).prints(TWO_RANKS);
            program.run(&format!("{solver} width=1")).prints(&TWO_RANKS.replace('2', "1"));
            program
                .on(2, &format!("{solver} cases=crash,abort,serial,forget,three --keep-going"))
                .fails("4 of the fan's items failed")
                .says("on its rank 1: it ended with signal: 6")
                .says("its standard error ends with:")
                .says("separate copies")
                .says("without writing its output `runs/forget/result`")
                .says("exit status: 7")
                .wrote("2 ranks on 1: case forget\n2 ranks on 1: case three");
        }
    }

    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(2, "cases=hang limit=1s").fails("it passed its `timeout` of 1s");
    assert_eq!(case.shell("ls -l /proc/[0-9]*/exe 2>/dev/null | grep -cF \"$PWD/\"").stdout, "0\n");
    program
        .on(2, "program=./script")
        .prints(&TWO_RANKS.replace('2', "1"))
        .says("`./script` is not linked with MPI, so it runs as one process");
    program.on(2, "program=./script start=mpiexec.mpich").prints(TWO_RANKS);
    let open_mpi = "start=mpiexec.openmpi,--allow-run-as-root,--oversubscribe";
    program.on(2, &format!("program=./solver-openmpi {open_mpi}")).prints(TWO_RANKS);
    program.on(2, open_mpi).fails("separate copies");
    program.on(2, "program=./solver-openmpi start=mpiexec.mpich").fails("separate copies");

    case.shell("rm -r runs").succeeds();
    program.on(2, "program=solver-mpich").fails("the one in this folder is `./solver-mpich`");
    program
        .on(2, "cases=a,b,./a")
        .fails("items 0 and 2 of the fan would share the `workdir` `runs/./a`");
    assert!(!case.folder.join("runs").exists());
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "network_namespaces")),
    ignore = "needs Open MPI, root and iproute2"
)]
fn an_executable_spans_hosts() {
    let case = sweep(&BOTH);
    let name = case.build("w.hwl", Mpi::Mpich).name;
    for mpi in BOTH {
        script(
            &case,
            "on-hosts",
            &format!("3 {name} program=./solver-{} width=3 cases=a", mpi.name()),
        )
        .prints("3 ranks on 3: case a");
    }
}

#[test]
#[cfg_attr(not(all(has = "openmpi", has = "slurm")), ignore = "needs Open MPI, root and Slurm")]
fn an_executable_runs_under_slurm() {
    let case = sweep(&BOTH);
    let job = format!("srun --mpi=pmi2 --ntasks=2 {}", case.build("w.hwl", Mpi::Mpich).name);
    // This Slurm has only the loopback, which Open MPI leaves out by default.
    let runs = format!(
        "{job} && OMPI_MCA_oob_tcp_if_include=lo {job} program=./solver-openmpi && {job} start=srun,--mpi=pmi2 && ! {job} start=srun,--mpi=none >/dev/null"
    );
    script(&case, "in-slurm", &format!("sh -c '{runs}'"))
        .prints(&[TWO_RANKS; 3].join("\n"))
        .says("separate copies");
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_command_runs_once_for_an_item_and_an_executable_once_for_a_group() {
    let case = sweep(&[Mpi::OpenMpi]);
    case.write(
        "group.hwl",
        r#"
        param fault = 0
        solver =
            executable = "./solver-openmpi"
            args = "a"
            stdin = "deck.tpl"
        global note(text: str) -> lines: i64 =
            command = ["sh", "-c", 'echo "$$0" >> notes; grep -cx "$$0" notes', "$text"]
        global nested =
            command = "mpiexec.openmpi --oversubscribe --allow-run-as-root -n 2 ./solver-openmpi a"
            stdin = "deck.tpl"
        global lone =
            command = "./solver-openmpi serial"
        world:
            solver
            fan i in 0..1 ranks 2:
                if fault == 1 && rank == 1:
                    fail("rank 1 has no mesh")
                if fault == 2 && rank == 0:
                    solver
                both = note("both")
                own = note(format("own {rank}"))
                if rank == 1:
                    note("second")
                print("{both} {own}")
                nested
                if fault == 3:
                    lone
        "#,
    );
    let program = case.build("group.hwl", Mpi::OpenMpi);
    let job = "2 ranks on 1: case {{name}}";
    let run = program.on(2, "");
    assert!(!run.prints(&format!("{job}\n1 1\n{job}\n1 1")).stderr.contains("linked with MPI"));
    case.shell("sort notes").prints("both\nown 0\nown 1\nsecond");
    program.on(2, "fault=1").fails("on its rank 1: rank 1 has no mesh");
    program.on(2, "fault=2").fails("no condition around it may depend on `rank`");
    program
        .on(2, "fault=3")
        .succeeds()
        .says("is linked with MPI, but a command runs as one process");
}

#[test]
fn decks_inputs_and_variables_reach_linked_puppets_and_commands() {
    let model = r#"
        #include <omp.h>
        int main(int argc, char** argv) {
          int rank;
          char text[99] = "";
          MPI_Comm_rank(MPI_COMM_WORLD, &rank);
          fgets(text, sizeof text, fopen("mesh one.dat", "r"));
          if (rank == 1 && !getenv("FORGET")) usleep(50000), fclose(fopen("result", "w"));
          if (rank == 1) return 0;
          for (int at = 1; at < argc; ++at) printf("<%s>", argv[at]);
          printf(" %s %d %s", getenv("LABEL"), omp_get_max_threads(), text);
        }"#;
    let workflow = r#"
        param files = ["p q", ""]
        model = ./model.c -n $name.txt $files $flags(-a)
            openmp = true
            workdir = "runs/$name"
            env = { LABEL = "[$name]", OMP_NUM_THREADS = "$n" }
            templates = { "deck.in" = "deck.tpl" }
            inputs = ["data/mesh one.dat"]
            outputs = ["result"]
        global measure(name: str, speed: f64) -> twice: f64 =
            command = ["sh", "-c", 'echo "$$SPEED"D+00 | tee copy']
            workdir = "runs/$name"
            env = { SPEED = "$speed" }
            outputs = "copy"
        run:
            fan n in [3, 5] ranks 2:
                name = format("case {n}")
                speed = n as f64 * 0.5
                model
                print("{}", 2 * measure(name, speed))
        "#;
    let case = Case::new(&[
        ("w.hwl", workflow),
        ("model.c", &c(model)),
        ("data/mesh one.dat", "coarse\n"),
    ]);
    let deck = |middle: &str| {
        [b"\xef\xbb\xbf# \xb5m $x ${y} {{1,2},{3,4}}\r\n", middle.as_bytes(), b"\r\n\0end"].concat()
    };
    let template = deck("{{speed}} {{ speed:.3 }} {{speed:6}} {{{n:03}}} {{name}} {{\"{{\"}}n}}");
    std::fs::write(case.folder.join("deck.tpl"), template).unwrap();
    let program = case.build("w.hwl", Mpi::Mpich);
    let lines = |flags: &str, mesh: &str| {
        let line =
            |n| format!("<-n><case {n}.txt><p q><>{flags} [case {n}] {n} {mesh}\n{n}\n{n}\n");
        line(3) + &line(5)
    };
    let job = format!("mpiexec.mpich -n 2 {} 'flags=-b -c' --journal j --resume", program.name);
    case.shell(&job).prints(&lines("<-b><-c>", "coarse"));
    let written = std::fs::read(case.folder.join("runs/case 3/deck.in")).unwrap();
    assert_eq!(written, deck("1.5 1.500    1.5 {003} case 3 {{n}}"));
    case.shell(&job).succeeds().says("reused 2 of 2");
    case.write("data/mesh one.dat", "fine\n");
    case.shell(&job).prints(&lines("<-b><-c>", "fine")).says("reused 0 of 2");
    case.shell(&format!("rm 'runs/case 5/result'; {job}")).succeeds().says("reused 1 of 2");
    case.shell(&format!("FORGET=1 mpiexec.mpich -n 2 {}", program.name))
        .fails("`runs/case 3/result`, which is from an earlier run");
    case.shell("rm data/*").succeeds();
    program.on(2, "").fails("cannot find the input `data/mesh one.dat`");
}

#[test]
fn the_journal_sees_the_files_of_an_executable_and_status_shows_its_items() {
    let workflow = r#"
        [puppets.solver]
        executable = "./solver"
        args = ["$i"]
        workdir = "runs/$i"
        templates = { "deck-$i.in" = "deck.tpl" }
        inputs = ["meshes"]
        outputs = ["../../results/$i"]
        stdin = "../../common.in"
        [workflow]
        run = [{ fan = "i in 0..3", ranks = 1, run = ["solver"] }]
        "#;
    let solver = r#"
        #!/bin/sh
        [ "$1" = "$FAIL" ] && echo "no convergence" >&2 && exit 4
        [ "$1" = "$LOOK" ] && until "$HENSON" status ../../j > ../../seen && grep -q "item $1 *running" ../../seen; do sleep 0.05; done
        cat deck-$1.in meshes/* - > ../../results/$1
        "#;
    let files =
        [("deck.tpl", "{{i}}\n"), ("meshes/a", "a\n"), ("common.in", "c\n"), ("results/none", "")];
    let case = Case::new(&[&[("w.toml", workflow), ("solver", solver)], &files[..]].concat());
    let job = format!("{} --journal j --resume --keep-going", case.build("w.toml", Mpi::None).name);
    case.shell(&format!("chmod +x solver; FAIL=0 LOOK=1 {job}"))
        .fails("1 of the fan's items failed");
    assert!(
        case.read("seen")
            .starts_with("w: run 1 is going on\n3 items, 1 failed, 1 running, 1 left\n")
    );
    let status = case.henson("status j");
    let words: Vec<_> =
        status.succeeds().stdout.split_whitespace().filter(|word| !word.contains('.')).collect();
    assert_eq!(
        words.join(" "),
        "w: run 1 has ended 3 items, 2 finished, 1 failed item 0 failed s puppet `solver`: it ended with exit status: 4; \
         its standard error ends with: | no convergence item 1 finished s item 2 finished s"
    );
    case.shell(&job).succeeds().says("reused 2 of 3");
    assert_eq!(case.henson("status j").lines("3 items"), ["3 items, 1 finished, 2 reused"]);
    for (change, reused, reason) in [
        ("touch solver common.in meshes/a", 3, ""),
        ("echo >> solver", 0, "`solver` has changed"),
        ("echo d > common.in", 0, "common.in` has changed"),
        ("echo b > meshes/b", 0, "the names in `meshes` have changed"),
        ("echo A > meshes/a", 0, "`meshes/a` has changed"),
        ("rm results/1", 2, "results/1` is gone"),
        ("echo 9 > runs/2/deck-2.in", 2, "`runs/2/deck-2.in` has changed"),
        (
            "echo '{{i:02}}' > deck.tpl && $HENSON build w.toml --mpi none -o w.toml-none",
            0,
            "this code",
        ),
    ] {
        case.shell(&format!("{change}; {job}"))
            .succeeds()
            .says(&format!("reused {reused} of 3"))
            .says(reason);
    }
    assert_eq!(case.read("results/2"), "02\nA\nb\nd\n");
    case.henson("status runs").fails("runs holds no journal");
}

#[test]
fn items_on_one_host_get_different_gpus() {
    // A program holds a folder named after its device while it runs, so two on one device would fail.
    let hold = "mkdir held-$$CUDA_VISIBLE_DEVICES && sleep 0.1 && rmdir held-$$CUDA_VISIBLE_DEVICES \
                && echo $$CUDA_VISIBLE_DEVICES $$ZE_AFFINITY_MASK";
    let workflow = format!(
        r#"
        param n = 1
        solver =
            executable = "sh"
            args = ["-c", "{hold}"]
            gpus = "$n"
        model = ./model.c
            gpus = 2
        run:
            fan i in 0..6 ranks 1:
                solver
            fan i in 0..2 ranks 2:
                model
        "#
    );
    let model = c("int main() { printf(\"linked %s\\n\", getenv(\"CUDA_VISIBLE_DEVICES\")); }");
    let case = Case::new(&[("w.hwl", &workflow), ("model.c", &model)]);
    let name = case.build("w.hwl", Mpi::Mpich).name;
    let job =
        format!("CUDA_VISIBLE_DEVICES=GPU-4,GPU-7 ZE_AFFINITY_MASK=1,3 mpiexec.mpich -n 3 {name}");
    let run = case.shell(&job);
    let [first, second] = ["GPU-4 1", "GPU-7 3"].map(|line| run.succeeds().lines(line).len());
    assert!(first > 0 && second > 0 && first + second == 6, "{}", run.stdout);
    assert_eq!(run.lines("linked"), ["linked GPU-4,GPU-7"; 4]);
    case.shell(&format!("{job} n=3"))
        .fails("it needs 3 `gpus`")
        .says("the job has 2, by `CUDA_VISIBLE_DEVICES`");
}

#[test]
fn the_macro_has_the_keys() {
    let workflow = r#"
        #[henson::workflow]
        mod w {
            #[puppet(executable = "cat", args = ["deck.in"], workdir = "runs/$speed", templates = { "deck.in" = "deck.tpl" })]
            fn solver();

            #[global(command = ["printenv", "LABEL"], env = { LABEL = "$name " }, inputs = ["deck.tpl"])]
            fn label(name: &str) -> String;

            #[main]
            fn run() {
                #[fan(ranks = 1)]
                for i in 0..2 {
                    let speed = i as f64 + 0.5;
                    let name = label("a b");
                    solver();
                }
            }
        }

        fn main() -> std::process::ExitCode {
            w::main()
        }
        "#;
    let case = Case::new(&[("w.rs", workflow), ("deck.tpl", "{{name}}: {{speed:.2}}\n")]);
    case.build("w.rs", Mpi::None).run("").prints("a b: 0.50\na b: 1.50");
    case.write("deck.tpl", "{{speed}}\n");
    case.build("w.rs", Mpi::None).run("").prints("0.5\n1.5");
}
