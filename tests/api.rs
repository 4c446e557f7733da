//! The puppet API in C, C++, Fortran and Rust.

use crate::c;
use henson_tests::{BOTH, Case, Mpi};

const FORTRAN: &str = "
    program p
      use henson
      implicit none
      real(8), target :: grid(3, 2, 2)
      real(4), pointer :: strided(:)
      real(8), pointer :: whole(:, :, :), inner(:, :)
      integer(8), allocatable :: copy(:)
      integer(8), target :: longs(6) = [1, 2, 3, 4, 5, 6]
      integer :: i = -1
      character(8) :: text
      logical :: yes
      if (.not. henson_active()) then
        call henson_load('int', i)
        call henson_yield()
        print '(a, i3, l2)', 'alone', i, henson_stop()
        stop
      end if
      grid = reshape([(dble(i), i = 1, 12)], shape(grid))
      call henson_save('grid', grid)
      call henson_save('inner   ', grid(2:3, :, 2))
      call henson_save('longs', longs(::2))
      call henson_save('yes', .true.)
      call henson_save('minus', -2)
      call henson_load('strided', strided)
      call henson_load('grid', whole)
      call henson_load('inner', inner)
      call henson_load('longs', copy)
      call henson_load('text', text)
      call henson_load('yes', yes)
      call henson_load('int', i)
      whole(1, 1, 1) = 100
      print '(a, 3f4.1, f6.1, 4f5.1, 3i2, 1x, a, l2, i3)', 'fortran', strided, grid(1, 1, 1), inner, copy, trim(text), yes, i
      call henson_yield()
    end program
    ";

const RUST: &str = r#"
    use henson::puppet;
    fn main() {
        let sum = puppet::with_array("grid", |grid: &[f64]| grid.iter().sum::<f64>());
        println!("rust {sum:?} {:?} {:?} {:?}", puppet::load_array::<f32>("strided"), puppet::load::<i32>("minus"), puppet::load_string("text"));
        puppet::save("half", 0.5);
        puppet::lend("lent", &mut [1_i32, 2, 3], puppet::yield_now);
    }"#;

const CPP: &str = r#"
    #include <henson/context.h>
    #include <henson/data.hpp>
    #include <henson/time.hpp>
    #include <iostream>
    struct Shape { virtual int sides() { return 4; } } shape;
    int main() {
      std::vector<int> items = {4, 5, 6};
      henson::save("items", items);
      henson::save(std::string("text"), std::string("hello"));
      henson::save("shape", static_cast<void*>(&shape));
      if (!henson_active()) return std::cout << "alone " << henson::exists("items") << !henson::load<int>("items") << '\n', 0;
      auto* names = henson::get_namemap();
      names->create_queue("mixed");
      names->add("mixed", 1), names->add("mixed", 2.5);
      int first = henson::get<int>(names->get("mixed"));
      double second = *henson::load<double>("mixed");
      henson::Array strided = henson::get<henson::Array>(henson::load("strided"));
      strided.copy();
      std::cout << "cpp " << first << ' ' << second << ' ' << names->queue_empty("mixed") << ' ' << henson::load<Shape>("shape")->sides() << ' '
                << henson::load<int>("items")[2] << ' ' << static_cast<float*>(strided.void_ptr())[2] << ' ' << henson::exists("nope") << ' '
                << henson::clock_to_string(3723000004000) << ' ' << (henson::get_time() > 0) << '\n';
      henson_yield();
      names->clear();
      return henson::exists("int");
    }"#;

fn first() -> String {
    c(r#"int main() {
      static float pairs[] = {1, -1, 2, -2, 3, -3};
      int i = -1; size_t z = 0; float f = 0; double d = 0; void* p = 0; char name[16];
      henson_save_double("int", 1), henson_save_int("int", 7), henson_save_size_t("size", (size_t)1 << 40);
      henson_save_float("float", 1.5f), henson_save_pointer("pointer", pairs);
      for (int k = 0; k < 3; ++k) sprintf(name, "built%d", k), henson_save_double(name, k);
      henson_save_array("strided", pairs, sizeof(float), 3, 2 * sizeof(float));
      henson_load_int("int", &i), henson_load_int("int", &i), henson_load_size_t("size", &z);
      henson_load_float("float", &f), henson_load_double("built1", &d), henson_load_pointer("pointer", &p);
      printf("c %d %d %zu %g %g %d\n", henson_active(), i, z, f, d, p == pairs);
      henson_yield();
    }"#)
}

