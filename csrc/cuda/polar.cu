// The Newton-Schulz iteration X <- (3/2 a - 1/2 a^3 X X') X, which drives every singular value to 1.
#include <cmath>

#include "cuda/polar.cuh"

namespace protcurve::cuda {
namespace {

// The products are shallow and of ragged sizes, so a warp takes only 2 x 2 tiles, and a block 4 x 4.
constexpr int kWarpSide = 2, kBlockSide = 2 * kWarpSide;
// No entry of an iterate or a multiplier exceeds 2.4.
constexpr float kScale = 1 << 13;
constexpr double kLeast = 1e-6;
// Bringing the larger singular values to 1 first delays the others by at most this.
constexpr int kRoundsForWatching = 3;

PROTCURVE_HOST_DEVICE double image(double gain, double value) {
  return gain * value * (3 - gain * value * gain * value) / 2;
}

// Appends the gains that bring singular values from `least` to within `gap` of 1, and returns where they take
// the value `other`, which is no larger. A larger gain would grow the small values faster, but would fold the
// largest towards zero, where they lose their digits.
PROTCURVE_HOST_DEVICE double add_gains(PolarFacts& facts, double least, double gap, double other) {
  while (least < 1 - gap && facts.rounds < PolarFacts::kMostRounds) {
    const double gain = std::fmin(1.6, std::sqrt(3 / (1 + least + least * least)));
    least = std::fmin(image(gain, least), image(gain, 1));
    other = std::fmin(image(gain, other), least);
    facts.gains[facts.rounds++] = gain;
  }
  return other;
}

// With `watched` above kLeast, the iteration first settles the values above it. If some are then left over,
// the smallest is known to lie below.
PROTCURVE_HOST_DEVICE PolarFacts plan(double norm, double watched) {
  PolarFacts facts{{}, 0, -1, norm};
  double least = kLeast;
  if (watched > kLeast && watched < 1) {
    least = add_gains(facts, watched, 1e-5, least);
    facts.watching = facts.rounds;
  }
  add_gains(facts, least, 1e-8, least);
  if (facts.watching == facts.rounds) facts.watching = -1;
  return facts;
}

__global__ void begin_kernel(const Polar* problems, int most_rounds) {
  const Polar own = problems[blockIdx.x];
  double squares = 0;
  for_each_entry(own.rows, own.columns,
                 [&](int i, int j) { squares += double(own.given[i][j]) * own.given[i][j]; });
  const double norm = sqrt(block_reduce(squares) + 1e-60), scale = 1 / norm;
  if (threadIdx.x == 0) {
    const PolarFacts facts = plan(norm, own.proper ? Polar::kWatched * scale : 0);
    *own.facts = facts.rounds <= most_rounds ? facts : plan(norm, 0);
  }
  for (int n = warp(); n < own.iterate.rows * own.iterate.columns; n += warps()) {
    const int i = n / own.iterate.columns, j = n % own.iterate.columns;
    const SplitTile tile = rounded(
        read_tile(i, j, own.rows, own.columns, [&](int r, int c) { return own.given[r][c] *= scale; }),
        kScale);
    own.iterate[i][j].store(tile);
    own.transposes[0][j][i].store(transposed(tile));
  }
}

// A block's square of one problem's product. Those of a problem follow each other, and so share the cache.
struct Task {
  int problem;
  short top, left;

