//! A user's strings are never taken for syntax in generated Rust or in commands, and files are read
//! in the encodings and line ends that editors save.

use henson_tests::{Case, Mpi, Run};

/// Strings that are syntax in Rust, in a format string, in C or to a shell.
const AWKWARD: [&str; 7] = [
    "\"); panic!(); //",
    "\\n\\u{41}\\",
    "{} {0} {{x}} %s",
    "*/ /* r#\"a\"# ??/",
    "a b;`c` $(d) * > e | 'f'",
    "-é\u{202e}\u{2066}\t中",
    "",
];

#[test]
fn text_reaches_prints_failures_puppets_and_commands_unchanged() {
    let mut script = String::new();
    let mut statements = String::new();
    for (index, text) in AWKWARD.iter().enumerate() {
        let quoted = henson_core::parse::quoted;
        let value = quoted(text);
        let argument = quoted(&text.replace('$', "$$"));
        let format = text.replace('{', "{{").replace('}', "}}");
        script += &format!(
            "param p{index} = {value}\n\
             puppet{index} = ./show\n  args = [{argument}, '$p{index}']\n\
             global list{index}\n  command = ['printf', '<%s>\\n', {argument}, '$p{index}']\n\
             global line{index}\n  command = 'printf (%s)\\n $p{index}'\n"
        );
        statements += &format!(
            "  print({format:?})\n  print(\"{{}}\", {text:?})\n  puppet{index}\n  list{index}\n  line{index}\n\
             \x20 if fault == {index}:\n    fail({:?})\n",
            format!("[{format}]")
        );
    }
    let show = "int main(int n, char** a) { while (*++a) printf(\"[%s]\\n\", *a); return n != 3; }";
    let script = format!("param fault = -1\n{script}run:\n{statements}");
    let case = Case::new(&[("\"w\" {0}\\.hwl", &script), ("show.c", &crate::c(show))]);
    let program = case.build("\"w\" {0}\\.hwl", Mpi::None);
    let lines =
        |text: &str| format!("{text}\n{text}\n[{text}]\n[{text}]\n<{text}>\n<{text}>\n({text})\n");
    program.run("").prints(&AWKWARD.map(lines).concat());
    for (index, text) in AWKWARD.iter().enumerate() {
        program
            .run(&format!("fault={index}"))
            .fails(&format!("[{text}]"))
            .says("--> \"w\" {0}\\.hwl:");
    }
    let typed = format!("p6={}", AWKWARD[4]);
    let run = Run::of(&mut case.prepare(60, [&program.name, &typed]));
    assert!(run.succeeds().stdout.ends_with(&format!("<{0}>\n({0})\n", AWKWARD[4])));
}

#[test]
fn any_name_is_only_a_name() {
    let script = r#"
        param type = 1
        param größe = 2
        param grüße = 3
        param main = 4
        pure match(fn: i64) -> rt: i64 = ./steps.rs
        flow unsafe(depth: i64, start: i64) -> Ok: i64:
            Ok = depth * start
        loop:
            match(type)
            String = unsafe(größe, grüße)
            self = rt + main
            print("{String} {self} {rt:\"<3} {rt:\\>3}")"#;
    let case =
        Case::new(&[("w.hwl", script), ("steps.rs", "fn r#match(r#fn: i64) -> i64 { r#fn + 6 }")]);
    case.build("w.hwl", Mpi::None).run("grüße=5").prints("10 11 7\"\" \\\\7");
}

#[test]
fn lines_are_the_same_however_the_file_was_saved() {
    let script = "global show(line: str)\n  command = ['printf', '<%s>', '$line']\nrun:\n  for line in lines(\"é f.txt\"):\n    show";
    let case = Case::new(&[("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    let run = |bytes: &[u8]| {
        std::fs::write(case.folder.join("é f.txt"), bytes).unwrap();
        program.run("")
    };
    for saved in ["a b\né\n", "a b\né", "\u{feff}a b\r\né\r\n", "a b\ré\r", "\n \na b \t\n\né\n\n"]
    {
        run(saved.as_bytes()).prints("<a b><é>");
    }
    run(b"a b\n\xe9\n").fails("cannot read `é f.txt`").says("UTF-8");
    run(b"a\0b\n").fails("an argument cannot hold a NUL").wrote("");
}

#[test]
fn a_project_that_was_saved_on_windows_runs() {
    let workflow = "# Café\nsim = \"./données 1/*.F*\"\n\twrites = 't: i32'  # é\n\
                    pure twice(t: i32) -> i32 = './données 1/ünï cöde.c'\n\
                    world while sim:\n\tsim\n  # low\n\tprint(\"é {}\", twice(t))";
    let files = [
        ("é w/RUN.HWL", workflow),
        (
            "é w/données 1/A.F90",
            "use z\nuse henson\ncall henson_save('t', k + old())\ncall henson_yield()\nend",
        ),
        (
            "é w/données 1/OLD.FOR",
            "C     é\n      INTEGER FUNCTION OLD()\n\tOLD = 1 +\n     &  2\n      END",
        ),
        (
            "é w/données 1/Z.F95",
            "module z\ninteger :: k = 18\ninteger, external :: old\nend module",
        ),
        ("é w/données 1/ünï cöde.c", "#define TWO \\\n2\nint twice(int t) { return TWO * t; }"),
    ];
    let case = Case::new(&[]);
    for (name, text) in files {
        case.write(name, &format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
    }
    case.build("é w/RUN.HWL", Mpi::None).run("").prints("é 42");
}

#[test]
fn a_whole_number_may_stand_for_a_decimal_one() {
    let script = "param dt = 0.5\nparam xs = [1, 2.5]\nflow half(x: f64) -> y: f64:\n  y = x / 2\nrun:\n  print(\"{dt:?} {xs} {}\", half(1))";
    let case = Case::new(&[("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    program.run("").prints("0.5 [1.0, 2.5] 0.5");
    program.run("dt=2 xs=3,4").prints("2.0 [3.0, 4.0] 0.5");
}

#[test]
fn long_lists_of_literals_are_data_and_keep_their_values() {
    let list = |items: &dyn Fn(i64) -> String, count| {
        format!("[{}]", (0..count).map(items).collect::<Vec<_>>().join(", "))
    };
    let script = format!(
        "param whole = {}\nparam real = {}\nparam words = {}\nrun:\n  flags = {}\n  \
         print(\"{{}} {{}} {{}} {{}}\", sum(whole), len(whole), real[39], flags[33])\n  print(\"{{words}}\")\n",
        list(&|i| (i - 7).to_string(), 50_000),
        list(&|i| format!("-{i}.1e-3"), 40),
        list(&|i| format!("{:?}", ["", " a, b ", "\"!#\\", "é\n"][i as usize % 4]), 40),
        list(&|i| (i % 3 == 0).to_string(), 40),
    );
    let case = Case::new(&[("w.hwl", &script)]);
    let words = format!("{:?}", ["", " a, b ", "\"!#\\", "é\n"].repeat(10));
    let program = case.build("w.hwl", Mpi::None);
    program.run("").prints(&format!("1249625000 50000 -0.0391 true\n{words}"));
    program.run("whole=1,2").prints(&format!("3 2 -0.0391 true\n{words}"));
}
