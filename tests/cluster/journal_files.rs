//! What a journal sees of files.

use crate::c;
use henson_tests::{Case, Mpi, Program, Run};

fn resume(program: &Program, arguments: &str) -> Run {
    program.run(&format!("--journal j --resume {arguments}"))
}

/// Each reads `NAME.in` and writes twice that number to `NAME.out`.
const DOUBLERS: [(&str, &str); 5] = [
    (
        "plain.c",
        r#"#include <stdio.h>
        void plain(void) {
          int x;
          FILE *in = fopen("plain.in", "r"), *out = fopen("new", "w");
          if (fscanf(in, "%d", &x) == 1) fprintf(out, "%d\n", 2 * x);
          fclose(in), fclose(out), rename("new", "plain.out");
        }"#,
    ),
    (
        "streams.cpp",
        r#"#include <fstream>
        int main() { int x; std::ifstream("streams.in") >> x; std::ofstream("streams.out") << 2 * x << "\n"; }"#,
    ),
    (
        "units.f90",
        "program units\n open(10, file='units.in'); read(10, *) i\n open(11, file='units.out'); write(11, '(i0)') 2 * i\nend",
    ),
    ("script.sh", "#!/bin/sh\necho $((2 * $(cat $1))) >script.out"),
    ("w.hwl", EACH_LANGUAGE),
];

const EACH_LANGUAGE: &str = r#"
    global plain() = plain.c
    streams = ./streams.cpp
    units = ./units.f90
    global script()
        command = ["./script.sh", "script.in"]
    run:
        fan i in 0..1:
            plain()
        fan i in 0..1 ranks 1:
            streams
        fan i in 0..1 ranks 1:
            units
        fan i in 0..1:
            script()
    "#;

#[test]
fn inputs_and_outputs_are_seen_in_each_language() {
    let case = Case::new(&DOUBLERS);
    let names = ["plain", "streams", "units", "script"];
    case.shell("chmod +x script.sh").succeeds();
    for link in ["--static", "--dynamic"] {
        case.henson(&format!("build w.hwl --mpi none {link} -o w")).succeeds();
        let resume = || case.shell("./w --journal j --resume");
        case.shell("rm -rf j").succeeds();
        names.iter().for_each(|name| case.write(&format!("{name}.in"), "1\n"));
        resume().succeeds();
        case.shell("touch *.in *.out").succeeds();
        resume().succeeds().says("reused 4 of 4 items");

        names.iter().for_each(|name| case.write(&format!("{name}.in"), "4\n"));
        let run = resume();
        for name in names {
            run.succeeds().says(&format!("not 1, since `{name}.in` has changed"));
        }
        case.shell("cat *.out; rm *.out").prints("8\n8\n8\n8");
        resume().succeeds().says("reused 0 of 4").says("`units.out` is gone");
        case.shell("cat *.out; printf '\\n# More.' >>script.sh").prints("8\n8\n8\n8");
        resume().succeeds().says("reused 3 of 4").says("`script.sh` has changed");
    }
}

#[test]
#[cfg_attr(not(has = "python"), ignore = "needs libpython")]
fn an_imported_module_is_seen_through_its_cached_form() {
    let case = Case::new(&[
        ("main.py", "import physics, pyhenson\npyhenson.add('y', physics.Y)"),
        ("physics.py", "Y = 1.0"),
        (
            "w.hwl",
            "model = ./main.py\n writes = [\"y: f64\"]\nrun:\n fan i in 0..2 ranks 1:\n  model\n  print(\"{y}\")",
        ),
    ]);
    case.henson("build w.hwl --mpi none --python /usr/bin/python3 -o w").succeeds();
    let run =
        || case.shell("/usr/bin/python3 -m compileall -q physics.py; ./w --journal j --resume");
    run().prints("1\n1");
    run().prints("1\n1").says("reused 2 of 2");
    case.write("physics.py", "Y = 20.0");
    run().prints("20\n20").says("not 2, since `physics.py` has changed");
}

