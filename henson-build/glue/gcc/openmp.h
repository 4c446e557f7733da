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
  /* The address of the master's `as_worker` tells it from the others. */
  struct thread_state master, *of_master;
};

static inline void in_region(void* given) {
  struct region* region = (struct region*)given;
  int is_worker = region->of_master != &as_worker;
  if (is_worker) henson_worker_enters(&as_worker, &region->master);
  region->run(region->data);
#ifdef HENSON_OPENMP_TASKS
  /* Tasks would otherwise run after the thread has left. */
  GOMP_barrier();
#endif
  if (is_worker) henson_worker_leaves(&as_worker);
}

/* No such function has more arguments than these, or any but integers and pointers. */
#define STARTS_REGION(name, has_reductions)                                                       \
  REAL(long, name, (handler*, void*, long, long, long, long, long, long));                        \
  HOOK(long, name, (handler * run, void* data, long a, long b, long c, long d, long e, long f)) { \
    struct region region = {has_reductions ? *(void**)data : 0, run, data, {{0}}, &as_worker};    \
    henson_region_begins(&region.master);                                                         \
    return real_##name(in_region, &region, a, b, c, d, e, f);                                     \
  }
