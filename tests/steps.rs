//! Routines as steps, in each language.

use crate::c;
use henson_tests::{Case, Mpi};

#[test]
fn parameters_reach_each_language_as_it_expects() {
    let plain = r#"
        #include <stdbool.h>
        #include <stdlib.h>
        #include <string.h>
        int helper(int x) { return x + 1; }
        double mixed(int i, float f, const char* text, bool yes, const double* x, size_t n, long* out, int* count) {
          *out = strlen(text), *count = helper(*count);
          return i + f + yes + x[n - 1];
        }
        void* make(int value) { int* at = malloc(sizeof *at); *at = value; return at; }
        int peek(const int* at) { return *at; }
        int main(void) { return 1; }"#;
    let cpp = r#"
        #include <algorithm>
        #include <vector>
        extern "C" int helper(int x) { return -x; }
        namespace stats {
        void sorted(const int* x, const int& n, int* out, bool& changed) {
          std::vector<int> all(x, x + n);
          std::sort(all.begin(), all.end());
          std::copy(all.begin(), all.end(), out);
          changed = !std::equal(x, x + n, out) && helper(1) == -1;
        }
        }"#;
    let fortran = "
        module tools
        contains
          real(8) function norm(x, label, twice, letters)
            real(8), intent(in) :: x(:)
            character(*), intent(in) :: label
            logical, intent(in) :: twice
            integer, intent(out) :: letters
            letters = len(label)
            norm = sqrt(sum(x**2))*merge(2, 1, twice)
          end function
          logical function is_even(n) bind(c)
            integer, value :: n
            is_even = mod(n, 2) == 0
          end function
        end module
        subroutine fill(n, first, x)
          integer n, first, x(n), scratch(3000000)
          scratch = [(i, i = 1, size(scratch))]
          x = scratch(first:first + n - 1)
        end
        ";
    let rust = r#"
        //! Steps may be private, print, and pass types of their own.
        mod inner;
        pub struct Tally(Vec<String>);
        pub fn begin(first: &str) -> Tally { Tally(vec![first.into()]) }
        fn add(tally: &mut Tally, words: &[String], count: &mut u32) { tally.0.extend_from_slice(words); *count += inner::ONE; }
        pub fn end(tally: Tally, numbers: Vec<i32>) -> Result<(String, usize), String> { println!("ending"); Ok((tally.0.join("+"), numbers.len())) }
        "#;
    let script = r#"
        local mixed(i: i32, f: f32, text: str, yes: bool, x: [f64], n: usize = len(x), out length: i64, inout count: i32) -> r: f64 = ./plain.c
        global make(value: i32) -> handle: ptr = ./plain.c
        pure peek(handle: ptr) -> i32 = ./plain.c
        pure sorted(v: [i32], n: i32 = len(v), out result: [i32; n], out changed: bool) = ./stats.cpp
        pure norm(x: [f64], label: str, twice: bool, out letters: i32) -> f64 = ./tools.f90
            symbol = "tools::norm"
        pure is_even(n: i32) -> bool = ./tools.f90
        pure fill(n: i32, first: i32, out v: [i32; n]) = ./tools.f90
        pure begin = ./tally.rs
        local add = ./tally.rs
        pure end = ./tally.rs
        global cbrt(x: f64) -> f64
            libs = ["m"]
            abi = "c"
        run:
            count = 1
            x = [3.0, 4.0]
            (r, length) = mixed(1, 0.5, "four", true, x, count)
            print("{r} {length} {count}")
            value = 9
            make
            v = [3, 1, 2]
            sorted
            (size, letters) = norm(x, "abc", true)
            print("{} {result} {changed} {size} {letters} {} {} {}", peek(handle), is_even(4), is_even(3), cbrt(8))
            fill(2, 7, result[1..])
            print("{result} {}", fill(2, peek(handle)))
            tally = begin("a")
            add(tally, ["b", "c"], count)
            (text, n) = end(tally, result)
            print("{text} {n} {count}")
        "#;
    let case = Case::new(&[
        ("plain.c", plain),
        ("stats.cpp", cpp),
        ("tools.f90", fortran),
        ("tally.rs", rust),
        ("inner.rs", "pub const ONE: u32 = 1;\n"),
        ("w.hwl", script),
    ]);
    case.build("w.hwl", Mpi::None).always_prints(
        "",
        "6.5 4 2\n9 [1, 2, 3] true 10 3 true false 2\n[1, 7, 8] [9, 10]\nending\na+b+c 3 3",
    );
}

