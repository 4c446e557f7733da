//! Restarts stay flat in memory and handles, and nothing that is still in use is taken away.

use crate::c;
use henson_tests::{BOTH, Case, Mpi};

/// Prints its peak memory in megabytes, and the lowest descriptor that is free.
const GAUGE: &str = "#include <sys/resource.h>\nint main() { struct rusage use; getrusage(RUSAGE_SELF, &use); int next = dup(2); printf(\"%ld %d\\n\", use.ru_maxrss >> 10, next); close(next); }";

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn ten_thousand_restarts_of_programs_that_free_nothing() {
    let fortran = "
        program leaky
          use mpi
          use henson
          real(8), allocatable, target, save :: field(:)
          real(8), pointer :: more(:)
          integer copy, group, triple, e
          call MPI_Init(e)
          call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
          call MPI_Comm_group(copy, group, e)
          call MPI_Type_contiguous(3, MPI_INTEGER, triple, e)
          open(10, file='w.toml', action='read')
          allocate(field(20000), more(2000))
          field = 1
          more = 2
          call henson_save('field', field)
          call MPI_Finalize(e)
        end
        ";
    let cpp = c(r#"#include <fcntl.h>
    int main() {
      MPI_Comm half, world = henson_get_world(); MPI_Info info;
      MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &half), MPI_Info_create(&info), MPI_Comm_free(&world);
      MPI_Buffer_attach(malloc(10000), 10000);
      FILE* file = fopen("w.toml", "r");
      size_t size = 1;
      char* line = (char*)malloc(size);
      if (!file || open("w.toml", O_RDONLY) < 0 || getline(&line, &size, file) < 0) return 1;
      free(line);
      char* volatile kept[] = {new char[9000], (char*)realloc(calloc(1, 10), 9000)};
      memset(kept[0], 1, 9000), memset(kept[1], 1, 9000);
      exit(0);
    }"#);
    let workflow = r#"
        puppets.fortran = { sources = ["leaky.f90"], writes = ["field: [f64]"] }
        puppets.cpp.sources = ["leaky.cpp"]
        puppets.gauge.sources = ["gauge.c"]
        groups.world.run = [
          { for = "i in 0..10000", run = ["fortran", "cpp", { if = "i == 10", run = ["gauge"] }] },
          "gauge",
          'print("{}", allreduce(sum, sum(field)))',
        ]
        "#;
    let case = Case::new(&[
        ("leaky.f90", fortran),
        ("leaky.cpp", &cpp),
        ("gauge.c", &c(GAUGE)),
        ("w.toml", workflow),
    ]);
    for mpi in BOTH {
        let run = case.build("w.toml", mpi).on(1, "");
        let numbers: Vec<u64> =
            run.succeeds().stdout.split_whitespace().map(|word| word.parse().unwrap()).collect();
        let [early, first, late, last, 20_000] = numbers[..] else { panic!("{numbers:?}") };
        assert!(late < early + 8 && first == last, "{numbers:?}");
    }
}

#[test]
fn what_was_handed_on_outlives_a_restart() {
    let maker = c(r#"int main(int n, char** words) {
      int i = atoi(words[1]), *block = malloc(1 << 20), **holder = malloc(sizeof *holder);
      *(*holder = block) = i;
      if (i == 0) henson_create_queue("all");
      if (i < 4) henson_save_array("all", block, sizeof(int), 1, sizeof(int));
      if (i == 4) henson_save_pointer("holder", holder);
      if (i == 5) henson_save_array("latest", block, sizeof(int), 1, sizeof(int));
    }"#);
    let reader = c(r#"int main() {
      int *block, **holder; size_t n;
      while (!henson_queue_empty("all")) henson_load_array("all", (void**)&block, &n, &n, &n), printf("%d ", *block), free(block);
      henson_load_pointer("holder", (void**)&holder), henson_load_array("latest", (void**)&block, &n, &n, &n);
      printf("%d %d\n", **holder, *block);
    }"#);
    let script = "maker = ./maker $i\n  globals = 'fresh'\nreader = ./reader\nrun:\n  for i in 0..9:\n    maker\n  reader\n";
    let case = Case::new(&[("maker.c", &maker), ("reader.c", &reader), ("w.hwl", script)]);
    case.build("w.hwl", Mpi::None).run("").prints("0 1 2 3 4 5");
}
