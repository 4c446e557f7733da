//! The commands around a build: `new`, `convert`, `schema`, `completions` and `help`.

use henson_tests::{BOTH, Case, Mpi, root};

/// The variance of this diffusion grows by exactly 1/2 in each step.
fn spread(steps: &[i32]) -> String {
    let line = |step: &i32| {
        format!("step {step:3}: the heat has spread {:.3} cells\n", (f64::from(*step) / 2.0).sqrt())
    };
    steps.iter().map(line).collect()
}

#[test]
fn a_new_project_runs_at_once_in_each_language() {
    let case = Case::new(&[]);
    for language in ["c", "cpp", "fortran", "rust"] {
        case.henson(&format!("new {language} --lang {language}")).succeeds();
        let run = format!("run {language}/workflow.toml --mpi none");
        case.henson(&run).prints(&spread(&[25, 50, 75, 100]));
    }
    case.henson("run c --mpi mpich -n 2 -- steps=8 every=4").prints(&spread(&[4, 8]));
}

#[test]
fn a_new_sweep_runs_at_once() {
    let case = Case::new(&[]);
    case.henson("new . --sweep").succeeds();
    let distances = "flat: 20.39 m\nbest: 40.77 m\nsteep: 20.39 m\nfast: 163.1 m";
    case.henson("run workflow.hwl --mpi mpich -n 2").prints(distances);
    assert!(
        case.read("results.csv").starts_with("name,speed,angle,distance\nflat,20.0,15.0,20.39\n")
    );
}

#[test]
fn a_new_project_has_its_folders_name_and_overwrites_nothing() {
    let case = Case::new(&[("old/analysis.c", "mine")]);
    case.henson("new 'a/l\"été $x'").succeeds();
    case.henson("build 'a/l\"été $x/workflow.toml' --mpi none").succeeds();
    case.shell("'./l\"été $x' steps=25").prints(&spread(&[25]));
    case.henson("new old").fails("old already has `analysis.c`");
    case.shell("ls old && cat old/*").prints("analysis.c\nmine");
}

#[test]
fn a_converted_workflow_runs_as_before() {
    let case = Case::new(&[]);
    let decay = root().join("workflows/decay");
    case.shell(&format!("cp '{}'/* .", decay.display())).succeeds();
    case.henson("convert insitu.hwl -o from-hwl.toml").prints("");
    case.write("from-toml.hwl", &case.henson("convert insitu.toml").succeeds().stdout);
    for file in ["from-hwl.toml", "from-toml.hwl"] {
        case.build(file, Mpi::Mpich).on(2, "").prints(&case.read("expected.txt"));
    }

    let before = case.read("insitu.toml");
    case.henson("convert insitu.hwl -o insitu.toml").fails("insitu.toml exists");
    assert_eq!(case.read("insitu.toml"), before);
    case.henson("convert insitu.hwl -o other.hwl").fails("must end in .toml");
    case.henson("convert insitu.rs").fails("only TOML and HWL can be converted");
    case.henson("convert insitu.hwl -o ../elsewhere.toml")
        .succeeds()
        .says("still start at the folder");
    case.shell("rm ../elsewhere.toml").succeeds();
}

#[test]
fn a_package_that_cannot_be_built_as_asked_says_why() {
    let manifest = format!(
        "[package]\nname = \"p\"\nedition = \"2024\"\n[dependencies]\nhenson = {{ path = {:?}, features = [\"mpi\"] }}\n[workspace]\n",
        root()
    );
    let case = Case::new(&[
        ("Cargo.toml", &manifest),
        ("src/main.rs", "mod w;\nfn main() {}"),
        ("src/w.rs", "#[henson::workflow]\nmod w { #[main] fn run() { println!(); } }"),
    ]);
    case.henson("build . --mpi none").fails("asks for henson's `mpi` feature");
    case.write("src/bin/other.rs", "fn main() {}");
    case.henson("build .").fails("is in a package with 2 programs");
}

#[test]
fn an_executable_lists_its_own_params_and_groups() {
    let script = r#"
        param dt = 0.5
        param sizes = [1, 2]
        global copy
            command = "cp $from $to(out)"
        solver:
            copy
        writer:
            ranks = 2
            copy"#;
    let case = Case::new(&[("w.hwl", script)]);
    case.build("w.hwl", Mpi::Mpich);
    case.shell("./w.hwl-mpich -h | sed -n '3,/^Options/p'").prints(
        "
        Params, with their defaults:
          dt=0.5                  a number
          sizes=1,2               a list with commas between its items, each a whole number
          from=VALUE              text, which must be given
          to=VALUE                text

        Groups:
          solver                  a share of the ranks
          writer                  2 ranks

        Options:",
    );
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn run_shares_the_cores_among_the_ranks_of_openmp() {
    let script =
        "global show\n  command = 'printenv OMP_NUM_THREADS'\nworld:\n  if rank == 0:\n    show";
    let case = Case::new(&[("w.hwl", script)]);
    let share = (std::thread::available_parallelism().unwrap().get() / 2).max(1);
    for mpi in BOTH {
        let run = format!("\"$HENSON\" run w.hwl --mpi {} -n 2", mpi.name());
        case.shell(&format!("env -u OMP_NUM_THREADS {run}")).prints(&share.to_string());
        case.shell(&format!("OMP_NUM_THREADS=7 {run}")).prints("7");
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let script = r#"
        source <("$HENSON" completions bash)
        offer() { COMP_WORDS=(henson "$@"); COMP_CWORD=$#; _henson henson "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"; }
        offer conv; offer build --st; offer new --lang f"#;
    Case::new(&[("try", script)]).shell("bash try").prints("convert\n--static\nfortran");
}

#[test]
fn the_schema_and_the_help_are_printed() {
    let case = Case::new(&[]);
    case.henson("schema").prints(&henson_core::parse::schema());
    for command in ["", "build", "run", "convert"] {
        let help = case.henson(&format!("{command} --help"));
        assert!(help.succeeds().stdout.contains(&format!("Examples:\n  henson {command}")));
    }
}
