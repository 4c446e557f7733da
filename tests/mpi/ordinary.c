/* Prints what it finds of MPI's state, changes all of it, and leaves messages and requests behind.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { LARGE = 100000 };
static int rank, size, value, barriers;
/* It also leaves what MPICH, alone, would wait for in MPI_Finalize. */
static int is_careless;
#define SAY(format, ...) printf("%d on %d: " format "\n", value, rank, __VA_ARGS__)

/* A profiling layer of its own. */
int MPI_Barrier(MPI_Comm comm) { return ++barriers, PMPI_Barrier(comm); }

static const char* which(MPI_Comm comm) {
  return comm == MPI_COMM_WORLD ? "world" : comm == MPI_COMM_SELF ? "self" : "other";
}

static int copy(MPI_Comm comm, int key, void* state, void* in, void* out, int* is_kept) {
  SAY("copying %s from %s", (char*)in, which(comm));
  return *is_kept = 0, MPI_SUCCESS;
}

static int delete_own(MPI_Comm comm, int key, void* name, void* state) {
  int ranks, is_finalised;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks), MPI_Finalized(&is_finalised);
  SAY("deleting %s from %s, %d ranks, finalised %d", (char*)name, which(comm), ranks, is_finalised);
  return MPI_SUCCESS;
}

static void handler(MPI_Comm* comm, int* code, ...) { SAY("handling on %s", which(*comm)); }

static int copy_of_type(MPI_Datatype type, int key, void* state, void* in, void* out,
                        int* is_kept) {
  SAY("copying %s from a type", (char*)in);
  return *is_kept = 0, MPI_SUCCESS;
}

static void names_and_attributes(void) {
  char name[MPI_MAX_OBJECT_NAME];
  int length, key, found, *bound;
  MPI_Comm own;
  for (MPI_Comm *each = (MPI_Comm[]){MPI_COMM_WORLD, MPI_COMM_SELF}, *end = each + 2; each < end;
       ++each) {
    MPI_Comm_get_name(*each, name, &length), MPI_Comm_set_name(*each, "renamed");
    SAY("name %s", name);
  }
  MPI_Comm_create_keyval(copy, MPI_COMM_NULL_DELETE_FN, &key, 0);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, "shared");
  MPI_Comm_dup(MPI_COMM_WORLD, &own), MPI_Comm_get_attr(own, MPI_TAG_UB, &bound, &found);
  SAY("largest tag %d", found ? *bound : -1);
  MPI_Comm_create_keyval(copy, delete_own, &key, 0), MPI_Comm_set_attr(MPI_COMM_SELF, key, "first");
  MPI_Comm_create_keyval(copy, delete_own, &key, 0),
      MPI_Comm_set_attr(MPI_COMM_SELF, key, "second");
  MPI_Comm_free_keyval(&key);
  MPI_Datatype type;
  MPI_Type_create_keyval(copy_of_type, MPI_TYPE_NULL_DELETE_FN, &key, 0);
  MPI_Type_set_attr(MPI_INT, key, "own"), MPI_Type_dup(MPI_INT, &type), MPI_Type_free(&type);
}

static void errors(void) {
  MPI_Errhandler own;
  MPI_Comm early;
  MPI_Comm_dup(MPI_COMM_WORLD, &early);
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &own);
  SAY("fatal %d", own == MPI_ERRORS_ARE_FATAL);
  MPI_File_get_errhandler(MPI_FILE_NULL, &own);
  SAY("files return %d", own == MPI_ERRORS_RETURN);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_create_errhandler(handler, &own), MPI_Comm_set_errhandler(MPI_COMM_WORLD, own);
  MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  SAY("failed %d", MPI_Dims_create(4, 2, (int[]){3, 0}) != MPI_SUCCESS);
#ifdef MPICH
  SAY("an earlier copy failed %d", MPI_Bcast(&value, 1, MPI_INT, -9, early) != MPI_SUCCESS);
#endif
}

#if MPI_VERSION >= 4
static void session(void) {
  MPI_Session session;
  MPI_Group group;
  int ranks;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group), MPI_Group_size(group, &ranks);
  SAY("session of %d", ranks);
  MPI_Group_free(&group), MPI_Session_finalize(&session);
}
#endif

/* Rank 0 sums a number from each rank. Each then sends one more, which nobody receives. */
static void sum(MPI_Comm comm) {
  int own, ranks, total = 0, junk = -1000;
  MPI_Comm_rank(comm, &own), MPI_Comm_size(comm, &ranks);
  if (own == 2) usleep(20000);
  MPI_Bsend(&value, 1, MPI_INT, 0, 0, comm);
  for (int i = 0, got; own == 0 && i < ranks; ++i, total += got)
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
  if (own == 0) SAY("sum %d on %s", total, which(comm));
  if (comm == MPI_COMM_WORLD) return;
  MPI_Barrier(comm);
  if (is_careless) MPI_Bsend(&junk, 1, MPI_INT, 0, 0, comm);
}

/* MPI_Finalize must see both of rank 0's messages out of its memory. */
static void send_late(int* data) {
  MPI_Request request;
  for (int i = 0; i < LARGE; ++i) data[i] = rank ? 0 : i;
  if (rank == 0) {
    MPI_Bsend(data, LARGE, MPI_INT, 1, 1, MPI_COMM_WORLD);
    MPI_Isend(data, LARGE, MPI_INT, 1, 1, MPI_COMM_WORLD, &request), MPI_Request_free(&request);
  }
  for (int round = 0, wrong = 0; rank == 1 && round < 2; ++round) {
    usleep(20000), MPI_Recv(data, LARGE, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < LARGE; ++i) wrong += data[i] != i;
    SAY("%d wrong", wrong);
  }
}

/* Only the last start's leftovers could match these. */
static void leave_messages(void) {
  static int never;
  int got, junk = -1000;
  MPI_Request request;
  MPI_Sendrecv(&value, 1, MPI_INT, (rank + 1) % size, 2, &got, 1, MPI_INT, (rank + size - 1) % size,
               2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  SAY("got %d", got);
  if (rank) MPI_Send(&junk, 1, MPI_INT, (rank + 1) % size, 2, MPI_COMM_WORLD);
  if (rank == 1 && is_careless) MPI_Irecv(&never, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, &request);
}

int main(int argc, char** argv) {
  int before, level, after, *data = malloc(LARGE * sizeof *data), room = 8 * LARGE;
  char* buffer = malloc(room);
  MPI_Comm own;
  setvbuf(stdout, 0, _IOLBF, BUFSIZ), value = atoi(argv[1]), is_careless = argc > 2;
  MPI_Initialized(&before), MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank), PMPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Buffer_attach(buffer, room), MPI_Comm_dup(MPI_COMM_WORLD, &own);
  sum(own), sum(MPI_COMM_SELF), MPI_Comm_free(&own);
  names_and_attributes(), errors();
#if MPI_VERSION >= 4
  if (value == 100) session();
#endif
  leave_messages(), sum(MPI_COMM_WORLD), send_late(data);
  if (rank == 2) usleep(100000), fclose(fopen(argv[1], "w"));
  MPI_Finalize(), MPI_Finalized(&after);
  if (rank == 0) SAY("removed %d", !remove(argv[1]));
  memset(buffer, 0, room), memset(data, 0, LARGE * sizeof *data);
  SAY("initialised %d, level %d, %d barriers, finalised %d", before, level, barriers, after);
}
