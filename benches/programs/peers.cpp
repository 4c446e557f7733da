// peers ROUNDS LENGTH: the loop of steps.hwl, on two threads, in the way that a macro chooses.
#include <sched.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include <vector>

#if defined(TBB)
#include <tbb/global_control.h>
#include <tbb/parallel_invoke.h>
#elif defined(TASKFLOW)
#include <taskflow/taskflow.hpp>
#endif

extern "C" double work(double x, long length), now(void);

static long length;

// The values of two steps, on cache lines that no other thread writes.
struct alignas(128) Pair {
  std::atomic<long> round{0};
  double values[2];
};

static double join(const Pair& low, const Pair& high) {
  return (low.values[0] + low.values[1] + high.values[0] + high.values[1]) / 8;
}

static void steps(Pair& pair, double x, int first) {
  double a = work(x + first, length), b = work(x + (first + 1), length);
  pair.values[0] = a, pair.values[1] = b;
}

#if defined(OPENMP_FOR)
// Each thread joins for itself and rounds alternate between two buffers, so one barrier is enough.
static double run(long rounds) {
  Pair pairs[2][2];
  double x = 2;
#pragma omp parallel
  {
    double own = 2;
    for (long round = 0; round < rounds; ++round) {
      Pair* pair = pairs[round % 2];
#pragma omp for schedule(static)
      for (int half = 0; half < 2; ++half) steps(pair[half], own, 2 * half);
      own = join(pair[0], pair[1]);
    }
#pragma omp master
    x = own;
  }
  return x;
}
#elif defined(OPENMP_TASKS)
static double run(long rounds) {
  Pair low, high;
  double x = 2;
#pragma omp parallel
#pragma omp single
  for (long round = 0; round < rounds; ++round, x = join(low, high)) {
#pragma omp task
    steps(high, x, 2);
    steps(low, x, 0);
#pragma omp taskwait
  }
  return x;
}
#elif defined(TBB)
static double run(long rounds) {
  static tbb::global_control two(tbb::global_control::max_allowed_parallelism, 2);
  Pair low, high;
  double x = 2;
  for (long round = 0; round < rounds; ++round, x = join(low, high))
    tbb::parallel_invoke([&] { steps(low, x, 0); }, [&] { steps(high, x, 2); });
  return x;
}
#elif defined(TASKFLOW)
// One graph with a loop in it, which is faster than running a graph for each round.
static double run(long rounds) {
  static tf::Executor executor(2);
  tf::Taskflow graph;
  Pair low, high;
  double x = 2;
  tf::Task begin = graph.emplace([] {}), fork = graph.emplace([] {});
  tf::Task again = graph.emplace([&] { return x = join(low, high), --rounds > 0 ? 0 : 1; });
  begin.precede(fork);
  graph.emplace([&] { steps(low, x, 0); }).succeed(fork).precede(again);
  graph.emplace([&] { steps(high, x, 2); }).succeed(fork).precede(again);
  again.precede(fork);
  executor.run(graph).wait();
  return x;
}
#elif defined(SPINNING)
// The limit: in each round one cache line goes each way, both at once, and each thread joins for
// itself.
static double spin(int half, long rounds) {
  static Pair pairs[2][2];
  static thread_local long round = 0;
  double x = 2;
  while (rounds--) {
    Pair* pair = pairs[++round % 2];
    steps(pair[half], x, 2 * half);
    pair[half].round.store(round, std::memory_order_release);
    while (pair[1 - half].round.load(std::memory_order_acquire) != round) continue;
    x = join(pair[0], pair[1]);
  }
  return x;
}

static double run(long rounds) {
  static std::atomic<long> asked{0};
  static std::thread* other = new std::thread([] {
    for (;;)
      if (long rounds = asked.exchange(0)) spin(1, rounds);
  });
  (void)other;
  asked = rounds;
  return spin(0, rounds);
}
#else
static double run(long rounds) {
  Pair low, high;
  double x = 2;
  for (; rounds--; x = join(low, high)) steps(low, x, 0), steps(high, x, 2);
  return x;
}
#endif

// Gives each thread a core, in turn. Under OMP_PROC_BIND that has been done, and the caller has one
// core.
static void bind_threads() {
  cpu_set_t set;
  std::vector<int> cores;
  sched_getaffinity(0, sizeof set, &set);
  for (int core = 0; core < CPU_SETSIZE; ++core)
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  if (cores.size() < 2) return;
  int next = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    CPU_ZERO(&set);
    CPU_SET(cores[next++ % 2], &set);
    sched_setaffinity(std::stoi(thread.path().filename()), sizeof set, &set);
  }
}

int main(int, char** argv) {
  long rounds = std::atol(argv[1]);
  length = std::atol(argv[2]);
  // The threads start before the clock.
  run(1);
  bind_threads();
  run(rounds / 20 + 1);
  double start = now(), x = run(rounds);
  std::printf("%f %.17g\n", (now() - start) / rounds, x);
}
