/* plain_stream STEPS COUNT STRIDE [typed]: one message a step; strided, it is packed by hand or by
 * a datatype. */
#include <mpi.h>

#include "stream.h"

int main(int argc, char** argv) {
  int rank, steps = atoi(argv[1]), count = atoi(argv[2]), stride = atoi(argv[3]), typed = argc > 4;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  float* x = filled((size_t)count * (rank == 0 ? stride : 1));
  float* packed = rank == 0 && stride > 1 && !typed ? filled(count) : x;
  MPI_Datatype spaced;
  MPI_Type_vector(count, 1, stride, MPI_FLOAT, &spaced);
  MPI_Type_commit(&spaced);
  for (int t = 0; t < 2 * steps + WARM_UP; ++t) {
    if (rank == 1) {
      MPI_Recv(x, count, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      arrived(t, steps);
      continue;
    }
    for (size_t i = 0; packed != x && i < (size_t)count; ++i) packed[i] = x[i * stride];
    MPI_Send(packed, typed ? 1 : count, typed ? spaced : MPI_FLOAT, 1, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) report_memory();
  MPI_Type_free(&spaced);
  return MPI_Finalize();
}
