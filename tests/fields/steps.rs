//! Shaped parameters of steps in C, C++ and Fortran.

use henson_tests::{Case, Mpi};

/// The routines that return an address show whether they got the array in place.
const IN_C: &str = "
    void fill(int m, int n, double a[m][n]) {
      for (int j = 0; j < m; ++j) for (int i = 0; i < n; ++i) a[j][i] = 10 * j + i;
    }
    void negate(int m, int n, double a[m][n]) {
      for (int j = 0; j < m; ++j) for (int i = 0; i < n; ++i) a[j][i] = -a[j][i];
    }
    long dense_at(const double* a) { return (long)a; }
    long strided_at(const double* a, int ld) { return (void)ld, (long)a; }
    double spoil(int ld, double a[][ld]) { double kept = a[1][1]; a[1][1] = 99; return kept + 1000 * ld; }
    double third(const double xyz[][3]) { return xyz[1][2]; }
    double second(const double* x, long step) { return x[step] + 1000 * step; }
    double corner(const double* a, int planes, int rows) { return a[planes + rows + 1] + 1000 * rows; }
    int narrow(const double* a, signed char ld) { return (void)a, ld; }
    double imaginary(const double z[][2]) { return z[0][1]; }
    void unit(double _Complex* z) { *z = 2.0i; }";

const IN_CPP: &str = r#"
    #include <stdexcept>
    void double_rows(double* a, long m, long n, long ld) {
      for (long j = 0; j < m; ++j) for (long i = 0; i < n; ++i) a[j * ld + i] *= 2;
    }
    void refuse(double* a) { a[0] = 7; throw std::runtime_error("no"); }"#;

const IN_FORTRAN: &str = "
    integer(8) function assumed_at(x)
      real(8), intent(in) :: x(:, :)
      print '(2i2, f4.0)', shape(x), x(2, 3)
      assumed_at = loc(x(1, 1))
    end
    subroutine mark(x)
      real(8), intent(inout) :: x(:, :)
      x(size(x, 1), :) = 0.5d0
    end
    real(8) function packed_sum(x)
      real(8), contiguous, intent(in) :: x(:, :)
      packed_sum = x(2, 1) + x(1, 2)
    end
    real(8) function careless(x)
      real(8) :: x(:)
      careless = sum(x)
      x = 0
    end
    subroutine transposed(m, n, a, t)
      integer :: m, n
      real(8), dimension(n, m), intent(in) :: a
      real(8) t(m, n)
      t = transpose(a)
    end
    real(8) function leading(a, lda)
      double precision a(lda, *)
      leading = a(1, 2)
    end
    subroutine turn(alpha, z)
      complex(8), intent(in) :: alpha
      complex(8), intent(inout) :: z(:, :)
      z = z + alpha
    end
    ";

fn case(workflow: &str) -> Case {
    Case::new(&[("s.c", IN_C), ("p.cpp", IN_CPP), ("f.f90", IN_FORTRAN), ("w.hwl", workflow)])
}

