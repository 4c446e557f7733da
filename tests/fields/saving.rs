//! Saving and loading fields in each language.

use crate::builds::python::OPTIONS;
use crate::c;
use henson_tests::{Case, Mpi};

// Each of these programs saves the same field of two blocks, in which a cell holds 10 j + i. It then
// prints each field that its arguments name, adds 100 to the last cell of each, and prints that of its own.

const C: &str = r#"
    #include <henson/context.h>
    #include <henson/data.h>
    #include <stdio.h>
    int main(int argc, char** argv) {
      double u[2][4][5] = {{{0}}}, *v;
      struct henson_field f;
      for (int b = 1; b >= 0; b--) {
        for (int k = 0; k < 6; k++) u[b][1 + k / 3][1 + k % 3] = 10 * (k / 3) + 3 * b + k % 3;
        henson_save_field("c", u[b], .dims = 2, .shape = {4, 5}, .ghosts = {1, 1}, .start = {0, 3 * b},
                          .whole = {2, 6}, .block = b, .origin = {0, -1}, .spacing = {0.5, 2});
      }
      henson_yield();
      for (int k = 1; k < argc; k++)
        for (int b = 0; henson_load_field(argv[k], b, &v, &f); b++) {
          double* last = &v[f.stride[0] + 2 * f.stride[1]];
          printf("%ld %ld of %ld %ld at %ld %ld, %.1f %.1f by %.1f %.1f: %d\n", f.shape[0], f.shape[1], f.whole[0], f.whole[1],
                 f.start[0], f.start[1], f.origin[0], f.origin[1], f.spacing[0], f.spacing[1], (int)*last % 100);
          *last += 100 * b;
        }
      henson_yield();
      printf("c %.0f\n", u[1][2][3]);
    }"#;

const CPP: &str = r#"
    #include <henson/context.h>
    #include <cstdio>
    #include <henson/field.hpp>
    int main(int argc, char** argv) {
      std::vector<std::vector<double>> u(2, std::vector<double>(20));
      for (size_t b = 0; b < 2; b++) {
        for (int k = 0; k < 6; k++) u[b][6 + k / 3 * 5 + k % 3] = 10 * (k / 3) + 3 * b + k % 3;
        henson::save("cpp", henson::Field(u[b].data(), 4, 5).ghosts(1, 1).start(0, 3 * b).whole(2, 6).block(b).origin(0, -1).spacing(0.5, 2));
      }
      henson_yield();
      for (int k = 1; k < argc; k++)
        for (auto& f : henson::load_blocks<double, 2>(argv[k])) {
          std::printf("%ld %ld of %ld %ld at %ld %ld, %.1f %.1f by %.1f %.1f: %d\n", f.shape[0], f.shape[1], f.whole[0], f.whole[1],
                      f.start[0], f.start[1], f.origin[0], f.origin[1], f.spacing[0], f.spacing[1], int(f(1, 2)) % 100);
          f(1, 2) += 100 * f.block;
        }
      henson_yield();
      std::printf("cpp %.0f\n", u[1][13]);
    }"#;

const FORTRAN: &str = "
    program p
      use henson
      implicit none
      real(8), allocatable, target :: u(:, :, :)
      real(8), pointer :: v(:, :)
      real(8) :: origin(2), spacing(2)
      integer :: b, i, j, k, start(2), whole(2)
      character(8) :: name
      allocate (u(0:4, 0:3, 0:1), source=0d0)
      do b = 0, 1
        u(1:3, 1:2, b) = reshape([((10*j + 3*b + i, i=0, 2), j=0, 1)], [3, 2])
        call henson_save('fortran', u(1:3, 1:2, b), start=[1 + 3*b, 1], whole=[6_8, 2_8], block=b, origin=[-1., 0.], spacing=[2d0, .5d0])
      end do
      call henson_yield()
      do k = 1, command_argument_count()
        call get_command_argument(k, name)
        do b = 1, henson_blocks(name)
          call henson_load(name, v, block=b)
          call henson_place(name, start, whole, b, origin, spacing)
          print '(i0, 1x, i0, a, i0, 1x, i0, a, i0, 1x, i0, a, f3.1, f5.1, a, f3.1, f4.1, a, i0)', size(v, 2), size(v, 1), ' of ', &
            whole(2:1:-1), ' at ', start(2:1:-1) - 1, ', ', origin(2:1:-1), ' by ', spacing(2:1:-1), ': ', mod(int(v(3, 2)), 100)
          v(3, 2) = v(3, 2) + 100*(b - 1)
        end do
      end do
      call henson_yield()
      print '(a, i0)', 'fortran ', int(u(3, 2, 1))
    end program
    ";