#[test]
fn all_languages_share_values() {
    let script = r#"
        a = ./a
        cpp = ./b
        f = ./f
        r = ./r
            writes = ["half: f64", "lent: [i32]"]
        run:
            a
            cpp
            f
            r
            print("{half} {lent}")
            cpp
        "#;
    let case = Case::new(&[
        ("a.c", &first()),
        ("b.cpp", CPP),
        ("f.f90", FORTRAN),
        ("r.rs", RUST),
        ("w.hwl", script),
    ]);
    case.build("w.hwl", Mpi::None).run("").prints(
        r#"
        c 1 7 1099511627776 1.5 1 1
        cpp 1 2.5 1 4 6 3 0 01:02:03.000004 1
        fortran 1.0 2.0 3.0 100.0  8.0  9.0 11.0 12.0 1 3 5 hello T  7
        rust Some(177.0) Some([1.0, 2.0, 3.0]) Some(-2) Some("hello")
        0.5 [1, 2, 3]
        "#,
    );
}

#[test]
fn a_puppet_built_alone_still_runs() {
    let world = c(
        r#"int main() { int size; MPI_Init(0, 0); MPI_Comm_size(henson_get_world(), &size); printf("%d\n", size); return MPI_Finalize(); }"#,
    );
    let case =
        Case::new(&[("a.c", &first()), ("b.cpp", CPP), ("f.f90", FORTRAN), ("world.c", &world)]);
    case.shell(
        r#"flags=$("$HENSON" flags) && cc $flags a.c -o a && c++ b.cpp $flags -o b && gfortran f.f90 $flags -o f && ./a && ./b && ./f \
           && mpicc.mpich world.c $flags -o world && timeout 60 mpiexec.mpich -n 2 ./world"#,
    )
    .prints("c 0 -1 0 0 0 0\nalone 01\nalone -1 F\n2\n2");
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn groups_reach_each_other() {
    let program = c(r#"int main(int argc, char** argv) {
      int rank, others;
      MPI_Comm_rank(henson_get_intracomm(argv[1]), &rank);
      MPI_Allreduce(&rank, &others, 1, MPI_INT, MPI_SUM, henson_get_intercomm(argv[1]));
      printf("%d: the ranks of %s sum to %d\n", rank, argv[1], others);
    }"#);
    let case = Case::new(&[
        ("p.c", &program),
        ("w.hwl", "p = ./p b\nq = ./p a\na while p:\n  p\nb while q:\n  q\n"),
    ]);
    for mpi in BOTH {
        case.build("w.hwl", mpi).on(3, "-p b=1").prints_sorted(
            "0: the ranks of a sum to 3\n1: the ranks of b sum to 0\n2: the ranks of b sum to 0",
        );
    }
}

#[test]
fn the_workflow_steers_a_puppet_through_shared_names_and_queues() {
    let sim = c(r#"int main() {
      double pairs[] = {1, 0, 2, 0, 3, 0}, gain; int job, steps;
      henson_load_int("steps", &steps);
      henson_save_array("x", pairs, sizeof(double), 3, 2 * sizeof(double));
      for (int t = 0; t < steps; ++t) {
        henson_load_double("gain", &gain);
        while (!henson_queue_empty("jobs")) henson_load_int("jobs", &job), henson_save_double("done", job * gain);
        henson_yield();
      }
      printf("%g %g %g %g\n", pairs[0], pairs[1], pairs[2], pairs[4]);
    }"#);
    let script = r#"
        param steps = 2
        sim = ./sim
            reads = ["gain: f64", "steps: i32"]
            writes = ["x: [f64]", "done: f64"]
        local scale(inout x: [f64], n: i32 = len(x), gain: f64) = ./scale.c
        world:
            gain = 1.0
            queue(jobs)
            queue(done)
            while sim:
                push(jobs, 10)
                push(jobs, 20)
                sim
                while !empty(done):
                    print("{}", pop(done))
                gain *= 2
                scale
                x[0] = 0.5
        "#;
    let scale = "void scale(double* x, int n, double gain) { while (n--) x[n] *= gain; }\n";
    let case = Case::new(&[("sim.c", &sim), ("scale.c", scale), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).always_prints("", "10\n20\n20\n40\n0.5 0 16 24");
}

#[test]
fn fortran_saves_the_values_of_expressions_and_gets_writes_to_sections() {
    let sim = "
        module parts
          use henson
          type point
            real(8) :: x, y
          end type
        contains
          function made(n)
            real(8), allocatable :: made(:)
            made = [(dble(n + i), i = 1, 2)]
          end function
          subroutine publish(u)
            real(8) :: u(:), m(2, 2)
            m = reshape(u, [2, 2])
            call henson_save('box', [u(4), u(1)])
            call henson_save('twice', 2*u)
            call henson_save('turned', transpose(m))
            call henson_save('made', made(1))
          end subroutine
          subroutine run()
            real(8), target :: z(0:1), u(4), m(2, 2), grid(0:3, 0:3), cube(3, 3, 3)
            type(point) :: points(2)
            u = [1, 2, 3, 4]; z = 0; grid = 1; cube = 0; points%x = 5; m = reshape(u, [2, 2])
            call publish(u)
            call henson_create_queue('queue')
            do i = 1, 2
              call henson_save('queue', i*u(1:2))
              call henson_save('queue', matmul(m, i*u(1:2)))
            end do
            call henson_save('z', z)
            z = 9
            call henson_save('inner', grid(1:2, 1:2))
            call henson_save('whole', grid)
            call henson_save('back', u(4:1:-1))
            call henson_save('corners', cube(::2, ::2, ::2))
            call henson_save('xs', points%x)
            call henson_yield()
            print '(*(i0, :, 1x))', int([grid(1:2, 1:2), sum(grid), u, cube(3, 1, 3), sum(cube), z])
            call henson_yield()
          end subroutine
        end module
        use parts
        call run()
        end
        ";
    let steer = c(
        r#"double* at(const char* name) { void* first; size_t n; henson_load_array(name, &first, &n, &n, &n); return first; }
    int main(int argc, char** argv) {
      at("inner")[1] = 7, at("whole")[10] = 8, at("corners")[5] = 6, at("z")[1] = 3;
      if (argv[1][0] == 'x') at("xs")[0] = 0;
    }"#,
    );
    let script = r#"
        sim = ./sim
            writes = ["box: [f64]", "twice: [f64]", "turned: [f64]", "made: [f64]", "z: [f64]", "back: [f64]", "xs: [f64]", "queue: [f64]"]
        steer = ./steer $also(nothing)
        run:
            sim
            print("{box} {twice} {turned} {made} {z} {back} {xs}")
            while !empty(queue):
                print("{}", pop(queue))
            back[0] = 40
            steer
            sim
        "#;
    let case = Case::new(&[("sim.f90", sim), ("steer.c", &steer), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    program.run("").prints(
        "
        [4.0, 1.0] [2.0, 4.0, 6.0, 8.0] [1.0, 3.0, 2.0, 4.0] [2.0, 3.0] [9.0, 9.0] [4.0, 3.0, 2.0, 1.0] [5.0, 5.0]
        [1.0, 2.0]
        [7.0, 10.0]
        [2.0, 4.0]
        [14.0, 20.0]
        1 7 1 8 29 1 2 3 40 6 6 9 3
        ",
    );
    program.run("also=xs").fails("puppet `sim`: `xs` has been written to, but it was saved as an");
}

#[test]
fn an_array_keeps_the_type_of_its_pointer_and_threads_take_turns() {
    let sim = c(r#"int main() {
      static int counts[2][2] = {{1, 2}, {3, 4}}; static double pairs[] = {0.5, 1.5};
      henson_save_array("counts", counts, 4, 4, 4), henson_save_array("bytes", (char*)pairs, 8, 2, 8);
      henson_create_queue("jobs");
      for (int i = 0; i < 20000; ++i) henson_save_int("jobs", i);
      long total = 0;
      #pragma omp parallel for num_threads(4) reduction(+ : total)
      for (int i = 0; i < 20000; ++i) {
        char name[16]; int job, again;
        henson_load_int("jobs", &job);
        sprintf(name, "job%d", job), henson_save_int(name, job), henson_load_int(name, &again);
        total += again + henson_exists("counts");
      }
      printf("%ld\n", total);
      henson_yield();
    }"#);
    let cpp = "#include <henson/data.h>\nint main() { static long ids[1][1][1]; henson_save_array(\"ids\", ids, 8, 1, 8); }\n";
    let script = r#"
        param wrong = false
        sim = ./sim
            openmp = true
            writes = ["counts: [i32]", "bytes: [f64]"]
        cpp = ./cpp
            writes = ["ids: [f64]"]
        run:
            sim
            cpp
            print("{counts} {bytes}")
            if wrong:
                print("{ids}")
        "#;
    let case = Case::new(&[("sim.c", &sim), ("cpp.cpp", cpp), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::None);
    program.run("").prints("200010000\n[1, 2, 3, 4] [0.5, 1.5]");
    program.run("wrong=true").fails("`ids` is an array of i64, not of double");
}