#[test]
fn a_routine_gets_a_section_in_place_if_it_can_follow_its_strides_and_else_packed() {
    let workflow = r#"
        param wrong = 0
        pure fill(m: i32, n: i32, out a: [f64; m, n]) = ./s.c
        local negate(m: i32 = shape(a)[0], n: i32 = shape(a)[1], inout a: [f64; _, _]) = ./s.c
        pure dense_at(a: [f64; _, _]) -> i64 = ./s.c
        pure strided_at(a: [f64; _, _], ld: i32 = stride(a)) -> i64 = ./s.c
        pure spoil(ld: i32 = stride(a), a: [f64; _, _]) -> f64 = ./s.c
        pure third(xyz: [f64; _, 3]) -> f64 = ./s.c
        pure second(x: [f64; _], step: i64 = stride(x)) -> f64 = ./s.c
        pure corner(a: [f64; _, _, _], planes: i32 = stride(a), rows: i32 = stride(a, 1)) -> f64 = ./s.c
        pure narrow(a: [f64; _, _], ld: i8 = stride(a)) -> i32 = ./s.c
        pure imaginary(z: [c64; _, _]) -> f64 = ./s.c
        pure unit(out z: [c64; 1]) = ./s.c
        local double_rows(inout a: [f64; _, _], m: i64 = shape(a)[0], n: i64 = shape(a)[1], ld: i64 = stride(a)) = ./p.cpp
        local refuse(inout a: [f64; _, _]) = ./p.cpp
        pure assumed_at(x: [f64; _, _]) -> i64 = ./f.f90
        local mark(inout x: [f64; _, _]) = ./f.f90
        pure packed_sum(x: [f64; _, _]) -> f64 = ./f.f90
        pure careless(x: [f64; _]) -> f64 = ./f.f90
        pure transposed(m: i32 = shape(a)[0], n: i32 = shape(a)[1], a: [f64; _, _], out t: [f64; n, m]) = ./f.f90
        pure swapped(m: i32 = shape(a)[1], n: i32 = shape(a)[0], a: [f64; _, _], out t: [f64; m, n]) = ./f.f90
            symbol = "transposed"
        pure leading(a: [f64; _, _], lda: i32 = stride(a)) -> f64 = ./f.f90
        local turn(alpha: [c64; 1], inout z: [c64; _, _]) = ./f.f90
        run:
            u = fill(4, 5)
            base = dense_at(u)
            print("{} {}", dense_at(u[1..3, ..]) - base, dense_at(u[1..3, 1..3]) - base == 48)
            print("{} {}", strided_at(u[1..3, 1..3]) - base, assumed_at(u[1..4, 2..4]) - base)
            print("{} {} {}", spoil(u[1..3, 1..3]), third(u[.., 1..4]), second(u[.., 2]))
            print("{} {} {}", packed_sum(u[.., 1..3]), careless(u[.., 4]), leading(u[2..4, 3..5]))
            print("{}", transposed(u[0..2, 1..4]))
            negate(u[0..2, 0..2])
            double_rows(u[2..4, 0..2])
            mark(u[1..3, 2..4])
            fill(2, 1, u[2..4, 4..5])
            negate(u[2..2, ..])
            choice:
                refuse(u[.., 3..5])
                print("{u}")
            cube = zeros(f64, 3, 4, 5)
            fill(4, 5, cube[2])
            z = zeros(c64, 2, 2)
            turn(unit(), z[.., 1..2])
            print("{} {} {}", corner(cube[1..3, 1..3, 1..3]), imaginary(z), imaginary(z[1..2, 1..2]))
            if wrong == 1:
                print("{}", swapped(u))
            if wrong == 2:
                wide = zeros(f64, 2, 200)
                print("{}", narrow(wide[.., 0..2]))
        "#;
    let case = case(workflow);
    let program = case.build("w.hwl", Mpi::None);
    program.run("").prints(
        "
        40 false
         2 3 33.
        48 56
        2022 13 5012
        13 76 33
        [[1.0, 11.0], [2.0, 12.0], [3.0, 13.0]]
        [[-0.0, -1.0, 2.0, 3.0, 4.0], [-10.0, -11.0, 12.0, 0.5, 14.0], [40.0, 42.0, 22.0, 0.5, 0.0], [60.0, 62.0, 32.0, 33.0, 10.0]]
        5022 0 2
        ",
    );
    program.run("wrong=1").fails("its routine declares `a(n, m)`, and `n` is 4, but must be 5");
    program.run("wrong=2").fails("the stride 200 does not fit in `ld`");
}

