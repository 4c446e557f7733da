// peers ROUNDS LENGTH: the loop of steps.hwl, on two threads, in the way that a macro chooses.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#if defined(TBB)
#include <tbb/global_control.h>
#include <tbb/parallel_invoke.h>
#elif defined(TASKFLOW)
#include <taskflow/taskflow.hpp>
#endif

extern "C" double work(double x, long length), now(void);

int main(int, char** argv) {
  long rounds = std::atol(argv[1]), length = std::atol(argv[2]);
  double x = 2, r[4];
  auto step = [&](int k) { r[k] = work(x + k, length); };
  auto join = [&] { x = (r[0] + r[1] + r[2] + r[3]) / 4; };
  double start = now();
#if defined(OPENMP_FOR)
#pragma omp parallel num_threads(2)
  for (long round = 0; round < rounds; ++round) {
#pragma omp for schedule(static)
    for (int k = 0; k < 4; ++k) step(k);
#pragma omp single
    join();
  }
#elif defined(OPENMP_TASKS)
#pragma omp parallel num_threads(2)
#pragma omp single
  for (long round = 0; round < rounds; ++round) {
    for (int k = 0; k < 4; ++k) {
#pragma omp task
      step(k);
    }
#pragma omp taskwait
    join();
  }
#elif defined(TBB)
  tbb::global_control two(tbb::global_control::max_allowed_parallelism, 2);
  for (long round = 0; round < rounds; ++round, join())
    tbb::parallel_invoke([&] { step(0); }, [&] { step(1); }, [&] { step(2); }, [&] { step(3); });
#elif defined(TASKFLOW)
  // One graph with a loop in it, which is faster than running a graph for each round.
  tf::Executor executor(2);
  tf::Taskflow graph;
  long round = 0;
  tf::Task begin = graph.emplace([] {}), fork = graph.emplace([] {});
  tf::Task again = graph.emplace([&] { return join(), ++round < rounds ? 0 : 1; });
  begin.precede(fork);
  for (int k = 0; k < 4; ++k) graph.emplace([&, k] { step(k); }).succeed(fork).precede(again);
  again.precede(fork);
  executor.run(graph).wait();
#elif defined(SPINNING)
  // The limit: one cache line each way.
  struct alignas(128) Line {
    std::atomic<long> round{0};
    double values[2];
  } ask, answer;
  std::thread other([&ask, &answer, rounds, length] {
    for (long round = 1; round <= rounds; ++round) {
      while (ask.round.load(std::memory_order_acquire) != round) continue;
      double c = work(ask.values[0] + 2, length), d = work(ask.values[0] + 3, length);
      answer.values[0] = c, answer.values[1] = d;
      answer.round.store(round, std::memory_order_release);
    }
  });
  for (long round = 1; round <= rounds; ++round, join()) {
    ask.values[0] = x;
    ask.round.store(round, std::memory_order_release);
    step(0), step(1);
    while (answer.round.load(std::memory_order_acquire) != round) continue;
    r[2] = answer.values[0], r[3] = answer.values[1];
  }
  other.join();
#else
  for (long round = 0; round < rounds; ++round, join())
    for (int k = 0; k < 4; ++k) step(k);
#endif
  std::printf("%f %.17g\n", (now() - start) / rounds, x);
}
