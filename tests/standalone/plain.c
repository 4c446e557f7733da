/* Uses only what is known to leave nothing behind, so as a member it needs no process of its own.
 */
#include <henson/context.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int calls;

int main(int count, char** words) {
  int own = atoi(words[count - 1]), sum;
  MPI_Init(&count, &words);
  MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  henson_yield();
  fprintf(fopen("sum", "w"), "%d %d %d\n", sum, ++calls, rand());
  return MPI_Finalize();
}