const RUST: &str = r#"
    use henson::puppet::{self, Block, Layout};
    fn show(blocks: &[Block<f64, 2>]) {
        for f in blocks {
            let ([a, b], [c, d], [e, g]) = (f.shape(), f.whole().unwrap(), f.start());
            let ([h, i], [j, k]) = (f.origin(), f.spacing());
            println!("{a} {b} of {c} {d} at {e} {g}, {h:.1} {i:.1} by {j:.1} {k:.1}: {}", f[[1, 2]] % 100.0);
        }
    }
    fn main() {
        let mut u = [[0.0_f64; 20]; 2];
        let blocks = u.iter_mut().zip(0..).map(|(u, b)| {
            (0..6).for_each(|k| u[6 + k / 3 * 5 + k % 3] = (10 * (k / 3) + k % 3) as f64 + 3.0 * b as f64);
            let layout = Layout::new([4, 5]).ghosts([1, 1]).start([0, 3 * b]).whole([2, 6]);
            (&mut u[..], layout.origin([0.0, -1.0]).spacing([0.5, 2.0]))
        });
        puppet::lend_blocks("rust", blocks, || {
            puppet::yield_now();
            std::env::args().skip(1).for_each(|name| _ = puppet::with_blocks(&name, show));
            puppet::yield_now();
        });
        println!("rust {}", u[1][13]);
    }"#;

const PYTHON: &str = r#"
    import sys
    import numpy as np
    import pyhenson as henson
    u = np.zeros((2, 4, 5), order="F")
    for b in 0, 1:
        u[b, 1:3, 1:4] = np.add.outer([0, 10], 3 * b + np.arange(3))
        henson.add("python", u[b, 1:-1, 1:-1], start=np.array([0, 3 * b]), whole=(2, 6), block=b, origin=(0, -1), spacing=[0.5, 2])
    henson.yield_()
    for name in sys.argv[1:]:
        for v, at in henson.blocks(name):
            print("%d %d of %d %d at %d %d, %.1f %.1f by %.1f %.1f: %d" % (*v.shape, *at.whole, *at.start, *at.origin, *at.spacing, v[1, 2] % 100))
            v[1, 2] += 100 * at.block
    henson.yield_()
    print("python", int(u[1, 2, 3]))
    "#;

/// A folder with those programs, and a workflow in which each of `languages` loads the fields of all.
fn exchange(languages: &[&str]) -> (Case, String) {
    let names = languages.join(" ");
    let puppets: String =
        languages.iter().map(|each| format!("in_{each} = ./{each} {names}\n")).collect();
    let calls: String = languages.iter().map(|each| format!("    in_{each}\n")).collect();
    let case = Case::new(&[
        ("c.c", C),
        ("cpp.cpp", CPP),
        ("fortran.f90", FORTRAN),
        ("rust.rs", RUST),
        ("python.py", PYTHON),
        ("w.hwl", &format!("{puppets}run:\n{}", calls.repeat(3))),
    ]);
    let blocks =
        "2 3 of 2 6 at 0 0, 0.0 -1.0 by 0.5 2.0: 12\n2 3 of 2 6 at 0 3, 0.0 -1.0 by 0.5 2.0: 15\n";
    let writers = languages.iter().filter(|each| **each != "rust").count();
    let own: String = languages.iter().map(|each| format!("{each} {writers}15\n")).collect();
    (case, blocks.repeat(languages.len().pow(2)) + &own)
}

#[test]
fn compiled_languages_load_and_write_each_others_fields_and_also_run_alone() {
    let (case, expected) = exchange(&["c", "cpp", "fortran", "rust"]);
    case.build("w.hwl", Mpi::None).run("").prints(&expected);
    case.shell(
        r#"flags="$("$HENSON" flags) -Wall -Wextra -Werror" && cc -std=c99 -pedantic c.c $flags -o a && c++ cpp.cpp $flags -o b \
           && gfortran -ffree-line-length-none fortran.f90 $flags -o f && ./a c && ./b c && ./f c"#,
    )
    .prints("c 15\ncpp 15\nfortran 15");
}

