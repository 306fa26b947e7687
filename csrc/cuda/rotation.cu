// Sorts the pairs of a block into launches: by route, and by the size of their matrices.
#include <algorithm>
#include <numeric>
#include <utility>

#include "cuda/routes.cuh"

namespace protcurve {
namespace cuda {
namespace {

// Enough to fill the largest GPU many times over with the smallest pairs.
constexpr Index kMostPairsPerLaunch = 1 << 16;

// Holds pairs back until those of one size class fill the scratch memory.
template <class Route, class T>
class Queue {
 public:
  using Finished = std::function<void(Pair, Index number, double distance)>;

  Queue(Gpu& gpu, const FactorSet<T>& set, int times, Finished finished)
      : gpu_(gpu), set_(set), times_(times), finished_(std::move(finished)) {}

  void push(Pair pair, Index number = 0) {
    const Factored<T>&a = set_.curves[pair.first], &b = set_.curves[pair.second];
    const int size_class = Route::size_class(a, b);
    const Index bytes = Route::scratch_bytes(a, b, times_);
    Waiting& waiting = waiting_[size_class];
    if (waiting.bytes + bytes > gpu_.scratch_bytes() || Index(waiting.tasks.size()) == kMostPairsPerLaunch) {
      launch(size_class, waiting);
    }
    waiting.tasks.push_back({pair, waiting.bytes});
    waiting.numbers.push_back(number);
    waiting.bytes += bytes;
  }

  void drain() {
    for (auto& [size_class, waiting] : waiting_) launch(size_class, waiting);
    collect();
    scratch_ = {};
  }

 private:
  struct Waiting {
    std::vector<PairTask> tasks;
    std::vector<Index> numbers;
    Index bytes = 0;
  };

  // The host goes on to queue the next pairs while these run.
  void launch(int size_class, Waiting& waiting) {
    if (waiting.tasks.empty()) return;
    collect();
    running_ = std::exchange(waiting, {});
    const Index count = running_.tasks.size();
    gpu_.grow(tasks_, count);
    gpu_.grow(distances_, count);
    // Full launches differ a little in size, so the first of them takes all the room that any will need.
    const bool is_full = 2 * running_.bytes > gpu_.scratch_bytes();
    gpu_.grow(scratch_, std::max(running_.bytes, is_full ? gpu_.scratch_bytes() : 0));
    gpu_.copy(tasks_.data(), running_.tasks.data(), count * sizeof(PairTask));
    Route::launch(gpu_,
                  {set_.on_device.data(), times_, tasks_.data(), count, scratch_.data(), distances_.data()},
                  size_class);
  }

  void collect() {
    const Waiting ran = std::exchange(running_, {});
    const std::vector<double> distances = gpu_.download(distances_.data(), ran.tasks.size());
    for (std::size_t n = 0; n < distances.size(); ++n)
      finished_(ran.tasks[n].pair, ran.numbers[n], distances[n]);
  }

  Gpu& gpu_;
  const FactorSet<T>& set_;
  int times_;
  Finished finished_;
  std::map<int, Waiting> waiting_;
  Waiting running_;
  Array<PairTask> tasks_;
  Array<double> distances_;
  Array<char> scratch_;
};

// Calls use(pair) for each wanted pair, with its lesser curve first. The costliest pairs come first, and
// those that share their first curve come together.
template <class Use>
void for_each_pair(const PairJob& job, const std::vector<Identity>& identities, Use use) {
  std::vector<int> order(job.curves.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) { return identities[b] < identities[a]; });
  std::vector<int> rows, columns;
  for (const int curve : order) {
    const bool is_row = curve < job.rows, is_column = curve >= job.first_column;
    for (const int greater : is_row ? columns : rows) use(Pair{curve, greater});
    if (is_row) rows.push_back(curve);
    if (is_column) columns.push_back(curve);
  }
}

// Returns the curves' identities. Its factors are gone before those in float64 are made.
std::vector<Identity> run_in_float32(Gpu& gpu, PairJob& job, Sampling sampling) {
  const FactorSet<float> set = factor_set<float>(gpu, job.curves, sampling, true);
  const auto record = [&](Pair pair, Index, double distance) { job.record(pair, distance); };
  const auto is_squared = [&](Pair pair) {
    return SquaredRoute::suits(gpu, set.curves[pair.first], set.curves[pair.second]);
  };
  Queue<SquaredRoute, float> squared(gpu, set, sampling.steps(), record);
  std::vector<Pair> others;
  for_each_pair(job, set.identities, [&](Pair pair) {
    if (set.identities[pair.first] == set.identities[pair.second]) return job.record(pair, 0);
    is_squared(pair) ? squared.push(pair) : others.push_back(pair);
  });
  squared.drain();
  Queue<DirectRoute<float>, float> direct(gpu, set, sampling.steps(), record);
  for (const Pair pair : others) direct.push(pair);
  direct.drain();
  return set.identities;
}

}  // namespace
}  // namespace cuda

void rotation_distances(Engine& engine, const PairBlock& block, Sampling sampling) {
  using namespace cuda;
  Gpu gpu(engine);
  PairJob job(gpu, block);
  const auto exact = [&](const Curves& curves, const std::vector<Pair>& pairs, const Report& report) {
    const FactorSet<double> set = factor_set<double>(gpu, curves, sampling, false);
    Queue<DirectRoute<double>, double> queue(gpu, set, sampling.steps(),
                                             [&](Pair, Index n, double distance) { report(n, distance); });
    for (Index n = 0; n < Index(pairs.size()); ++n) queue.push(pairs[n], n);
    queue.drain();
  };
  job.finish(run_in_float32(gpu, job, sampling), exact);
}

}  // namespace protcurve
