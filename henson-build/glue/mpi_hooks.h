/* Makes a puppet's group its MPI_COMM_WORLD, and keeps MPI running when a puppet finalises it.
 * A wrapper for each call that takes a communicator, waits or makes a handle follows, generated
 * from mpi.h. They take their arguments as words, since no such call has a floating-point one.
 */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

extern int henson_mpi_held;
extern MPI_Comm henson_world;
char henson_mpi_enter(const char* name, uint64_t kind, MPI_Comm comm, int source, int destination);

#define C_LINKAGE extern
#include "mpi_calls.h"

/* A shared library is not reset with a puppet, so what it makes stays its own. */
extern char __executable_start[], _etext[];
#define IS_CALLED_FROM_EXECUTABLE                                         \
  ((uintptr_t)((char*)__builtin_return_address(0) - __executable_start) < \
   (uintptr_t)(_etext - __executable_start))

typedef intptr_t word;

static inline MPI_Comm group_of(MPI_Comm comm) {
  return comm == MPI_COMM_WORLD && henson_mpi_held ? henson_world : comm;
}
#define GROUP(comm) (word) group_of((MPI_Comm)(comm))

int MPI_Init(int* count, char*** words) {
  return henson_mpi_held ? MPI_SUCCESS : PMPI_Init(count, words);
}

int MPI_Init_thread(int* count, char*** words, int wanted, int* level) {
  return henson_mpi_held ? PMPI_Query_thread(level) : PMPI_Init_thread(count, words, wanted, level);
}

int MPI_Finalize(void) {
  henson_mpi_is_finalised = 1;
  return henson_mpi_held ? MPI_SUCCESS : PMPI_Finalize();
}

int MPI_Abort(MPI_Comm comm, int code) {
  if (henson_mpi_held) henson_mpi_abort(code);
  return PMPI_Abort(comm, code);
}

/* In Open MPI only the real world has the predefined attributes. */
int MPI_Comm_get_attr(MPI_Comm comm, int key, void* value, int* found) {
  int error = PMPI_Comm_get_attr(group_of(comm), key, value, found);
  if (error || *found || group_of(comm) != henson_world) return error;
  return PMPI_Comm_get_attr(MPI_COMM_WORLD, key, value, found);
}

int attr_get(MPI_Comm comm, int key, void* value, int* found) __asm__("MPI_Attr_get");
int attr_get(MPI_Comm comm, int key, void* value, int* found) {
  return MPI_Comm_get_attr(comm, key, value, found);
}
