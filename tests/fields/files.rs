//! The files that `write` makes, as NumPy, VTK and Pillow read them.

use crate::c;
use henson_tests::{AS_ROOT, Case, Mpi};

/// The element types, with their names in C.
const TYPES: [(&str, &str); 14] = [
    ("bool", "_Bool"),
    ("i8", "signed char"),
    ("u8", "unsigned char"),
    ("i16", "short"),
    ("u16", "unsigned short"),
    ("i32", "int"),
    ("u32", "unsigned"),
    ("i64", "long"),
    ("u64", "unsigned long long"),
    ("usize", "size_t"),
    ("f32", "float"),
    ("f64", "double"),
    ("c32", "float _Complex"),
    ("c64", "double _Complex"),
];

/// `sim STEPS NY NX FAULT` cuts its grids into 3 × 4 uneven blocks with ghosts, and deals those out
/// in pairs. Fault 1 leaves a block out, and 2 moves one onto its neighbour.
fn sim() -> String {
    let types =
        TYPES.map(|(name, ty)| format!("SAVE(\"of_{name}\", {ty}, (j + 3 * i) % 7 * (1 - 2.0i));"));
    c(&r#"#include <math.h>
    #define SAVE(name, type, value) { \
      type* u = calloc((h + 2) * (w + 2), sizeof *u); \
      for (int j = j0; j < j0 + h; ++j) \
        for (int i = i0; i < i0 + w; ++i) u[(j - j0 + 1) * (w + 2) + i - i0 + 1] = (value); \
      henson_save_field(name, u, .dims = 2, .shape = {h + 2, w + 2}, .ghosts = {1, 1}, .block = block, \
                        .start = {j0, i0}, .origin = {-1, 2}, .spacing = {0.5, 0.25}); }
    int main(int argc, char** argv) {
      int rank, size, ny = atoi(argv[2]), nx = atoi(argv[3]), fault = atoi(argv[4]);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
      for (int t = 0; t < atoi(argv[1]); ++t) {
        for (int block = 0; block < 12; ++block) {
          if (block / 2 % size != rank || (fault == 1 && block == 6)) continue;
          int j0 = block / 4 * ny / 3, h = (block / 4 + 1) * ny / 3 - j0;
          int i0 = block % 4 * nx / 4, w = (block % 4 + 1) * nx / 4 - i0;
          i0 -= fault == 2 && block == 6;
          SAVE("rho", double, t + j + i / 128.0);
          SAVE("holes", float, i == 3 && j == 1 ? NAN : i + j == 0 ? -INFINITY : 5);
          if (ny * nx > 1000) continue;
          TYPES
          int* cube = malloc(2 * h * w * sizeof *cube);
          for (int k = 0; k < 2 * h * w; ++k) cube[k] = k / (h * w) * 10000 + (j0 + k / w % h) * 100 + i0 + k % w;
          henson_save_field("cube", cube, .dims = 3, .shape = {2, h, w}, .start = {-1, j0 + 5, i0}, .block = block);
        }
        henson_save_int("t", t);
        henson_yield();
      }
    }"#
    .replace("TYPES", &types.concat()))
}

const HEAD: &str = r#"
param steps = 3
param ny = 7
param nx = 10
param fault = 0
param out = "out"
sim = ./sim $steps $ny $nx $fault
    writes = ["t: i32", "rho: [f64; _, _]", "holes: [f32]", "cube: [i32; _, _, _]", MORE]
"#;

const READERS: &str = r#"
import xml.etree.ElementTree as tree
import numpy as np
from PIL import Image
from vtkmodules.vtkIOXML import vtkXMLImageDataReader
from vtkmodules.util.numpy_support import vtk_to_numpy

def vti(path):
    reader = vtkXMLImageDataReader()
    reader.SetFileName(path)
    reader.Update()
    image = reader.GetOutput()
    data = image.GetCellData()
    names = map(data.GetArrayName, range(data.GetNumberOfArrays()))
    arrays = {name: vtk_to_numpy(data.GetArray(name)) for name in names}
    assert arrays and all(len(array) == image.GetNumberOfCells() for array in arrays.values())
    return image, arrays

