/* Puppets share OpenMP's threads. Around each parallel region, the runtime gives such a thread what
 * it would have in the puppet's own process: its floating-point state and its threadprivate data.
 */

/* The runtime's `ThreadState`. */
struct thread_state {
  uintptr_t words[4];
};
C_LINKAGE void henson_region_begins(struct thread_state* master);
C_LINKAGE void henson_worker_enters(struct thread_state* own, const struct thread_state* master);
C_LINKAGE void henson_worker_leaves(struct thread_state* own);
C_LINKAGE void GOMP_barrier(void);

static __thread struct thread_state as_worker;

struct region {
  /* A region with task reductions has their address at the start of its data. */
  void* reductions;
  handler* run;
  void* data;
  /* `master_identity` is the address of the master's `as_worker`, which tells it from the other
   * threads. */
  struct thread_state master, *master_identity;
};

static inline void run_region(void* given) {
  struct region* region = (struct region*)given;
  int is_worker = region->master_identity != &as_worker;
  if (is_worker) henson_worker_enters(&as_worker, &region->master);
  region->run(region->data);
#ifdef HENSON_OPENMP_TASKS
  /* Without this barrier, tasks would run after the thread has dropped the puppet's state. */
  GOMP_barrier();
#endif
  if (is_worker) henson_worker_leaves(&as_worker);
}

/* Hooks a function of libgomp that starts a parallel region. None has more arguments than
 * these, and all are integers or pointers, so one signature serves. */
#define STARTS_REGION(name, has_reductions)                                                       \
  REAL(long, name, (handler*, void*, long, long, long, long, long, long));                        \
  HOOK(long, name, (handler * run, void* data, long a, long b, long c, long d, long e, long f)) { \
    struct region region = {has_reductions ? *(void**)data : 0, run, data, {{0}}, &as_worker};    \
    henson_region_begins(&region.master);                                                         \
    return real_##name(run_region, &region, a, b, c, d, e, f);                                    \
  }