#[test]
fn a_later_change_undoes_no_item_that_nothing_needs_again() {
    let steps = c(r#"
        static FILE* opened(long i, const char* mode) { char name[99]; sprintf(name, "d.%ld", i); return fopen(name, mode); }
        void put(long i, double x) { FILE* file = opened(i, "w"); fprintf(file, "%g\n", x); fclose(file); }
        double get(long i) { double x = -1; FILE* file = opened(i, "r"); if (fscanf(file, "%lf", &x)) fclose(file); return x; }"#);
    let workflow = r#"
        param first = 1.0
        param factor = 1.0
        global put(i: i64, x: f64) = steps.c
        global get(i: i64) -> x: f64 = steps.c
        run:
            total = 0.0
            fan i in 0..2:
                put(i, first + get(9))
            fan i in 0..2:
                x = get(i) * factor
                put(i, x)
                total += x
            put(9, 0.0)
            print("{total}")
        "#;
    let case = Case::new(&[("steps.c", &steps), ("w.hwl", workflow), ("d.9", "1")]);
    let program = case.build("w.hwl", Mpi::None);
    resume(&program, "factor=3").prints("12");
    for _ in 0..2 {
        resume(&program, "factor=3").prints("12").says("reused 4 of 4");
    }
    // The second fan would start from what it has left itself.
    resume(&program, "factor=5").fails("items that read `d.0` could not be reused");
    resume(&program, "factor=5").prints("10");
    resume(&program, "factor=5 first=2").prints("20").says("reused 0 of 4");
    resume(&program, "factor=5").prints("10").says("reused 0 of 4");
}

#[test]
fn a_resumed_member_repeats_no_line_and_every_rank_is_seen() {
    let member = c(r#"int main(int count, char** words) {
      int rank;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      if (rank == 0) printf("%s\n", words[1]), fflush(stdout);
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank == 1 && atoi(words[1]) == 0) fopen("optional", "r");
      return atoi(words[1]) == 2 && !access("fail", F_OK);
    }"#);
    let workflow = "member = ./member.c $i\n stdout = \"log$i\"\nshared = ./member.c $i\n stdout = \"log\"\n\
        run:\n fan i in 1..4 ranks 2:\n  shared\n fan i in 0..3 ranks 2:\n  member";
    let case = Case::new(&[("member.c", &member), ("w.hwl", workflow), ("fail", "")]);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(2, "--journal j").fails("item 2");
    case.shell("rm fail").succeeds();
    program.on(2, "--journal j --resume").succeeds().says("reused 1 of 6");
    for options in ["", "--keep-going"] {
        case.shell("echo more >>optional").succeeds();
        let run = program.on(2, &format!("--journal j --resume {options}"));
        run.succeeds().says("reused 5 of 6").says("`optional` has");
        case.shell("cat log log?").prints("1\n2\n3\n0\n1\n2");
    }
}

