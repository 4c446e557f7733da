//! Each puppet has its own copy of the state that a process would have to itself.

use crate::c;
use henson_tests::{Case, Mpi};

const PROGRAM: &str = r#"
#include <cfenv>
#include <iomanip>
#include <iostream>
volatile double zero = 0;
int main(int argc, char** argv) {
  char words[] = "one two", here[4096];
  bool is_wild = getopt(argc, argv, "w:") == 'w';
  if (is_wild) {
    srand(5), srand48(5), feenableexcept(FE_DIVBYZERO), setvbuf(stdout, here, _IOFBF, sizeof here);
    std::cout << std::hex << std::setprecision(2);
    if (chdir("inner")) return 1;
  }
  strtok(words, " ");
  for (int pass = 0; pass < 2; ++pass) {
    if (is_wild && pass && !freopen("own", "w", stdout)) return 1;
    henson_yield();
    std::cout << 255 << ' ' << 1 / 3.0 << ' ' << rand() << ' ' << lrand48() << ' ' << (is_wild ? 0 : 1 / zero) << std::endl;
    printf("%s %s %s\n", is_wild ? optarg : argv[optind], access("mark", F_OK) ? "outer" : "inner", pass ? "-" : strtok(0, " "));
  }
  std::cout.setstate(std::ios::badbit);
  return fclose(stdout), close(2);
}"#;

#[test]
fn puppets_print_what_each_would_alone() {
    let script = "wild = ./p -w value\n  globals = 'fresh'\ntame = ./p word\nrun:\n  for pass in 0..3:\n    wild\n    tame\n  print(\"end\")\n  wild\n  wild\n  wild\n  fail(\"heard\")\n";
    let case = Case::new(&[("p.cpp", &c(PROGRAM)), ("w.hwl", script), ("inner/mark", "")]);
    case.shell("c++ p.cpp $(\"$HENSON\" flags) -o alone").succeeds();
    let alone = |arguments| case.shell(&format!("./alone {arguments}")).succeeds().stdout.clone();
    let wild = alone("-w value");
    let tame = alone("word");
    let own = case.shell("cat inner/own && rm inner/own").stdout;
    assert!(
        wild.starts_with("ff 0.33 ")
            && tame.starts_with("255 0.333333 1804289383 0 inf\nword outer two\n"),
        "{wild}{tame}"
    );
    case.build("w.hwl", Mpi::None)
        .run("")
        .fails("heard")
        .wrote(&format!("{wild}{tame}end\n{wild}"));
    assert_eq!((case.read("inner/own"), own.lines().count()), (own.clone(), 2));
}

#[test]
fn a_puppets_folder_and_files_are_not_those_of_steps_beside_it() {
    let sim = "fn main() {
        std::fs::create_dir_all(\"deep\").and_then(|()| std::env::set_current_dir(\"deep\")).unwrap();
        for _ in 0..20 { std::thread::sleep(std::time::Duration::from_millis(5)); println!(\"sim\"); henson::puppet::yield_now(); }
    }";
    let step = c(
        "void note(void) { usleep(2000); FILE* log = fopen(\"log\", \"a\"); fputc('.', log); fclose(log); puts(\"step\"); }",
    );
    let script = "sim = ./sim\n  writes = []\n  stdout = 'out'\nglobal note() = note.c\nworld:\n  pipe while sim:\n    sim\n    note\n";
    let case = Case::new(&[("sim.rs", sim), ("note.c", &step), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).run("--threads 3").prints(&"step\n".repeat(20));
    assert_eq!([case.read("log"), case.read("out")], [".".repeat(20), "sim\n".repeat(20)]);
}
