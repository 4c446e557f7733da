//! Expressions, params, the built-ins and their run-time checks.

use henson_tests::{Case, Mpi};

#[test]
fn values_and_formats() {
    let script = r##"
        param n = 7
        param x = 2.5
        param yes = true
        param name = "a \"b\" {c} # é"
        param sizes = [3, 1, 2]
        run:
            print("{n} {x:8.3} {x:+e} {yes} {name} {sizes:?} {{}} {n:#06b} {name:.1} {x:.n$} {n:*^5}|")
            print("{} {} {} {} {}", -n / 2, -n % 3, n << 2 | 1, n as f64 / 2, (x * 3) as i32)
            print("{} {} {}", (n as u8) < -n, yes && !(n >= 8 || name == "z"), 1 + 2 * 3 - n)
            a = zeros(i32, 5)
            a[1..4] = sizes
            a[0] = n
            a[4] += a[0] * 2
            b = copy(a)
            b[..2] = b[3..]
            print("{a} {b} {} {} {} {} {}", len(a), sum(a), min(a), max(n, 9, 2), a.len())
            print("{} {} {} {}", abs(-x), sqrt(16.0), concat(sizes, 9, sizes[..1]), concat("p", format("{n:03}")))
            in = 0
            while in < 3:
                in += 2
            if in == 3:
                type = "three"
            else if in == 4:
                type = "four"  # "a comment"
            else:
                fail("neither")
            for line in lines("list.txt"):
                print("{type} <{line}>")
            for i in 1..=2:
                n = n * 10 + i
            print("{n} {rank} {size}")
        "##;
    let case = Case::new(&[("w.hwl", script), ("list.txt", "\u{feff}one 1\r\n\r\ntwo\r\n")]);
    let program = case.build("w.hwl", Mpi::None);
    program.run("").prints(
        r#"
        7    2.500 +2.5e0 true a "b" {c} # é [3, 1, 2] {} 0b0111 a 2.5000000 **7**|
        -3 -1 29 3.5 7
        false true 0
        [7, 3, 1, 2, 14] [2, 14, 1, 2, 14] 5 27 1 9 5
        2.5 4 [3, 1, 2, 9, 3] p007
        four <one 1>
        four <two>
        712 0 1
        "#,
    );
    assert!(
        program
            .run("x=3 sizes=4,5,6 yes=false name=")
            .succeeds()
            .stdout
            .starts_with("7    3.000 +3e0 false  [4, 5, 6]")
    );
    program.run("n=1.5").fails("`n` takes a whole number, not `1.5`");
}

#[test]
fn nothing_wraps_and_each_failure_has_its_line() {
    let faults = [
        ("x = big + 1", "overflow: 9223372036854775807 + 1 does not fit in i64"),
        ("x = 1 / zero", "division by zero"),
        ("x = (zero - 1) as u32", "-1 does not fit in u32"),
        ("x = (big as f64 * 2) as i64", "does not fit in i64"),
        ("a[3] = 1", "index 3 is out of range: the array has 3 elements"),
        ("x = a[zero - 1]", "index -1 is out of range"),
        ("x = a[2..4]", "the section 2..4 is out of range"),
        ("a[0..2] = a", "3 elements cannot be assigned to a section of 2"),
        ("a[0] = big", "9223372036854775807 does not fit in u8"),
        ("x = zeros(f64, big)", "there is not enough memory"),
        ("x = max(a[0..0])", "an empty array has no least or greatest element"),
        ("x = lines(\"nope\")", "cannot read `nope`"),
        ("fail(\"it is {zero}\")", "error: it is 0"),
        ("forever(0)", "flows are nested more than 10000 calls deep"),
    ];
    let cases: String = faults
        .iter()
        .enumerate()
        .map(|(index, (line, _))| format!("  for _ in 0..(fault == {index}) as i64:\n    {line}\n"))
        .collect();
    let script = format!(
        "param fault = 0\nparam big = 9223372036854775807\nparam zero = 0\nrun:\n  a = zeros(u8, 3)\n{cases}flow forever(n: i64):\n  forever(n + 1)\n"
    );
    let case = Case::new(&[("w.hwl", &script)]);
    let program = case.build("w.hwl", Mpi::None);
    for (index, (line, message)) in faults.iter().enumerate() {
        let number = if line.starts_with("forever") { 9 + 2 * index } else { 7 + 2 * index };
        program
            .run(&format!("fault={index}"))
            .fails(message)
            .says(&format!("--> w.hwl:{number}\n"));
    }
}

#[test]
fn a_long_block_runs_in_order_and_fails_at_its_line() {
    let steps: String = (1..=300).map(|i| format!("  t = (t * 3 + {i}) % 1009\n")).collect();
    let script = format!("param d = 1\nrun:\n  t = 0\n{steps}  t /= d\n{steps}  print(\"{{t}}\")");
    let case = Case::new(&[("w.hwl", &script)]);
    let program = case.build("w.hwl", Mpi::None);
    let expected = (1..=300).chain(1..=300).fold(0, |t, i| (t * 3 + i) % 1009);
    program.run("").prints(&expected.to_string());
    program.run("d=0").fails("division by zero").says("--> w.hwl:304\n");
}

#[test]
fn calls_in_a_format_string_keep_their_order_and_reach_their_puppets() {
    let script = r#"
        count = ./count.c
            writes = ["n: i32"]
        flow bump(inout x: i64) -> old: i64:
            old = x
            x += 1
        flow next() -> value: i32:
            count
            value = n
        run:
            x = 1
            print("{x} {bump(x)} {x}")
            print("{} {}", x, format("{bump(x)}"))
            print("{next()} {n} {next()} {n}")
            parallel:
                print("{late[1]}")
                late = [4, 5]
        "#;
    let count = "#include <henson/context.h>\n#include <henson/data.h>
        int main(void) { for (int n = 1; n < 9; ++n) { henson_save_int(\"n\", n); henson_yield(); } }\n";
    let case = Case::new(&[("count.c", count), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).run("").prints("1 1 2\n2 2\n1 1 2 2\n5");
}