#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "numpy")),
    ignore = "needs Open MPI, libpython and NumPy"
)]
fn python_lends_any_strides_and_sees_fields_in_place() {
    let (case, expected) = exchange(&["python", "c", "fortran"]);
    case.henson(&format!("run w.hwl {OPTIONS}")).prints(&expected);
    case.shell(
        r#"PYTHONPATH="$("$HENSON" flags --prefix)/lib/python" /usr/bin/python3 python.py c"#,
    )
    .prints("python 15");

    let script = r#"
        import numpy as np
        import pyhenson as h
        z = (np.arange(12) * (1 + 1j)).reshape(3, 4)
        records = np.zeros((2, 2), "i4, f8")
        h.add("z", z[::-1, 1::2], start=(4, 0)), h.add("records", records["f1"])
        print(np.shares_memory(h.get("z"), z), h.get("z").shape, h.place("z"))
        h.add("again", h.get("z")[1:], **h.place("z")._asdict())
        h.create_queue("q"), h.add("q", z.real.T, start=(1, 2))
        print([(cells.shape, at.start) for cells, at in h.blocks("q")], h.queue_empty("q"))
        h.yield_()
        print(z[2, 3], h.get("again")[0], records["f1"].ravel())
        for step, count in enumerate([3, 1, 0]):
            for b in range(count):
                h.add("m", np.full((1, 2), step, "u2"), start=(b, 0), block=b)
            if not count:
                h.add("m", np.empty((0, 0), "u2"), start=(0, 0))
            h.yield_()
            print([cells.tolist() for cells, _ in h.blocks("m")])
        two = lambda: [h.add("m", z, start=(3 * b, 0), block=b) for b in (0, 1)] and h.get("m")
        for wrong in two, lambda: h.add("z", z, start=(0,)), lambda: h.add("z", z, whole=(3, 4)), lambda: h.add("n", 1, start=(0,)):
            try:
                wrong()
            except (LookupError, TypeError, ValueError) as error:
                print(error)
        "#;
    let fortran = "
        use henson
        complex(8), pointer :: z(:, :)
        real(8), pointer :: records(:, :)
        call henson_load('z', z)
        call henson_load('records', records)
        print '(*(i0, :, 1x))', shape(z), int(aimag(z))
        z(2, 1) = (0, -1)
        records(2, 1) = 7
        end
        ";
    case.write("p.py", script);
    case.write("f.f90", fortran);
    case.write("w.hwl", "p = ./p\nf = ./f\nrun:\n    p\n    f\n    p\n    p\n    p\n    p\n");
    case.henson(&format!("run w.hwl {OPTIONS}")).prints(
        "
        True (3, 2) Place(start=(4, 0), whole=None, block=0, origin=None, spacing=None)
        [((4, 3), (1, 2))] True
        2 3 9 11 5 7 1 3
        -1j [5.+5.j 7.+7.j] [0. 7. 0. 0.]
        [[[0, 0]], [[0, 0]], [[0, 0]]]
        [[[1, 1]]]
        []
        `m` has 2 blocks on this rank; load them one by one
        the `start` of `z` has 1 entries, but needs 2
        `z` needs a `start` to have a `whole`, `block`, `origin` or `spacing`
        `n` is a number, which has no place in a whole
        ",
    );
}

