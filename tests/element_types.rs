//! Every number in the table of element types, in every language. A new row is tested as it is added.

use crate::builds::python::OPTIONS;
use crate::c;
use henson_core::types::{ElementClass, Scalar};
use henson_tests::{Case, Mpi};

fn numbers() -> impl Iterator<Item = Scalar> {
    let is_number =
        |each: &Scalar| !matches!(each.class(), ElementClass::Logical | ElementClass::Pointer);
    Scalar::ALL.into_iter().filter(is_number)
}

/// Joins the text that `line` gives for each of `types`.
fn for_each(types: impl Iterator<Item = Scalar>, line: impl Fn(Scalar, &str) -> String) -> String {
    types.map(|each| line(each, each.name()) + "\n").collect()
}

fn fortran_type(element: Scalar) -> Option<String> {
    match element.class() {
        ElementClass::Signed => Some(format!("integer({})", element.bytes())),
        ElementClass::Float => Some(format!("real({})", element.bytes())),
        ElementClass::Complex => Some(format!("complex({})", element.bytes() / 2)),
        _ => None,
    }
}

/// NumPy's letter for the class.
fn numpy_kind(element: Scalar) -> char {
    match element.class() {
        ElementClass::Signed => 'i',
        ElementClass::Unsigned => 'u',
        ElementClass::Complex => 'c',
        _ => 'f',
    }
}

/// C saves `[1, 2, 3]` and Fortran doubles the last element. The array then goes to another rank, where
/// Python prints it.
#[test]
#[cfg_attr(
    not(all(has = "openmpi", has = "python", has = "numpy")),
    ignore = "needs Open MPI, libpython and NumPy"
)]
fn an_array_keeps_its_type_from_c_through_fortran_and_a_stream_to_python() {
    let saves = for_each(numbers(), |each, name| {
        let c_type = each.c_types()[0];
        let size = each.bytes();
        format!(
            "static {c_type} {name}[] = {{1, 2, 3}}; henson_save_array(\"x_{name}\", {name}, {size}, 3, {size});"
        )
    });
    let in_fortran = numbers().filter(|&each| fortran_type(each).is_some());
    let doublings = for_each(in_fortran, |each, name| {
        let own = fortran_type(each).unwrap();
        format!(
            "block\n{own}, pointer :: x(:)\ncall henson_load('x_{name}', x)\nx(3) = 2*x(3)\nend block"
        )
    });
    let prints = for_each(numbers(), |_, name| {
        format!("x = h.get('x_{name}'); print(x.dtype.kind, x.itemsize, *x.real.astype(int))")
    });
    let arrays: Vec<_> = numbers().map(|each| format!("x_{}:array", each.name())).collect();
    let arrays = arrays.join(" ");
    let workflow = format!(
        "saves = ./saves\ndoubles = ./doubles\nprints = ./prints\nout = send b {arrays}\nin = receive a {arrays}\n\
         a:\n    saves\n    doubles\n    out\nb:\n    in\n    prints\n"
    );
    let case = Case::new(&[
        ("saves.c", &c(&format!("int main() {{\n{saves}henson_yield(); }}"))),
        ("doubles.f90", &format!("use henson\n{doublings}end\n")),
        ("prints.py", &format!("import pyhenson as h\n{prints}")),
        ("w.hwl", &workflow),
    ]);
    let expected = for_each(numbers(), |each, _| {
        let last = if fortran_type(each).is_some() { 6 } else { 3 };
        format!("{} {} 1 2 {last}", numpy_kind(each), each.bytes())
    });
    case.henson(&format!("build w.hwl {OPTIONS}")).succeeds();
    case.shell(&format!("timeout 60 \"$HENSON\" run -n 2 w.hwl {OPTIONS}")).prints(&expected);
}

/// A number goes through arithmetic, a C step and a collective. A signed one is also loaded and saved
/// by Fortran, and loaded by C++.
#[test]
fn a_scalar_keeps_its_value_through_the_workflow_steps_and_puppets() {
    let scalars = || numbers().filter(|each| each.class() != ElementClass::Complex);
    let signed = || numbers().filter(|each| each.class() == ElementClass::Signed);
    let routines = for_each(scalars(), |each, name| {
        let c_type = each.c_types()[0];
        format!("{c_type} add_{name}({c_type} a, const {c_type}* b) {{ return a + b[1]; }}")
    });
    let declarations = for_each(scalars(), |_, name| {
        format!("pure add_{name}(a: {name}, b: [{name}]) -> {name} = ./add.c")
    });
    let sums = for_each(scalars(), |_, name| {
        format!(
            "    a_{name} = zeros({name}, 2)\n    a_{name}[1] = 4\n    \
             print(\"{{}}\", allreduce(sum, add_{name}(3, a_{name}) * (2 as {name})))"
        )
    });
    let negations = for_each(signed(), |each, name| {
        let own = fortran_type(each).unwrap();
        format!(
            "block\n{own} :: x\ncall henson_load('n', x)\ncall henson_save('{name}', -x)\nend block"
        )
    });
    let loads = for_each(signed(), |_, name| {
        format!("std::printf(\"%d\\n\", henson::get<int>(henson::load(\"{name}\")));")
    });
    let workflow = format!(
        "{declarations}negates = ./negates\n    reads = ['n: i64']\nloads = ./loads\n\
         all:\n{sums}    n = 5\n    negates\n    loads\n"
    );
    let case = Case::new(&[
        ("add.c", &routines),
        ("negates.f90", &format!("use henson\n{negations}end\n")),
        (
            "loads.cpp",
            &format!("#include <cstdio>\n#include <henson/data.hpp>\nint main() {{\n{loads}}}\n"),
        ),
        ("w.hwl", &workflow),
    ]);
    let expected = "14\n".repeat(scalars().count()) + &"-5\n".repeat(signed().count());
    case.build("w.hwl", Mpi::None).run("").prints(&expected);
}

