//! What a journal sees of the programs that an item starts itself, and of the folders that it lists.

use crate::c;
use henson_tests::{Case, Mpi};

/// It names its files only inside, and reads one through a program of its own.
const SCRIPT: &str = "#!/bin/sh\necho $((2 * $(cat $1.in))) >$1.out\n";

#[test]
fn the_files_of_a_child_are_seen_however_it_is_started() {
    let steps = c(r#"
        #include <spawn.h>
        #include <sys/wait.h>
        void shell(void) { if (system("env -i ./double.sh 'shell'")) abort(); }
        void piped(void) { if (pclose(popen("./double.sh piped", "r"))) abort(); }
        void forked(void) { if (!fork()) execlp("sh", "sh", "double.sh", "forked", NULL); wait(NULL); }
        void spawned(void) {
          char *words[] = {"./double.sh", "spawned", NULL}, *none[] = {NULL};
          if (posix_spawn(NULL, *words, NULL, NULL, words, none)) abort();
          wait(NULL);
        }"#);
    let names = ["shell", "piped", "forked", "spawned", "fortran"];
    let mut workflow = String::from("fortran = ./fortran.f90\n");
    names[..4].iter().for_each(|name| workflow += &format!("global {name}() = steps.c\n"));
    workflow += "run:\n fan i in 0..1 ranks 1:\n  fortran\n";
    names[..4].iter().for_each(|name| workflow += &format!(" fan i in 0..1:\n  {name}()\n"));
    let case = Case::new(&[
        ("steps.c", &steps),
        ("fortran.f90", "call execute_command_line('./double.sh fortran')\nend"),
        ("double.sh", SCRIPT),
        ("w.hwl", &workflow),
    ]);
    for link in ["--static", "--dynamic"] {
        case.henson(&format!("build w.hwl --mpi none {link} -o w")).succeeds();
        let resume =
            |edit: &str| case.shell(&format!("{edit}; ./w --journal j --resume && cat *.out"));
        names.iter().for_each(|name| case.write(&format!("{name}.in"), "1"));
        resume("rm -rf j; chmod +x double.sh").prints("2\n2\n2\n2\n2");
        resume("touch *.in").succeeds().says("reused 5 of 5");

        names.iter().for_each(|name| case.write(&format!("{name}.in"), "20"));
        let run = resume("true");
        for name in names {
            run.prints("40\n40\n40\n40\n40").says(&format!("not 1, since `{name}.in` has changed"));
        }
        resume("rm piped.out").succeeds().says("reused 4 of 5").says("`piped.out` is gone");
        resume("echo >>double.sh").succeeds().says("not 5, since `double.sh` has changed");
    }
}

#[test]
fn an_item_with_a_child_that_cannot_be_seen_is_never_reused() {
    let step = c(r#"void start(long i) {
      const char* lines[] = {"./alone", "exec 3>&1 >/dev/null 2>&1; ./linger.sh &", "./missing 2>/dev/null"};
      FILE* child = popen(lines[i], "r");
      if (i == 1) fgetc(child);
      pclose(child);
    }"#);
    let case = Case::new(&[
        ("start.c", &step),
        ("alone.c", "int main() {}"),
        ("linger.sh", "#!/bin/sh\necho >&3\nread line <fifo\n"),
        ("w.hwl", "global start(i: i64) = start.c\nrun:\n fan i in 0..3:\n  start(i)"),
    ]);
    case.shell("cc -static alone.c -o alone && chmod +x linger.sh && mkfifo fifo").succeeds();
    let name = case.build("w.hwl", Mpi::None).name;
    let resume = || case.shell(&format!("{name} --journal j --resume && echo >fifo"));
    resume().succeeds();
    let run = resume();
    run.succeeds().says("reused 1 of 3").says("not 1, since the files of `alone` cannot be seen");
    run.says("not 1, since the files of `linger.sh` cannot be seen");
}

#[test]
fn the_children_and_listings_of_a_rust_step_are_seen() {
    let step = r#"pub fn read(i: i64) -> i64 {
        if i == 0 { return std::fs::read_dir("data").unwrap().count() as i64; }
        std::process::Command::new("cat").arg("data/a").output().unwrap().stdout.len() as i64
    }"#;
    let workflow = "global read(i: i64) -> n: i64 = read.rs\nrun:\n fan i in 0..2:\n  n = read(i)\n  print(\"{n}\")";
    let case = Case::new(&[("read.rs", step), ("w.hwl", workflow), ("data/a", "a")]);
    let program = case.build("w.hwl", Mpi::None);
    let resume = || program.run("--journal j --resume --threads 1");
    resume().prints("1\n1");
    case.write("data/a", "abc");
    resume().prints("1\n3").says("reused 1 of 2").says("`data/a` has changed");
    case.write("data/b", "");
    resume().prints("2\n3").says("the names in `data` have changed").says("reused 1 of 2");
}