def same(found, expected):
    assert found.dtype == expected.dtype and found.shape == expected.shape, (found, expected)
    assert (found == expected).all(), (found, expected)

def cells(path, height, width):
    """The colours inside the first frame, from the bottom, as positions in the palette."""
    picture = Image.open(path)
    assert picture.width % 2 == 0 and picture.height % 2 == 0
    pixels = np.array(picture)
    coloured = (pixels < 239) | (pixels == 255)
    left = np.flatnonzero(coloured.any(axis=0))[0]
    rows = np.flatnonzero(coloured[:, left])
    assert len(rows) == height and not coloured[rows[0], left + width]
    return pixels[rows[::-1], left:left + width].astype(int)

def grid(ny, nx, t):
    j, i = np.mgrid[:ny, :nx]
    return j, i, t + j + i / 128
"#;

#[test]
#[cfg_attr(not(has = "vtk"), ignore = "needs VTK, NumPy and Pillow for Python")]
fn every_type_and_format_has_the_same_bytes_on_any_ranks() {
    let names = TYPES.map(|(name, _)| format!("of_{name}"));
    let declared = TYPES.map(|(name, _)| format!("\"of_{name}: [{name}; _, _]\""));
    let each: String = names
        .iter()
        .map(|name| format!("        write(\"{{out}}/{name}.npy\", {name})\n"))
        .collect();
    let script = HEAD.replace("MORE", &declared.join(", "))
        + &format!(
            r#"
world while sim:
    sim
    write("{{out}}/a&b/<rho>-{{10 * t:03}}.vti", rho, holes)
    write("{{out}}/rho-{{t}}.png", rho)
    write("{{out}}/rho.npy", rho)
    if t == 0 && ny * nx <= 1000:
{each}        write("{{out}}/types.vti", {})
        write("{{out}}/bool.png", of_bool)
        write("{{out}}/holes.png", holes)
        write("{{out}}/cube.npy", cube)
        write("{{out}}/cube.vti", cube)
        own = zeros(i64, (rank + 1) * 6 / size - rank * 6 / size)
        for k in 0..len(own):
            own[k] = rank * 6 / size + k
        write("{{out}}/joined.vti", own, own[0 & 1..len(own) >> 0])
        all = gather(own)
        if rank == size - 1:
            write("{{out}}/alone.npy", all)
"#,
            names.join(", ")
        );
    let checks = r#"
j, i, rho = grid(7, 10, 2)
same(np.load('one/rho.npy'), rho)
image, arrays = vti('one/a&b/<rho>-020.vti')
assert image.GetExtent() == (0, 10, 0, 7, 0, 0)
assert (image.GetOrigin(), image.GetSpacing()) == ((2, -1, 0), (0.25, 0.5, 1))
same(arrays['rho'], rho.ravel())
assert np.isnan(arrays['holes'][13]) and arrays['holes'][0] == -np.inf

def listed(path):
    return [(float(each.get('timestep')), each.get('file')) for each in tree.parse(path).iter('DataSet')]
assert listed('one/a&b/<rho>.pvd') == [(10 * t, f'<rho>-0{t}0.vti') for t in range(3)]
assert listed('again/a&b/<rho>.pvd') == [(0, '<rho>-000.vti')]

_, arrays = vti('one/types.vti')
kinds = dict(bool='?', i8='i1', u8='u1', i16='i2', u16='u2', i32='i4', u32='u4', i64='i8', u64='u8',
             usize='u8', f32='f4', f64='f8', c32='c8', c64='c16')
assert len(arrays) == len(kinds)
for name, kind in kinds.items():
    expected = ((j + 3 * i) % 7 * (1 - 2j if kind[0] == 'c' else 1)).astype(kind)
    same(np.load(f'one/of_{name}.npy'), expected)
    found = arrays[f'of_{name}']
    same(found.view(kind).ravel() if kind[0] in '?c' else found, expected.ravel())

cube = np.stack([100 * j + i, 10000 + 100 * j + i]).astype('i4')
same(np.load('one/cube.npy'), cube)
image, arrays = vti('one/cube.vti')
assert image.GetExtent() == (0, 10, 5, 12, -1, 1)
same(arrays['cube'], cube.ravel())
image, arrays = vti('one/joined.vti')
assert list(arrays) == ['own', 'own[0 & 1..len(own) >> 0]'] and image.GetExtent()[:2] == (0, 6)
same(arrays['own'], np.arange(6))
same(np.load('one/alone.npy'), np.arange(6))

def levels(u):
    return np.minimum((u - u.min()) / (u.max() - u.min()) * 239, 238).astype(int)
def enlarged(u):
    return np.kron(u, np.ones((73, 37), int))
same(cells('one/rho-2.png', 511, 370), enlarged(levels(rho)))
same(cells('one/bool.png', 511, 370), enlarged(238 * ((j + 3 * i) % 7 > 0)))
same(cells('one/holes.png', 511, 370), enlarged(np.where((i + j == 0) | (i == 3) & (j == 1), 255, 119)))
assert Image.open('one/rho-2.png').getpalette()[:3] == [68, 1, 84]

_, _, rho = grid(130, 2100, 0)
same(np.load('wide/rho.npy'), rho)
means = levels(rho).reshape(65, 2, 1050, 2).mean(axis=(1, 3))
same(cells('wide/rho-0.png', 130, 1050)[::2], (means + 0.5).astype(int))
"#;
    let checks = [READERS, checks].concat();
    let case = Case::new(&[("sim.c", &sim()), ("w.hwl", &script), ("check.py", &checks)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let wide = "ny=130 nx=2100 steps=1";
    program.run("out=one").succeeds();
    program.run(&format!("out=wide {wide}")).succeeds();
    // With 7 ranks, one has no block.
    for (ranks, arguments, same) in [(2, "", "one"), (7, "", "one"), (3, wide, "wide")] {
        program.on(ranks, arguments).succeeds();
        case.shell(&format!("diff -r out {same} && rm -r out")).succeeds();
    }
    case.shell("cp -r one again").succeeds();
    program.run("out=again steps=1").succeeds();
    case.shell("/usr/bin/python3 check.py").succeeds();
}

#[test]
#[cfg_attr(not(has = "user_namespaces"), ignore = "needs user namespaces")]
fn a_failure_keeps_the_older_file_and_leaves_no_part() {
    let script = HEAD.replace(", MORE", "")
        + r#"
world while sim:
    sim
    if fault == 3:
        write("{out}.{rank}.npy", rho)
    else if fault == 4:
        if rank == 0:
            write(out, rho)
    else if fault == 5:
        write("{out}", rho, cube)
    else if fault == 6:
        choice:
            write(out, rho)
            print("caught")
    else if fault == 7:
        write(out, cube)
    else:
        write(out, rho)
"#;
    let case = Case::new(&[("sim.c", &sim()), ("w.hwl", &script), ("files/u.npy", "older")]);
    let program = case.build("w.hwl", Mpi::Mpich);
    for (arguments, message) in [
        (
            "u.npy fault=1",
            "no block of `rho` covers the cell [2, 5], which is beside blocks of ranks 0, 1 and 2",
        ),
        ("u.npy fault=2", "the blocks of `rho` overlap in [2..4, 4..5]: rank 0 has"),
        (
            "u fault=3",
            "rank 0 writes `rho` to \"files/u.0.npy\" and rank 1 writes `rho` to \"files/u.1.npy\"",
        ),
        ("u.npy fault=4", "`rho` is a field, so all 3 ranks write it together"),
        ("u.npy fault=5", "only a `.vti` file holds several fields"),
        (
            "u.vti fault=5",
            "the wholes of `rho` and `cube` are [0..7, 0..10] and [-1..1, 5..12, 0..10]",
        ),
        (
            "u.png fault=7",
            "a picture has 2 dimensions, but `cube` has the extents [2, 7, 10] over ranks 0 to 2",
        ),
        (
            "u.txt",
            "cannot write `rho` to \"files/u.txt\": the path must end in `.npy`, `.vti` or `.png`",
        ),
        ("u.npy/v.npy", "cannot write `rho` to \"files/u.npy/v.npy\": on rank 0: File exists"),
    ] {
        program.on(3, &format!("out=files/{arguments}")).fails(message);
    }
    case.shell("ls -A files; cat files/*").prints("u.npy\nolder");

    // The first disk has room for the header but not for the cells, and the second for no picture.
    let launch = format!("timeout 60 mpiexec.mpich -n 2 {} ny=300 nx=400 steps=1", program.name);
    for (size, file, fault, message) in [
        (16, "u.npy", 0, "cannot write `rho` to \"files/u.npy\": on ranks 0 and 1: No space left"),
        (8, "u.png", 0, "on rank 0: No space left"),
        (16, "u.vti", 6, ""),
    ] {
        let mount =
            format!("mount -t tmpfs -o size={size}k none files && echo older > files/{file}");
        let run =
            format!("{launch} out=files/{file} fault={fault}; echo $?; ls -A files; cat files/*");
        let ends = if fault == 6 { "caught\ncaught\n0" } else { "1" };
        case.shell(&format!("{AS_ROOT} --mount sh -c '{mount} && {run}'"))
            .prints(&format!("{ends}\n{file}\nolder"))
            .says(message);
    }

    // A disk of each node's own is a common mistake.
    let own = format!("{} out=files/u.npy", program.name);
    let apart = format!("unshare --mount sh -c \"mount -t tmpfs none files && exec {own}\"");
    case.shell(&format!("{AS_ROOT} timeout 60 mpiexec.mpich -n 1 {own} : -n 1 {apart}"))
        .fails("on rank 1: the file that rank 0 has made is not there");
    case.shell("ls -A files; cat files/*").prints("u.npy\nolder");
}

#[test]
fn the_items_of_fans_write_and_the_journal_sees_their_files() {
    let script = r#"
        run:
            fan i in 0..3:
                u = zeros(f64, 2, 3)
                u[1, i] = 1
                write("plain/u-{i}.vti", u)
                write("plain/u-{i}.png", u)
            fan i in 0..2 ranks 2:
                for t in 0..2:
                    write("items/{t}/u-{i}.vti", [rank, t, i])"#;
    let case = Case::new(&[("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let age = "find plain items -type f -exec touch -d 2001-01-01 {} +";
    let newer = "find plain items -type f -newermt 2002-01-01 | sort";
    program.on(3, "--journal j").succeeds();
    case.shell(&format!("{newer}; {age}; rm plain/u-1.png items/1/u-0.vti")).prints(
        "
        items/0/u-0.vti
        items/0/u-1.vti
        items/1/u-0.vti
        items/1/u-1.vti
        items/u-0.pvd
        items/u-1.pvd
        plain/u-0.png
        plain/u-0.vti
        plain/u-1.png
        plain/u-1.vti
        plain/u-2.png
        plain/u-2.vti",
    );
    program.on(3, "--journal j --resume").succeeds();
    case.shell(newer)
        .prints("items/0/u-0.vti\nitems/1/u-0.vti\nitems/u-0.pvd\nplain/u-1.png\nplain/u-1.vti");
}

#[test]
fn only_an_executable_that_writes_has_the_code_for_it() {
    let writes = "run:\n  write(\"u.png\", zeros(u8, 2, 2))\n  write(\"none.npy\", zeros(f64, 0))";
    let case = Case::new(&[("writes.hwl", writes), ("prints.hwl", "run:\n  print(\"\")")]);
    case.henson("build writes.hwl --mpi none --static").succeeds();
    case.henson("build prints.hwl --mpi none --static").succeeds();
    case.shell("./writes && head -c4 u.png | tail -c3 && grep -ao \"'shape.*)\" none.npy")
        .prints("PNG'shape': (0, )");
    case.shell("grep -l -e NUMPY -e 'NaN or inf' writes prints").prints("writes");
}