#[test]
fn fortran_lends_sections_and_copies_temporaries() {
    let simulation = "
        module parts
          use henson
        contains
          function made()
            integer(2), allocatable :: made(:, :)
            made = reshape([integer(2) :: 1, 2], [2, 1])
          end function
          subroutine publish(a)
            integer(2) :: a(2, 2)
            call henson_save('mixed', made(), start=[1, 1], block=1)
            call henson_save('mixed', transpose(a + a), start=[1, 2], block=2)
            call henson_save('mixed', a(:, 2:2), start=[1, 4], block=3)
          end subroutine
          subroutine run()
            integer(2), target :: a(2, 2), u(5, 3)
            integer(2), pointer :: v(:, :), flat(:)
            integer(2), allocatable :: copy(:, :)
            integer :: corner(2)
            a = reshape([integer(2) :: 1, 2, 3, 4], [2, 2])
            call publish(a)
            call henson_save('u', u(5:1:-2, 2:3), start=[-1, 7])
            u = reshape([(int(i, 2), i=1, 15)], [5, 3])
            call henson_load('u', v)
            call henson_load('u', copy)
            call henson_load('u', flat)
            call henson_place('u', corner)
            print '(l1, *(1x, i0))', associated(v, u(5:1:-2, 2:3)), lbound(v), v(2, :), copy, flat, corner
            call henson_yield()
            print '(i0)', u(3, 3)
          end subroutine
        end module
        use parts
        call run()
        end
        ";
    let workflow = r#"
        sim = ./sim
            writes = ["mixed: [i16]", "u: [i16]"]
        run:
            sim
            print("{mixed}")
            u[4] = -1
            sim
        "#;
    Case::new(&[("sim.f90", simulation), ("w.hwl", workflow)])
        .build("w.hwl", Mpi::None)
        .run("")
        .prints(
            "
        T 1 1 8 13 10 8 6 15 13 11 10 8 6 15 13 11 -1 7
        [1, 2, 2, 6, 4, 8, 3, 4]
        -1
        ",
        );
}

#[test]
fn a_wrong_save_or_load_names_the_field_and_the_cause() {
    let save = |arguments: &str| format!("henson_save_field(\"u\", {arguments});");
    let first = save("u, .dims = 2, .shape = {2, 2}, .start = {0, 0}");
    let second = |arguments: &str| format!("{first} {}", save(arguments));
    let in_c = [
        (save("u, .shape = {2, 2}"), "`u` is saved with 0 dimensions"),
        (save("u, .dims = 1, .shape = {2, 2}"), "`u` has 1 dimensions, but its `shape` has more"),
        (save("u, .dims = 2, .shape = {4}"), "`u` has 2 dimensions, but its `shape` has fewer"),
        (save("u, .dims = 1, .shape = {3}, .ghosts = {2}"), "the ghosts of `u`, [2] on each side"),
        (save("u, .dims = 1, .shape = {-3}"), "`u` has the shape [-3]"),
        (save("u, .dims = 2, .shape = {1L << 40, 1L << 40}"), "which no memory can hold"),
        (save("(double*)0, .dims = 1, .shape = {3}, .ghosts = {1}"), "`u` as 1 elements at a null"),
        (save("u, .dims = 1, .shape = {3}, .block = 1"), "`u` needs a `start`"),
        (
            save("u, .dims = 1, .shape = {3}, .start = {2}, .whole = {4}"),
            "its block of `u` covers [2..5], which lies outside the whole, [0..4]",
        ),
        (
            save("u, .dims = 1, .shape = {3}, .start = {0}, .whole = {-4}"),
            "the `whole` of `u` is [-4]",
        ),
        (
            save("u, .dims = 1, .shape = {3}, .start = {0}, .spacing = {0}"),
            "the `spacing` of `u` is [0.0]",
        ),
        (
            second("u, .dims = 2, .shape = {2, 2}, .start = {2, 0}"),
            "two blocks of `u` under one number",
        ),
        (
            second("(int*)u, .dims = 2, .shape = {2, 2}, .start = {2, 0}, .block = 1"),
            "block 1 of `u` has another element type",
        ),
        (
            second("u, .dims = 1, .shape = {2}, .start = {2}, .block = 1"),
            "another number of dimensions",
        ),
        (
            second("u, .dims = 2, .shape = {2, 2}, .start = {2, 0}, .block = 1, .whole = {4, 2}"),
            "another `whole`",
        ),
        (
            format!("{first} float* v; henson_load_field(\"u\", 0, &v, &f);"),
            "`u` is an array of double",
        ),
        ("henson_load_field(\"u\", 0, &u, &f);".into(), "nothing has been saved as `u`"),
        (
            save("u, .dims = 1, .shape = {4}, .ghosts = {1}, .start = {0}")
                + "free(u); henson_load_field(\"u\", 0, &u, &f);",
            "the array `u` was freed by puppet `c`",
        ),
    ];
    let in_fortran = [
        ("call henson_save('u', u, start=[1])", "the `start` of `u` has 1 entries, but needs 2"),
        ("call henson_save('u', u, start=[1., 1.])", "the `start` of `u` must be of integer(4)"),
        (
            "call henson_save('u', u, start=[0, 1], whole=[2, 3])",
            "[0..3, -1..1], which lies outside",
        ),
        ("call henson_save('u', u); call henson_load('u', v, block=2)", "no such block of `u`"),
        ("call henson_save('u', u); call henson_place('u', three)", "`u` has 2 dimensions"),
    ];
    let cases =
        |(index, (code, _)): (usize, &(String, _))| format!("case {index}: {{ {code} break; }}\n");
    let c_cases: String = in_c.iter().enumerate().map(cases).collect();
    let cases = |(index, (code, _)): (usize, &(&str, _))| {
        format!("case ({})\n{code}\n", index + in_c.len())
    };
    let fortran_cases: String = in_fortran.iter().enumerate().map(cases).collect();
    let case = Case::new(&[
        (
            "c.c",
            &c(&format!(
                "int main(int argc, char** argv) {{ double* u = calloc(9, 8); struct henson_field f;
                 switch (atoi(argv[1])) {{ {c_cases} }} }}"
            )),
        ),
        (
            "f.f90",
            &format!(
                "use henson\nreal, target :: u(2, 3)\nreal, pointer :: v(:, :)\ninteger :: three(3)\ncharacter(2) :: word\n\
                 call get_command_argument(1, word)\nread (word, *) n\nselect case (n)\n{fortran_cases}end select\nend\n"
            ),
        ),
        ("w.hwl", "c = ./c $n\nf = ./f $n\nrun:\n    c\n    f\n"),
    ]);
    let program = case.build("w.hwl", Mpi::None);
    let messages = in_c.iter().map(|each| each.1).chain(in_fortran.iter().map(|each| each.1));
    for (index, message) in messages.enumerate() {
        program.run(&format!("n={index}")).fails(message);
    }
}