#[test]
fn a_shape_that_the_routine_contradicts_is_refused() {
    let workflow = r#"
        local mark(inout x: [f64; _, _, _]) = ./f.f90
        pure packed_sum(x: [f64]) -> f64 = ./f.f90
        pure careless(x: [f64; _, _]) -> f64 = ./f.f90
        local turn(alpha: [c64], inout z: [c64; _, _]) = ./f.f90
        pure third(xyz: [f64; _, _]) -> f64 = ./s.c
        local negate(m: i32, n: i32, inout a: [f64; _, _, _]) = ./s.c
        run:
            u = zeros(f64, 2, 2)
            cube = zeros(f64, 2, 2, 2)
            z = zeros(c64, 2, 2)
            mark(cube)
            negate(2, 2, cube)
            turn(zeros(c64, 0), z)
            print("{} {} {}", packed_sum(u), careless(u), third(u))
        "#;
    let run = case(workflow).henson("build w.hwl --mpi none");
    let advice: Vec<_> = run
        .stderr
        .lines()
        .filter_map(|line| line.split('`').nth(1).filter(|_| line.contains("help")))
        .collect();
    run.fails("`x` is declared as `[f64; _, _, _]`, but the routine takes `x` as an assumed-shape array of 2 dimensions");
    assert_eq!(
        advice,
        ["[f64; _, _]", "[f64; _, _]", "[f64]", "[c64; 1]", "[f64; _, 3]", "[f64; _, _]"]
    );
}

/// The numbers are small integers, so every order of the sums gives the same bits.
#[test]
#[cfg_attr(not(has = "lapack"), ignore = "needs BLAS")]
fn blas_multiplies_tiles_of_one_matrix_on_threads_and_ranks_and_from_a_journal() {
    let routines = "
        #include <unistd.h>
        void fill(int m, int n, int seed, double a[m][n]) {
          for (int j = 0; j < m; ++j) for (int i = 0; i < n; ++i) a[j][i] = (j * 7 + i * i + seed) % 11 - 5;
        }
        int mistakes(int m, int n, int k, const double a[m][k], const double b[k][n], const double c[m][n]) {
          int count = 0;
          for (int j = 0; j < m; ++j) for (int i = 0; i < n; ++i) {
            double sum = 0;
            for (int l = 0; l < k; ++l) sum += a[j][l] * b[l][i];
            count += c[j][i] != 3 * sum;
          }
          return count;
        }
        double slow_one(void) { return usleep(5000), 1; }";
    let workflow = r#"
        param w = 5
        build:
            libs = ["blas"]
        pure fill(m: i32, n: i32, seed: i32, out a: [f64; m, n]) = ./s.c
        pure mistakes(m: i32 = shape(a)[0], n: i32 = shape(b)[1], k: i32 = shape(a)[1], a: [f64; _, _], b: [f64; k, _], c: [f64; m, n]) -> i32 = ./s.c
        pure slow_one() -> f64 = ./s.c
        local dgemm(tb: str = "N", ta: str = "N", n: i32 = shape(b)[1], m: i32 = shape(a)[0], k: i32 = shape(a)[1], alpha: f64, b: [f64; k, _], ldb: i32 = stride(b), a: [f64; _, _], lda: i32 = stride(a), beta: f64 = 1.0, inout c: [f64; m, n], ldc: i32 = stride(c))
            abi = "fortran"
            trust = true
        run:
            a = fill(4 * w, 9, 1)
            b = fill(9, 3 * w - 2, 2)
            c = zeros(f64, 4 * w, 3 * w - 2)
            n = shape(c)[1]
            fan t in 0..12:
                j = t / 3 * w
                i = t % 3 * w
                dgemm(slow_one(), b[.., i..min(i + w, n)], a[j..j + w], c[j..j + w, i..min(i + w, n)])
            fan j in 0..4 * w:
                dgemm(slow_one(), b, a[j..j + 1], c[j..j + 1])
            for i in 0..n:
                dgemm(slow_one(), b[.., i..i + 1], a, c[.., i..i + 1])
            print("{} {}", mistakes(a, b, c), sum(c) != 0.0)
        "#;
    let case = Case::new(&[("s.c", routines), ("w.hwl", workflow)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let schedule = program.run("--explain").stdout;
    assert_eq!(schedule.matches("items in parallel, on any rank").count(), 3, "{schedule}");
    assert_eq!(schedule.matches("check").count(), 1, "only `dgemm` is not checked: {schedule}");
    program.always_prints("", "0 true");
    let shared = program.on(3, "--threads 1 --log info --journal journal");
    assert!(!shared.prints("0 true").says("it sent").stderr.contains("received 0 with"));
    program.run("--journal journal --resume").prints("0 true").says("reused 32 of 32");
}