/// Items 0 and 1 wait for each other between their lines, so they do run side by side.
#[test]
fn a_shared_log_has_the_lines_of_each_finished_item_once() {
    let member = c(r#"int main(int count, char** words) {
      char name[99], text[99] = "";
      int item = atoi(words[1]);
      sprintf(name, "%d.in", item);
      if (!fgets(text, sizeof text, fopen(name, "r"))) return 1;
      printf("%d begins %s\n", item, text), fflush(stdout);
      sprintf(name, "began%d", item), mkdir(name, 0777);
      while (item < 2 && (access("began0", F_OK) || access("began1", F_OK))) usleep(1000);
      if (!strcmp(text, "bad")) return 1;
      printf("%d ends\n", item);
    }"#);
    let workflow = "param n = 4\nmember = ./member.c $i\n stdout = \"log\"\nrun:\n fan i in 0..n ranks 1:\n  member";
    let member = format!("#include <sys/stat.h>\n{member}");
    let case = Case::new(&[("member.c", &member), ("w.hwl", workflow)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let expect_log = |texts: &[&str]| {
        let log = case.read("log");
        let lines: Vec<_> = log.lines().collect();
        let mut found: Vec<_> = lines.chunks(2).map(|pair| pair.join(", ")).collect();
        found.sort();
        let expected =
            texts.iter().enumerate().map(|(i, text)| format!("{i} begins {text}, {i} ends"));
        assert_eq!(found, expected.collect::<Vec<_>>(), "{log}");
    };
    // With `--keep-going`, members have processes of their own.
    for options in ["", "--keep-going"] {
        let resume = |more: &str| program.on(3, &format!("--journal j --resume {options} {more}"));
        case.shell("rm -rf j began*; for i in 0 2 3; do printf a >$i.in; done; printf bad >1.in")
            .succeeds();
        resume("").fails("item 1");
        assert!(case.read("log").contains("1 begins bad"));
        case.write("1.in", "b");
        resume("").succeeds();
        expect_log(&["a", "b", "a", "a"]);
        case.write("2.in", "new");
        resume("").succeeds().says("reused 3 of 4");
        expect_log(&["a", "b", "new", "a"]);
        resume("n=3").succeeds().says("reused 3 of 3");
        expect_log(&["a", "b", "new"]);
    }
}

#[test]
fn long_output_is_recorded_and_repeated_without_being_held_in_memory() {
    let steps = c(r#"
        void talk(void) { for (int i = 0; i < 65536; ++i) printf("%01023d\n", i); }
        long peak(void) {
          char line[99];
          FILE* status = fopen("/proc/self/status", "r");
          while (fgets(line, sizeof line, status)) if (!strncmp(line, "VmHWM:", 6)) return atol(line + 6);
          return -1;
        }"#);
    let workflow = "global talk() = steps.c\nglobal peak() -> k: i64 = steps.c\n\
        run:\n fan i in 0..1:\n  talk()\n k = peak()\n print(\"{k}\")";
    let case = Case::new(&[("steps.c", &steps), ("w.hwl", workflow)]);
    let name = case.build("w.hwl", Mpi::None).name;
    let [first, second] = [(); 2].map(|()| {
        case.shell(&format!(
            "{name} --journal j --resume >out && tail -n 1 out && head -n -1 out | cksum"
        ))
    });
    case.shell("rm -r j out").succeeds();
    second.says("reused 1 of 1");
    for run in [&first, &second] {
        let kilobytes: u64 = run.succeeds().stdout.lines().next().unwrap().parse().unwrap();
        assert!(kilobytes < 32 << 10 && run.stdout.ends_with(" 67108864\n"), "{}", run.stdout);
    }
    assert_eq!(first.stdout.lines().last(), second.stdout.lines().last());
}

#[test]
fn a_job_on_another_host_is_kept_out_with_no_lock() {
    let workflow = "run:\n fan i in 0..2:\n  print(\"{i}\")";
    let case = Case::new(&[("w.hwl", workflow)]);
    let name = case.build("w.hwl", Mpi::None).name;
    case.shell(&format!(
        "{name} --journal j; echo elsewhere >j/2.run
         (while echo 1 >>j/2.run; do sleep 0.1; done) & {name} --journal j --resume; code=$?; kill $!; exit $code"
    ))
    .fails("another job is using the journal `j`");
}

#[test]
fn a_file_that_is_only_tested_for_is_seen() {
    let workflow = "a = ./a.f90\nb = ./b.cpp\nc = ./c.c\nrun:\n".to_owned()
        + &["a", "b", "c"].map(|name| format!(" fan i in 0..1 ranks 1:\n  {name}\n")).concat();
    let case = Case::new(&[
        ("a.f90", "logical :: is\ninquire(file='a.flag', exist=is)\nif (is) print '(a)', 'a'\nend"),
        (
            "b.cpp",
            "#include <cstdio>\n#include <filesystem>\nint main() { if (std::filesystem::exists(\"b.flag\")) puts(\"b\"); }",
        ),
        ("c.c", &c("int main() { return system(\"if [ -f c.flag ]; then echo c; fi\"); }")),
        ("w.hwl", &workflow),
    ]);
    for link in ["--static", "--dynamic"] {
        case.henson(&format!("build w.hwl --mpi none {link} -o w && rm -rf j")).succeeds();
        let resume = || case.shell("./w --journal j --resume");
        resume().prints("");
        resume().prints("").says("reused 3 of 3");
        case.shell("touch a.flag b.flag c.flag").succeeds();
        resume().prints("a\nb\nc").says("reused 0 of 3").says("`a.flag` has appeared");
        case.shell("rm *.flag").succeeds();
        resume().prints("").says("reused 0 of 3").says("`b.flag` is gone");
    }
}