#[test]
fn flat_code_reads_and_writes_the_blocks_of_a_field() {
    let simulation = r#"
        #include <henson/context.h>
        #include <henson/data.h>
        #include <stdio.h>
        int main(void) {
          int u[4][4], v[2] = {20, 21};
          for (int k = 0; k < 16; k++) u[k / 4][k % 4] = k;
          for (int t = 0; t < 3; t++) {
            if (t == 0) henson_save_field("u", v, .dims = 2, .shape = {1, 2}, .start = {2, 0}, .block = 7);
            if (t < 2) henson_save_field("u", &u[0][0], .dims = 2, .shape = {4, 4}, .ghosts = {1, 1}, .start = {0, 0});
            henson_yield();
            printf("%d %d %d %d\n", u[1][0], u[1][1], u[2][2], v[1]);
            u[2][1] += 100;
          }
        }"#;
    let analysis = r#"
        #include <henson/context.h>
        #include <henson/data.h>
        #include <stdio.h>
        int main(void) {
          void* cells;
          size_t size, count, stride;
          henson_load_array("u", &cells, &size, &count, &stride);
          for (int* u = cells; !henson_stop(); henson_yield()) {
            printf("kept %d\n", u[2]);
            u[0]++;
          }
        }"#;
    let workflow = r#"
        sim = ./sim
            writes = ["u: [i32]"]
        analysis = ./analysis

        world:
            for t in 0..3:
                sim
                analysis
                u[len(u) - 1] = -t
                print("{len(u)} {sum(u)}")
            stop(sim)
        "#;
    let case = Case::new(&[("sim.c", simulation), ("analysis.c", analysis), ("w.hwl", workflow)]);
    case.build("w.hwl", Mpi::None).run("").prints(
        "
        kept 9
        6 51
        4 6 10 0
        kept 109
        4 121
        4 7 -1 0
        kept 209
        4 221
        4 8 -2 0
        ",
    );
}