/// `meet` returns only once `count` calls are under way together, or says that it gave up.
pub const MEET: &str = r#"
    use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
    static ARRIVED: [AtomicI64; 5] = [const { AtomicI64::new(0) }; 5];
    pub fn meet(count: i64) -> bool {
        let arrived = &ARRIVED[count as usize];
        let goal = (arrived.fetch_add(1, SeqCst) / count + 1) * count;
let start = std::time::Instant::now();
        while arrived.load(SeqCst) < goal && start.elapsed().as_secs() < 20 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        arrived.load(SeqCst) >= goal
    }"#;

#[test]
fn pure_steps_run_side_by_side_on_the_puppets_own_array() {
    let sim = c(
        r#"int main() { static double x[4]; henson_save_array("x", x, 8, 4, 8); henson_save_size_t("home", (size_t)x); henson_yield(); }"#,
    );
    let rust = format!(
        "{MEET}\npub fn look(x: &[f64], home: usize) -> bool {{ meet(2) && x.as_ptr() as usize == home }}"
    );
    let script = r#"
        sim = ./sim
            writes = ["x: [f64]", "home: usize"]
        pure look = ./look.rs
            trust = true
        world while sim:
            sim
            print("{}", look(x, home) & look(x, home))
        "#;
    let case = Case::new(&[("sim.c", &sim), ("look.rs", &rust), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).run("--threads 2").prints("true");
}

#[test]
fn text_from_parallel_steps_keeps_its_order() {
    let nap = "usleep(i % 3 * 700);";
    let plain = c(&format!(
        r#"void in_c(int i) {{ printf("c "); {nap} fprintf(stdout, "%d", i); putchar(' '); puts("end"); }}"#
    ));
    let cpp = format!(
        "#include <iomanip>\n#include <iostream>\n#include <unistd.h>\nusing std::cout;\n\
         void in_cpp(int i) {{ cout << \"cpp \" << 1.0 / 3 << std::setw(4); {nap} std::cout << i << std::setprecision(2) << std::endl; }}\n"
    );
    let fortran = "subroutine in_fortran(i)\n character(4) text\n write(text, '(i4)') i\n write(*, '(a)', advance='no') 'fortran'\n print '(a)', text\nend\n";
    let script = r#"
        pure in_c(i: i32) = ./a.c
        pure in_cpp(i: i32) = ./b.cpp
        pure in_fortran(i: i32) = ./c.f90
        pure in_rust = ./d.rs
        run:
            for i in 0..60:
                in_c
                in_cpp
                print("workflow {i}")
                in_fortran
                in_rust
        "#;
    let rust = "pub fn in_rust(i: i32) { print!(\"rust \"); henson::println!(\"{i}\"); }\n";
    let case = Case::new(&[
        ("a.c", &plain),
        ("b.cpp", &cpp),
        ("c.f90", fortran),
        ("d.rs", rust),
        ("w.hwl", script),
    ]);
    let expected: String = (0..60)
        .map(|i| format!("c {i} end\ncpp 0.333333{i:4}\nworkflow {i}\nfortran{i:4}\nrust {i}\n"))
        .collect();
    case.build("w.hwl", Mpi::None).always_prints("", &expected);
}

#[test]
fn a_steps_failure_is_named() {
    let cpp = "#include <cstdlib>\n#include <stdexcept>\nvoid native(int how, const double*) { if (how == 0) throw std::range_error(\"too far\"); if (how == 1) std::exit(0); *(volatile int*)0 = 1; }\n";
    let rust = "pub fn rust(how: i32) -> Result<(), std::num::ParseIntError> { assert!(how != 3, \"not three\"); \"x\".parse::<i32>().map(drop) }\n";
    let script = r#"
        param how = 0
        global native(how: i32, x: [f64; 2]) = ./n.cpp
        pure rust = ./r.rs
        pure unit() = ./u.f90
        global tool(how: i32)
            command = ["sh", "-c", "exit $how"]
        run:
            print("before")
            if how < 3 || how > 6:
                native(how, zeros(f64, 2 + how / 7))
            else if how < 5:
                rust
            else if how == 5:
                unit
            else:
                tool
        "#;
    let case = Case::new(&[
        ("n.cpp", cpp),
        ("r.rs", rust),
        ("u.f90", "subroutine unit()\n write(10, *) 1\nend\n"),
        ("w.hwl", script),
    ]);
    let program = case.build("w.hwl", Mpi::None);
    let messages = [
        "step `native`: it threw an exception: too far\n  --> w.hwl:10",
        "step `native`: it ended the process",
        "step `native`: segmentation fault",
        "r.rs:1:64: not three",
        "step `rust`: invalid digit found in string",
        "step `unit`: it uses Fortran unit 10",
        "step `tool`: `sh` failed with exit status: 6",
        "step `native`: `x` must have 2 elements, but has 3",
    ];
    for (how, message) in messages.iter().enumerate() {
        program.run(&format!("how={how}")).fails(message).wrote("before");
    }
}

#[test]
fn ordinary_numerical_code_is_pure_with_no_trust() {
    let plain = r#"
        #include <assert.h>
        #include <complex.h>
        #include <math.h>
        #include <stdlib.h>
        #include <string.h>
        static const double weights[] = {1, 2, 3};
        static double half(double x) { return x / 2; }
        double (*const table[])(double) = {half, cbrt, exp};
        static int order(const void* a, const void* b) { return *(const double*)a > *(const double*)b; }
        double in_c(int k) {
          double* x = malloc(sizeof weights);
          assert(k < 3);
          qsort(memcpy(x, weights, sizeof weights), 3, sizeof *x, order);
          double r = table[k](x[k]) + cabs(cpow(x[1] * I, k) / (k + I));
          return free(x), r;
        }"#;
    let cpp = r#"
        #include <cmath>
        #include <complex>
        #include <functional>
        #include <map>
        #include <memory>
        #include <numeric>
        #include <random>
        #include <sstream>
        #include <unordered_map>
        #include <valarray>
        struct Base { virtual ~Base() = default; virtual double f() const = 0; };
        struct One : Base { double f() const override { return 1; } };
        const std::vector<double> nodes = {1, 2};
        double in_cpp(int k) {
          static const std::map<std::string, int> names = {{"a", 1}};
          std::shared_ptr<Base> one = std::make_shared<One>();
          std::mt19937 engine(k);
          std::unordered_map<int, std::function<double()>> all{{0, [&] { return one->f(); }}};
          std::ostringstream text;
          text << std::valarray<double>(1.0, 3).sum() << std::normal_distribution<>()(engine);
          try { return nodes.at(k + 5); } catch (const std::out_of_range&) {}
          return all[0]() + names.at("a") + std::accumulate(nodes.begin(), nodes.end(), 0.0) + std::stod(text.str().substr(0, 1)) + !dynamic_cast<One*>(one.get());
        }"#;
    let fortran = "
        module shapes
          real(8), parameter :: table(3) = [1, 2, 3]
          type :: square
            real(8) :: side = 2
          contains
            procedure :: area
          end type
        contains
          real(8) function area(self)
            class(square), intent(in) :: self
            area = self%side**2
          end function
          real(8) function in_fortran(k)
            class(square), allocatable :: s
            real(8), allocatable :: m(:, :)
            real(8) :: large(100000)
            character(8) :: word
            allocate (s, m(40*k, 40*k))
            m = 1
            large = k
            write (word, '(i0)') k
            select case (trim(word))
            case ('0', 'none')
              error stop 'no'
            end select
            in_fortran = s%area() + table(k) + maxval(matmul(m, m)) + sum(cshift(large, k)) + bessel_j0(0d0*k)
          end function
        end module
        ";
    let script = "pure in_c(k: i32) -> f64 = ./a.c\npure in_cpp(k: i32) -> f64 = ./b.cpp\npure in_fortran(k: i32) -> f64 = ./c.f90\nrun:\n  print(\"{} {} {}\", in_c(0), in_cpp(1), in_fortran(1))\n";
    let case = Case::new(&[("a.c", plain), ("b.cpp", cpp), ("c.f90", fortran), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).always_prints("", "1.5 8 100046");
}

#[test]
fn a_step_that_calls_mpi_stays_on_the_main_thread() {
    let step = c(r#"#include <sys/syscall.h>
        int total(int x) { MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); return syscall(SYS_gettid) == getpid() ? x : -1; }"#);
    let script = "global total(x: i32) -> i32 = ./s.c\nworld:\n  all = zeros(i32, 4)\n  fan i in 0..4:\n    all[i] = total(i)\n  print(\"{all}\")\n";
    let case = Case::new(&[("s.c", &step), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(2, "--threads 4").prints("[0, 2, 4, 6]\n[0, 2, 4, 6]");
    assert!(
        program
            .run("--explain")
            .succeeds()
            .stdout
            .contains("in order: `total` stays on the main thread")
    );
}

#[test]
fn large_local_arrays_are_static_in_global_steps_and_an_overflow_is_named() {
    let routine = |name: &str, size: &str| {
        format!(
            "function {name}(i)\n  integer :: {name}, i, h({size})\n  h(i) = h(i) + i\n  {name} = sum(h(:3*i))\nend\n"
        )
    };
    let old =
        routine("tally", "100000") + "function twice(i)\n  integer twice\n  twice = 2*i\nend\n";
    let script = "
        param deep = 0
        global tally(i: i32) -> n: i32 = ./old.f90
        pure twice(i: i32) -> n: i32 = ./old.f90
        pure huge_one(i: i32) -> n: i32 = ./huge.f90
        run:
            for i in 1..4:
                print(\"{} {}\", tally(i), twice(i))
            fan i in 0..deep:
                n = huge_one(i + 1)
        ";
    let huge = routine("huge_one", "400000000");
    let case = Case::new(&[("old.f90", &old), ("huge.f90", &huge), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    program.run("").prints("1 2\n3 4\n6 6");
    for threads in [1, 4] {
        program
            .run(&format!("deep=8 --threads {threads}"))
            .fails("step `huge_one`: stack overflow");
    }
    case.write("old.f90", &(routine("tally", "100000") + &routine("twice", "100000")));
    case.henson("build w.hwl --mpi none").fails("`tally` has the large local array `h`");
}

#[test]
fn an_input_is_copied_only_for_a_routine_that_may_write_to_it() {
    let c = r#"
        #include <stdlib.h>
        static int order(const void* a, const void* b) { return *(double*)a - *(double*)b; }
        double median(double* a, int n) { return qsort(a, n, sizeof *a, order), a[n / 2]; }
        size_t home(const double* a) { return (size_t)a; }
        size_t place(double* a) { return a[0] > 0 ? (size_t)a : 0; }"#;
    let fortran = "
        function halve(b, c, n)
          real(8) :: halve, b(n), c(:)
          b = b/2
          c = 0
          halve = sum(b)
        end
        integer(8) function site(b)
          real(8), dimension(:), intent(in) :: b
          site = loc(b)
        end
        ";
    let cpp = "#include <regex>\nbool matches(const char* text) { return std::regex_match(text, std::regex(\"[a-z]+.\\\\d\")); }\n";
    let script = r#"
        pure median(a: [f64], n: i32 = len(a)) -> m: f64 = ./steps.c
        pure home(a: [f64]) -> at: usize = ./steps.c
        pure place(a: [f64]) -> at: usize = ./steps.c
        pure halve(b: [f64], c: [f64], n: i32 = len(b)) -> s: f64 = ./steps.f90
        pure site(b: [f64]) -> at: i64 = ./steps.f90
        pure matches(text: str) -> yes: bool = ./steps.cpp
        run:
            a = [3.0, 1.0, 2.0]
            print("{} {} {}", median(a), halve(a, a), halve(a, a))
            print("{a} {} {} {}", place(a) == home(a), site(a) as usize == home(a), matches("ab-1"))
        "#;
    let case =
        Case::new(&[("steps.c", c), ("steps.f90", fortran), ("steps.cpp", cpp), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).always_prints("", "2 3 3\n[3.0, 1.0, 2.0] true true true");

    case.write("steps.f90", &fortran.replace("b = b/2", "intent(in out) b"));
    case.write("steps.cpp", "static char* const work = new char[9];\nbool matches(const char* text) { return *work = *text; }\n");
    case.henson("build w.hwl --mpi none")
        .fails("`b` is declared as an input, but the routine's `intent` says that it writes `b`")
        .says("`matches` is declared pure, but it reaches writable memory behind `work`");
}
