/* Two threads copy communicators, in opposite orders on the two ranks. A window then gets memory
 * from many pages. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCKS = 200, SPACING = 16384 };
static MPI_Comm parents[2];
static pthread_mutex_t self_lock = PTHREAD_MUTEX_INITIALIZER;
static int rank;

static void* copy(void* parent) {
  MPI_Comm made;
  if (parent == &parents[rank]) usleep(200000);
  pthread_mutex_lock(&self_lock);
  MPI_Comm_dup(MPI_COMM_SELF, &made), MPI_Comm_free(&made);
  pthread_mutex_unlock(&self_lock);
  MPI_Comm_dup(*(MPI_Comm*)parent, &made), MPI_Comm_free(&made);
  return 0;
}

int main(int argc, char** argv) {
  int level, attached = 0;
  char* memory = malloc(BLOCKS * SPACING);
  pthread_t threads[2];
  MPI_Win window;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 2; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], 0, copy, &parents[i]);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], 0);

  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (int i = 0; i < BLOCKS; ++i) attached += !MPI_Win_attach(window, memory + i * SPACING, 8);
  for (int i = 0; i < BLOCKS; ++i) MPI_Win_detach(window, memory + i * SPACING);
  MPI_Win_free(&window);
  printf("attached %d\n", attached);
  return MPI_Finalize();
}