  __device__ int warp_top() const { return top + warp() / 2 * kWarpSide; }
  __device__ int warp_left() const { return left + warp() % 2 * kWarpSide; }
};

__global__ void __launch_bounds__(kTileProductThreads, 3)
    multiplier_kernel(const Polar* problems, const Task* tasks, int round) {
  const Task task = tasks[blockIdx.x];
  const Polar& own = problems[task.problem];
  const TileMatrix<SplitTile> x = own.iterate, multiplier = own.multiplier;
  const int top = task.warp_top(), left = task.warp_left();
  if (round >= own.facts->rounds || top >= x.rows || left > top) return;
  const float gain = own.facts->gains[round];
  const bool is_watching = round == own.facts->watching;
  multiply_square<kWarpSide>(x, x, top, left, 0, x.columns, [&](int i, int j, SumTile sums) {
    if (j > i) return;
#pragma unroll
    for (int n = 0; n < SumTile::kOwn; ++n) {
      const int row = kTileSide * i + SumTile::row(n);
      const bool on_diagonal = row == kTileSide * j + SumTile::column(n);
      const float square = sums.at[n] * (1 / (kScale * kScale));
      if (is_watching && on_diagonal && row < own.rows) own.watched[row] = square;
      sums.at[n] = gain * fmaf(-gain * gain, square, on_diagonal ? 3 : 0) / 2;
    }
    const SplitTile tile = rounded(sums, kScale);
    multiplier[i][j].store(tile);
    if (j < i) multiplier[j][i].store(transposed(tile));
  });
}

__global__ void __launch_bounds__(kTileProductThreads, 3)
    step_kernel(const Polar* problems, const Task* tasks, int round) {
  const Task task = tasks[blockIdx.x];
  const Polar& own = problems[task.problem];
  const TileMatrix<SplitTile> x = own.iterate, last = own.transposes[round % 2],
                              next = own.transposes[1 - round % 2];
  const int top = task.warp_top(), left = task.warp_left(), rounds = own.facts->rounds;
  if (round >= rounds || top >= x.rows || left >= x.columns) return;
  multiply_square<kWarpSide>(
      own.multiplier, last, top, left, 0, x.rows, [&](int i, int j, const SumTile& sums) {
        if (round == rounds - 1) {
          return write_tile(i, j, own.rows, own.columns, sums, [&](int r, int c, float sum) {
            own.factor[r][c] = sum * (1 / (kScale * kScale));
          });
        }
        const SplitTile tile = rounded(sums, 1 / kScale);
        x[i][j].store(tile);
        next[j][i].store(transposed(tile));
      });
}

}  // namespace

Polar::Polar(Carver& carver, int row_count, int column_count, bool is_proper)
    : rows(row_count),
      columns(column_count),
      proper(is_proper),
      given(take_rows<float>(carver, rows, columns)),
      factor(take_rows<float>(carver, rows, columns)),
      iterate(take_tiles<SplitTile>(carver, rows, columns)),
      transposes{take_tiles<SplitTile>(carver, columns, rows), take_tiles<SplitTile>(carver, columns, rows)},
      multiplier(take_tiles<SplitTile>(carver, rows, rows)),
      watched(carver.take<float>(rows)),
      facts(carver.take<PolarFacts>(1)) {}

void find_polar_factors(Gpu& gpu, const std::vector<Polar>& problems) {
  std::vector<Task> squares, steps;
  bool any_proper = false;
  for (int n = 0; n < int(problems.size()); ++n) {
    const TileMatrix<SplitTile>& x = problems[n].iterate;
    any_proper |= problems[n].proper;
    for (short top = 0; top < x.rows; top += kBlockSide) {
      for (short left = 0; left <= top; left += kBlockSide) squares.push_back({n, top, left});
      for (short left = 0; left < x.columns; left += kBlockSide) steps.push_back({n, top, left});
    }
  }
  const Array<Polar> all = gpu.upload(problems);
  const Array<Task> square_tasks = gpu.upload(squares), step_tasks = gpu.upload(steps);
  const int rounds = plan(1, 0).rounds + any_proper * kRoundsForWatching;
  gpu.launch(begin_kernel, {all.size}, all.data(), rounds);
  for (int round = 0; round < rounds; ++round) {
    gpu.launch(multiplier_kernel, {square_tasks.size, 1, kTileProductThreads}, all.data(),
               square_tasks.data(), round);
    gpu.launch(step_kernel, {step_tasks.size, 1, kTileProductThreads}, all.data(), step_tasks.data(), round);
  }
}

}  // namespace protcurve::cuda