/// A complex array goes from C++ through steps in four languages, collectives and the journal.
#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn complex_arrays_pass_through_steps_collectives_and_the_journal() {
    let puppet = r#"
        #include <complex>
        #include <henson/context.h>
        #include <henson/data.hpp>
        int main() {
          static std::vector<std::complex<double>> z = {{1, 2}, {3, 4}};
          static std::complex<float> w[1][2] = {{{5, 6}, {7, 8}}};
          static signed char bytes[] = {1, -1};
          henson::save("z", z);
          henson_save_array("w", w, 8, 2, 8);
          henson_save_array("bytes", bytes, 1, 2, 1);
          henson_yield();
        }"#;
    let in_c = "void conjugate(const double _Complex* z, double _Complex* c) { c[0] = ~z[0], c[1] = ~z[1]; }";
    let in_cpp = "#include <complex>\nvoid widen(const std::complex<float>* w, std::complex<double>* z) { z[0] += w[1]; }";
    let in_fortran = "subroutine turn(z)\ncomplex(8), intent(inout) :: z(:)\nz = z*(0, 1)\nend\n";
    let in_rust = "
        use henson::c64;
        pub fn parts(z: &[c64]) -> Vec<f64> { z.iter().flat_map(|z| [z.re, z.im]).collect() }";
    let workflow = r#"
        sim = ./sim
            writes = ["z: [c64]", "w: [c32]", "bytes: [u8]"]
        pure conjugate(z: [c64], out c: [c64; 2]) = ./conjugate.c
        local widen(w: [c32], inout z: [c64]) = ./widen.cpp
        local turn(inout z: [c64]) = ./turn.f90
        pure parts = ./parts.rs
        all:
            sim
            widen(w, z)
            turn(z)
            y = copy(z)
            c = zeros(c64, 4)
            fan i in 0..2:
                conjugate(y, c[2 * i..2 * i + 2])
            total = allreduce(sum, c)
            both = gather(broadcast(y[1..2]))
            if rank == 0:
                print("{} {} {bytes}", parts(total), parts(both))
        "#;
    let case = Case::new(&[
        ("sim.cpp", puppet),
        ("conjugate.c", in_c),
        ("widen.cpp", in_cpp),
        ("turn.f90", in_fortran),
        ("parts.rs", in_rust),
        ("w.hwl", workflow),
        (
            "wide.hwl",
            "local widen(w: [c64], inout z: [c64]) = ./widen.cpp\nrun:\n    z = zeros(c64, 2)\n    widen(z, z)\n",
        ),
    ]);
    let expected =
        "[-20.0, -16.0, -8.0, -6.0, -20.0, -16.0, -8.0, -6.0] [-4.0, 3.0, -4.0, 3.0] [1, 255]\n";
    let program = case.build("w.hwl", Mpi::OpenMpi);
    program.on(2, "--journal journal").prints(expected);
    program.on(2, "--journal journal --resume").prints(expected).says("reused");
    case.henson("build wide.hwl --mpi none").fails("declare it as `[c32]`");
}

#[test]
fn an_array_may_have_any_rank_in_fortran_and_is_never_read_with_the_wrong_size() {
    let fortran = "
        use henson
        integer, target :: u(2, 1, 1, 1, 1, 1, 3, 2)
        integer, pointer :: v(:, :, :, :, :, :, :)
        u = reshape([(i, i = 1, 12)], shape(u))
        call henson_save('u', u)
        call henson_save('part', u(2:, :, :, :, :, :, ::2, :))
        call henson_load('u', v)
        print '(*(i0, :, 1x))', shape(v)
        call henson_yield()
        print '(i0)', u(2, 1, 1, 1, 1, 1, 1, 2)
        end
        ";
    let cpp = r#"
        #include <henson/data.hpp>
        int main() { static float xyz[9]; henson::save("xyz", henson::Array(xyz, 12, 2, 24)); }
        "#;
    let script = r#"
        sim = ./sim
            writes = ["u: [i32]", "part: [i32]"]
        points = ./points
            writes = ["xyz: [f32]"]
        run:
            sim
            print("{} {part}", sum(u))
            part[2] = 80
            sim
            points
            print("{xyz}")
        "#;
    let case = Case::new(&[("sim.f90", fortran), ("points.cpp", cpp), ("w.hwl", script)]);
    let run = case.build("w.hwl", Mpi::None).run("");
    run.fails("`xyz` has elements of 12 bytes, but float (f32) takes 4");
    assert_eq!(run.stdout, "2 1 1 1 1 1 6\n78 [2, 6, 8, 12]\n80\n");
}
