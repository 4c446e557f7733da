/* Does with its rank what its first argument says, and fails if a message is not its second. */
#include <henson/context.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, value, is_wrong;

/* Rank 0 sends to rank 1, which receives only the first message. */
static void* pass(void* comm) {
  int got = value, junk = -1;
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, *(MPI_Comm*)comm);
  if (rank == 0) MPI_Send(&junk, 1, MPI_INT, 1, 0, *(MPI_Comm*)comm);
  if (rank == 1)
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, *(MPI_Comm*)comm, MPI_STATUS_IGNORE);
  is_wrong |= got != value;
  return 0;
}

static void* pass_late(void* comm) { return usleep(rank ? 0 : 100000), pass(comm); }

/* Its buffer, its error handler and its thread stay its own while it is suspended. */
static void overlap(MPI_Comm world) {
  static char buffer[1000];
  pthread_t thread;
  void* detached;
  int size;
  MPI_Buffer_attach(buffer, sizeof buffer);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  pthread_create(&thread, 0, pass_late, &world);
  henson_yield();
  pthread_join(thread, 0);
  MPI_Buffer_detach(&detached, &size);
  is_wrong |= detached != buffer || size != sizeof buffer;
  is_wrong |= MPI_Dims_create(4, 2, (int[]){3, 0}) == MPI_SUCCESS;
}

int main(int argc, char** argv) {
  MPI_Comm world = MPI_COMM_WORLD, shared;
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level), MPI_Comm_rank(world, &rank);
  value = atoi(argv[2]);
  if (!strcmp(argv[1], "pass")) pass(&world);
  if (!strcmp(argv[1], "copy")) MPI_Comm_dup(world, &shared), pass(&shared);
  if (!strcmp(argv[1], "share")) shared = henson_get_intracomm("world"), pass(&shared);
  if (!strcmp(argv[1], "overlap")) overlap(world);
  if (!strcmp(argv[1], "fail") && rank == 1) MPI_Dims_create(4, 2, (int[]){3, 0});
  MPI_Finalize();
  return is_wrong || level != MPI_THREAD_MULTIPLE;
}
