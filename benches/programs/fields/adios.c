/* adios ENGINE STEPS flat COUNT STRIDE, or adios ENGINE STEPS field N BLOCKS [packed]
 *
 * The first half of the ranks write, and the second half read. Both lock their selections, so that
 * the engine works out its plan once. Ghosts are left out by a memory selection, or by packing. */
#include <mpi.h>

#include "blocks.h"

/* The linters also read this file where ADIOS2 is not installed. */
#if __has_include(<adios2_c.h>)
#include <adios2_c.h>

static adios2_io* io;
static adios2_engine* engine;
static int steps, rank, ranks;

static void begin(adios2_step_mode mode) {
  adios2_step_status status;
  adios2_begin_step(engine, mode, -1, &status);
}

static void write_flat(size_t count, size_t stride) {
  size_t zero = 0;
  float *x = filled(count * stride), *packed = stride > 1 ? filled(count) : x;
  adios2_variable* variable = adios2_define_variable(io, "u", adios2_type_float, 1, &count, &zero,
                                                     &count, adios2_constant_dims_true);
  for (int t = 0; t < 2 * steps + WARM_UP; ++t) {
    for (size_t i = 0; packed != x && i < count; ++i) packed[i] = x[i * stride];
    begin(adios2_step_mode_append);
    adios2_put(engine, variable, packed, adios2_mode_deferred);
    if (t == 0) adios2_lock_writer_definitions(engine);
    adios2_end_step(engine);
  }
  report_memory();
}

static void write_field(size_t n, int blocks, int packs) {
  size_t whole[3] = {n, n, n}, ghosts[3] = {GHOSTS, GHOSTS, GHOSTS};
  struct box box[MAX_BLOCKS];
  double *u[MAX_BLOCKS], *packed[MAX_BLOCKS];
  for (int b = 0; b < blocks; ++b) {
    box[b] = block_box(n, rank * blocks + b, ranks * blocks);
    u[b] = new_block(n, box[b]);
    packed[b] = malloc(cells(box[b]) * sizeof(double));
  }
  adios2_variable* variable = adios2_define_variable(
      io, "u", adios2_type_double, 3, whole, box->start, box->count, adios2_constant_dims_false);
  for (int t = 0; t < 2 * steps + WARM_UP; ++t) {
    begin(adios2_step_mode_append);
    for (int b = 0; b < blocks; ++b) {
      size_t *count = box[b].count, pad = 2 * GHOSTS;
      size_t memory[3] = {count[0] + pad, count[1] + pad, count[2] + pad};
      for (size_t row = 0; packs && row < count[0] * count[1]; ++row)
        memcpy(packed[b] + row * count[2], row_of(u[b], box[b], row / count[1], row % count[1]),
               count[2] * sizeof(double));
      adios2_set_selection(variable, 3, box[b].start, count);
      if (!packs) adios2_set_memory_selection(variable, 3, ghosts, memory);
      adios2_put(engine, variable, packs ? packed[b] : u[b], adios2_mode_deferred);
    }
    if (t == 0) adios2_lock_writer_definitions(engine);
    adios2_end_step(engine);
  }
}

static void read_all(int is_field, size_t n) {
  struct box slab = slab_box(n, rank, ranks);
  void* u = calloc(is_field ? cells(slab) : n, is_field ? sizeof(double) : sizeof(float));
  for (int t = 0; t < 2 * steps + WARM_UP; ++t) {
    begin(adios2_step_mode_read);
    adios2_variable* variable = adios2_inquire_variable(io, "u");
    if (is_field) adios2_set_selection(variable, 3, slab.start, slab.count);
    adios2_get(engine, variable, u, adios2_mode_deferred);
    if (t == 0) adios2_lock_reader_selections(engine);
    adios2_end_step(engine);
    slab_arrived(u, is_field ? cells(slab) : 0, rank, t, steps);
  }
}

int main(int argc, char** argv) {
  int provided, is_field = !strcmp(argv[3], "field");
  MPI_Comm group;
  /* SST's transport over MPI needs threads, and SSC is faster without them. */
  int level = strcmp(argv[1], "SSC") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, level, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  steps = atoi(argv[2]);
  ranks /= 2;
  int writes = rank < ranks;
  rank %= ranks;
  MPI_Comm_split(MPI_COMM_WORLD, writes, rank, &group);
  adios2_adios* adios = adios2_init_mpi(group);
  io = adios2_declare_io(adios, "stream");
  adios2_set_engine(io, argv[1]);
  adios2_set_parameters(io, "QueueLimit=2, NetworkInterface=lo");
  engine = adios2_open(io, "stream", writes ? adios2_mode_write : adios2_mode_read);
  if (!writes) {
    read_all(is_field, atol(argv[4]));
  } else if (is_field) {
    write_field(atol(argv[4]), atoi(argv[5]), argc > 6);
  } else {
    write_flat(atol(argv[4]), atol(argv[5]));
  }
  adios2_close(engine);
  adios2_finalize(adios);
  return MPI_Finalize();
}
#endif