#[test]
#[cfg_attr(not(has = "python"), ignore = "needs libpython")]
fn the_children_and_globs_of_a_python_script_are_seen() {
    let script = r#"
        import glob, os, subprocess, sys
        import helper
        if sys.argv[1] == "0":
            subprocess.run(["./double.sh", "child"], check=True)
        elif sys.argv[1] == "2":
            print(len(glob.glob("data/*.h5")))
        elif os.fork():
            os.wait()
        else:
            open("forked.in").close()
            os._exit(0)
        "#;
    let case = Case::new(&[
        ("main.py", script),
        ("helper.py", ""),
        ("double.sh", SCRIPT),
        ("child.in", "1"),
        ("forked.in", ""),
        ("data/a.h5", ""),
        (
            "w.hwl",
            "model = ./main.py $i\n stdout = \"log\"\nrun:\n fan i in 0..3 ranks 1:\n  model",
        ),
    ]);
    case.henson("build w.hwl --mpi none --python /usr/bin/python3 -o w").succeeds();
    let resume = |edit: &str| case.shell(&format!("{edit}; ./w --journal j --resume && cat log"));
    resume("chmod +x double.sh").prints("1");
    // `import` lists the script's folder, but no result depends on the other names there.
    resume("touch notes.txt").prints("1").says("reused 3 of 3");
    let run = resume("echo 5 | tee child.in >forked.in; touch data/b.h5");
    run.prints("2").says("`child.in` has changed").says("`forked.in` has changed");
    run.says("the names in `data` have changed");
}

#[test]
fn a_listed_folder_may_gain_only_the_files_of_later_work() {
    let step = c(r#"
        #include <dirent.h>
        #include <glob.h>
        long count(long i) {
          long n = 0;
          glob_t found;
          struct dirent **names, *entry;
          if (i == 0) n = glob("d*/*.in", 0, NULL, &found) ? 0 : found.gl_pathc;
          if (i == 1) for (int at = scandir("data", &names, NULL, NULL); at--;) n += !!strstr(names[at]->d_name, ".in");
          if (i == 2) for (DIR* all = opendir("data"); (entry = readdir(all));) n += !!strstr(entry->d_name, ".in");
          if (i == 3) n = WEXITSTATUS(system("set -- data/*.in; exit $#"));
          char name[99];
          sprintf(name, "data/%ld.out", i);
          fclose(fopen(name, "w"));
          return n;
        }"#);
    let workflow = "global count(i: i64) -> n: i64 = count.c\nrun:\n fan i in 0..4:\n  n = count(i)\n  print(\"{n}\")";
    let case = Case::new(&[("count.c", &step), ("w.hwl", workflow), ("data/a.in", "")]);
    let program = case.build("w.hwl", Mpi::None);
    let resume = || program.run("--journal j --resume --threads 1");
    resume().prints("1\n1\n1\n1");
    resume().prints("1\n1\n1\n1").says("reused 4 of 4");
    case.write("data/b.in", "");
    resume().prints("2\n2\n2\n2").says("not 4, since the names in `data` have changed");
    case.shell("rm data/a.in").succeeds();
    resume().prints("1\n1\n1\n1").says("reused 0 of 4");
}
