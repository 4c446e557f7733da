/* How a puppet takes turns with the rest of its workflow, and finds its ranks. */
#ifndef HENSON_CONTEXT_H
#define HENSON_CONTEXT_H

/* A workflow built without MPI has no mpi.h, and no communicators. */
#if __has_include(<mpi.h>)
#include <mpi.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* 1 inside a workflow; 0 in a program that runs by itself. */
int henson_active(void);

/* Lets the workflow go on, and returns when it resumes this puppet. */
void henson_yield(void);

/* 1 once the workflow wants this puppet to finish. */
int henson_stop(void);

#ifdef MPI_VERSION
void henson_find_comm(const char* group, int merged, void* found);

static __inline__ MPI_Comm henson_comm_or_(MPI_Comm alone, const char* group, int merged) {
  henson_find_comm(group, merged, &alone);
  return alone;
}

/* The ranks of this puppet's group. */
static __inline__ MPI_Comm henson_get_world(void) { return henson_comm_or_(MPI_COMM_WORLD, 0, 0); }

/* The intercommunicator between this group and another. */
static __inline__ MPI_Comm henson_get_intercomm(const char* group) {
  return henson_comm_or_(MPI_COMM_NULL, group, 0);
}

/* This group and another as one communicator, the lower ranks first. */
static __inline__ MPI_Comm henson_get_intracomm(const char* group) {
  return henson_comm_or_(MPI_COMM_NULL, group, 1);
}
#endif

#ifdef __cplusplus
}
#endif

#endif
