#include "cpu/parallel.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <utility>
#include <vector>

namespace protcurve {
namespace {

struct Stopped {};

struct Run {
  Engine& engine;
  std::atomic<Index> next_task{0};
  std::atomic<bool> stopped{false};
  std::exception_ptr failure{};

  template <class Step>
  void guard(const Step& step) {
    try {
      step();
    } catch (const Stopped&) {
    } catch (...) {
      if (!stopped.exchange(true)) failure = std::current_exception();
    }
  }
};

struct Place {
  Run* run = nullptr;
  bool is_caller = false;
};
thread_local Place place;

}  // namespace

void checkpoint() {
  if (!place.run) return;
  if (place.run->stopped) throw Stopped();
  if (place.is_caller) place.run->engine.poll();
}

void parallel_for(Engine& engine, Index tasks, const std::function<void(Index, int)>& body) {
  Run run{engine};
  const auto work = [&](int worker) {
    const Place outer = std::exchange(place, Place{&run, worker == 0});
    run.guard([&] {
      for (Index task; (task = run.next_task++) < tasks;) {
        checkpoint();
        body(task, worker);
      }
    });
    place = outer;
  };

  std::vector<std::future<void>> workers;
  run.guard([&] {
    for (int worker = 1; worker < std::min<Index>(engine.threads, tasks); ++worker) {
      workers.push_back(std::async(std::launch::async, work, worker));
    }
  });
  work(0);
  for (const auto& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      if (!run.stopped) run.guard(engine.poll);
    }
  }
  workers.clear();
  if (run.failure) std::rethrow_exception(run.failure);
}

}  // namespace protcurve