/// The blocks of a mesh move between two ranks, and one rank loses all of its own.
#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn a_field_keeps_its_blocks_in_pipes_attempts_queues_and_ensembles() {
    let simulation = c(r#"int main(int argc, char** argv) {
      int rank, *u[3] = {0};
      MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      henson_create_queue("q");
      for (int t = 0; t < 4; t++) {
        int own = 0;
        for (int b = 0; b < 3; b++) {
          free(u[b]), u[b] = 0;
          if ((b < t) == rank) continue;
          u[b] = calloc(16, sizeof(int)), own++;
          u[b][5] = 10 * t + b, u[b][10] = 1;
          henson_save_field("u", u[b], .dims = 2, .shape = {4, 4}, .ghosts = {1, 1}, .start = {0, 2 * b}, .block = b * atoi(argv[1]));
        }
        if (!own) henson_save_field("u", u[0], .dims = 2, .start = {0, 0});
        static int rows[4][2][3] = {{{0, 1, 2}, {3, 4, 5}}, {{6}}};
        henson_save_field("q", rows[t], .dims = 2, .shape = {2, 3}, .ghosts = {0, 1}, .start = {t, 0});
        henson_yield();
      }
      for (int b = 0; b < 3; b++) free(u[b]);
      return MPI_Finalize();
    }"#);
    let show = c(r#"int main(int argc, char** argv) {
      struct henson_field f;
      int* u;
      for (int b = 0; henson_load_field(argv[1], b, &u, &f); b++)
        printf("%s %d at %ld %ld ends with %d\n", argv[1], u[0], f.start[0], f.start[1], u[f.stride[0] + f.shape[1] - 1]);
    }"#);
    let workflow = r#"
        sim = ./sim $number(1)
            writes = ["u: [i32; _, _]"]
        show = ./show u
            reads = ["u: [i32; _, _]"]
        member = ./show u
            reads = ["u: [i32; _, _]"]
        popped = ./show q

        world:
            sim
            sim
            if rank == 1:
                popped
                popped
                choice:
                    run:
                        clear(u)
                        fail("no")
                    show
            fan i in 0..1:
                ranks = 1
                isolate = true
                member
            pipe while sim:
                sim
                print("{rank} has {} in {}", sum(u), len(u))
                if rank == 1:
                    show

        local clear(inout u: [i32]) = ./clear.rs
        "#;
    let case = Case::new(&[
        ("sim.c", &simulation),
        ("show.c", &show),
        ("clear.rs", "pub fn clear(u: &mut [i32]) { u.fill(0) }"),
        ("w.hwl", workflow),
    ]);
    let program = case.build("w.hwl", Mpi::OpenMpi);
    program.on(2, "number=0").fails("two blocks of `u` under one number").says("rank 1");
    program.on(2, "").prints_sorted(
        "
        q 1 at 0 0 ends with 4
        q 0 at 1 0 ends with 0
        u 11 at 0 2 ends with 1
        u 12 at 0 4 ends with 1
        u 10 at 0 0 ends with 1
        u 11 at 0 2 ends with 1
        u 12 at 0 4 ends with 1
        0 has 43 in 8
        1 has 23 in 4
        u 22 at 0 4 ends with 1
        0 has 96 in 12
        1 has 0 in 0
        ",
    );
}

#[test]
fn fields_of_complex_numbers_and_small_integers_pass_between_languages() {
    let cpp = r#"
        #include <henson/context.h>
        #include <complex>
        #include <cstdio>
        #include <henson/field.hpp>
        int main() {
          std::complex<double> z[] = {{1, 2}, {0, 0}, {3, 4}};
          henson::save("z", henson::Field(z, 2).stride(2).start(5));
          henson_yield();
          std::printf("%g %d\n", henson::load_blocks<std::complex<float>, 1>("w")[0](1).imag(), henson::load_blocks<int8_t, 1>("b")[0](0));
        }"#;
    let rust = r#"
        use henson::puppet::{self, Block, Layout};
        use henson::{c32, c64};
        fn main() {
            puppet::with_blocks("z", |z: &[Block<c64, 1>]| println!("{} {:?}", z[0][[1]].im, z[0].start()));
            let layout = Layout::new([2]).start([0]);
            puppet::lend_field("w", &mut [c32::new(0.0, 0.0), c32::new(5.0, 6.0)], layout, || {
                puppet::lend_field("b", &mut [-7_i8, 0], layout, puppet::yield_now)
            });
        }"#;
    let in_c = c(r#"int main() {
      struct henson_field f;
      float _Complex* w;
      henson_load_field("w", 0, &w, &f);
      w[1] *= 2;
    }"#);
    let workflow = "a = ./a\nb = ./b\nc = ./c\nrun:\n    a\n    b\n    c\n    a\n    b\n";
    let case = Case::new(&[("a.cpp", cpp), ("b.rs", rust), ("c.c", &in_c), ("w.hwl", workflow)]);
    case.build("w.hwl", Mpi::None).run("").prints("4 [5]\n12 -7");
}
