//! Generates workflows of any size. Each function writes one, and returns its name. A new `stamp`
//! changes the sources, so that the build finds nothing in its cache.

use crate::bench::Bench;

pub fn statements(bench: &Bench, count: usize, stamp: u32) -> String {
    let four = |i| {
        format!("  a{i} = work(x, {i})\n  b{i} = work(x, 1)\n  if a{i} > b{i}:\n    x += a{i}\n")
    };
    let body: String = (0..count / 4).map(four).collect();
    let head = format!("pure work(x: f64, length: i64) -> f64 = ./work.c\nrun:\n  x = 1.{stamp}\n");
    write(bench, format!("long{count}"), head + &body)
}

/// A loop over `count` puppets.
pub fn puppets(bench: &Bench, count: usize, stamp: u32) -> String {
    let puppet = |i| format!("p{i} = ./follower 0\n define = ['STAMP={stamp}{i}']\n");
    let (declared, called): (String, String) =
        (1..count).map(|i| (puppet(i), format!(" p{i}\n"))).unzip();
    write(
        bench,
        format!("puppets{count}"),
        format!(
            "param stamp = {stamp}\np = ./leader $passes\n{declared}world while p:\n p\n{called}"
        ),
    )
}

/// One puppet of `count` source files.
pub fn files(bench: &Bench, count: usize, stamp: u32) -> String {
    for i in 1..count {
        bench.write(
            &format!("sources{count}/{i}.c"),
            &format!("long f{i}(long x) {{ return x + {stamp}; }}\n"),
        );
    }
    bench.write(&format!("sources{count}/main.c"), "int main(void) { return 0; }\n");
    write(
        bench,
        format!("files{count}"),
        format!("param stamp = {stamp}\np = ./sources{count}\nrun:\n p\n"),
    )
}

/// A chain of `count` flows, each of which calls the one before.
pub fn chain(bench: &Bench, count: usize) -> String {
    let flow = |i| format!("flow f{i}(x: i64) -> y: i64:\n y = f{}(x)\n", i - 1);
    let flows: String = (1..count).map(flow).collect();
    let run = format!("run:\n z = f{}(1)\n print(\"{{z}}\")\n", count - 1);
    write(
        bench,
        format!("chain{count}"),
        format!("flow f0(x: i64) -> y: i64:\n y = x\n{flows}{run}"),
    )
}

fn write(bench: &Bench, name: String, text: String) -> String {
    bench.write(&format!("{name}.hwl"), &text);
    name
}
