// The Newton-Schulz iteration X <- (3/2 a - 1/2 a^3 X X') X, which drives every singular value to 1.
#include <algorithm>
#include <cmath>

#include "cuda/bidiagonal.cuh"
#include "cuda/polar.cuh"
#include "cuda/product.cuh"

namespace protcurve::cuda {
namespace {

using Sums = Tile<float>;

// The gains a that bring singular values from 1e-6 to within rounding of 1. A larger gain would grow the
// small ones faster, but would fold the largest towards zero, where they lose their digits.
std::vector<float> gains() {
  constexpr double kLargestGain = 1.6;
  std::vector<float> result;
  for (double least = 1e-6; least < 1 - 1e-8;) {
    const double gain = std::min(kLargestGain, std::sqrt(3 / (1 + least + least * least)));
    const auto image = [&](double value) { return gain * value * (3 - gain * value * gain * value) / 2; };
    least = std::min(image(least), image(1));
    result.push_back(gain);
  }
  // The iterates alternate between two matrices, and must end in the one where they began.
  if (result.size() % 2) result.push_back(1);
  return result;
}

__global__ void normalise_kernel(const Polar* problems) {
  const Polar own = problems[blockIdx.x];
  double squares = 0;
  for_each_entry(own.rows, own.columns,
                 [&](int i, int j) { squares += double(own.given[i][j]) * own.given[i][j]; });
  const double scale = rsqrt(block_reduce(squares) + 1e-60);
  for_each_entry(own.rows, own.columns, [&](int i, int j) { own.factor[i][j] = own.given[i][j] *= scale; });
}

__global__ void __launch_bounds__(kProductThreads, 2)
    multiplier_kernel(const Polar* problems, int turn, float gain) {
  const Polar& own = problems[blockIdx.x];
  const Rows<float> x = turn ? own.spare : own.factor, multiplier = own.squares[0];
  multiply_symmetric<LongTile>(rows_of(x), rows_of(x), own.rows, own.columns, [&](int i, int j, double sum) {
    multiplier[i][j] = gain * ((i == j ? 3 : 0) - double(gain) * gain * sum) / 2;
  });
}

__global__ void __launch_bounds__(kProductThreads) step_kernel(const Polar* problems, int turn) {
  const Polar& own = problems[blockIdx.x];
  const Rows<float> x = turn ? own.spare : own.factor, next = turn ? own.factor : own.spare;
  multiply<Sums>(columns_of(own.squares[0]), columns_of(x), own.rows, own.columns, own.rows,
                 [&](int i, int j, float sum) { next[i][j] = sum; });
}

// The nearest rotation to a mirroring matrix reverses the direction of its smallest singular value. That is
// the leading eigenvector of 2 I - X U', which repeated squaring leaves alone in the matrix.
constexpr int kSquarings = 28;
static_assert(kSquarings % 2 == 0);

__global__ void __launch_bounds__(256) find_mirrors_kernel(const Polar* problems) {
  const Polar own = problems[blockIdx.x];
  for_each_entry(own.rows, own.rows, [&](int i, int j) { own.spare[i][j] = own.factor[i][j]; });
  __syncthreads();
  const bool mirrors = bidiagonalize(own.spare, own.rows, own.rows, own.vectors, own.vectors + 2 * own.rows);
  if (threadIdx.x == 0) *own.mirrors = mirrors;
}

// Round 0 forms that matrix. Each later one squares it, at unit trace.
__global__ void __launch_bounds__(kProductThreads) power_kernel(const Polar* problems, int round) {
  const Polar& own = problems[blockIdx.x];
  if (!*own.mirrors || blockIdx.y >= tile_count<Sums>(own.rows, own.rows)) return;
  const Rows<float> last = own.squares[1 - round % 2], next = own.squares[round % 2];
  float trace = 0;
  for (int i = threadIdx.x; round > 0 && i < own.rows; i += blockDim.x) trace += last[i][i];
  trace = block_reduce(trace);
  multiply_symmetric<Sums>(
      rows_of(round ? last : own.given), rows_of(round ? last : own.factor), own.rows, own.rows,
      [&](int i, int j, float sum) { next[i][j] = round ? sum / (trace * trace) : (i == j ? 2 : 0) - sum; });
}

__global__ void flip_kernel(const Polar* problems) {
  const Polar own = problems[blockIdx.x];
  if (!*own.mirrors) return;
  // Every row is a multiple of the eigenvector. The one with the largest diagonal entry is the soundest.
  const Rows<float> power = own.squares[0];
  float largest = 0;
  int where = 0;
  for (int i = threadIdx.x; i < own.rows; i += blockDim.x) {
    if (power[i][i] > largest) largest = power[i][i], where = i;
  }
  const bool wins = block_reduce(largest, Largest()) == largest;
  const float* const weakest = power[block_reduce(wins ? where : 0, Largest())];
  for (int j = threadIdx.x; j < own.rows; j += blockDim.x) {
    double dot = 0, squares = 0;
    for (int i = 0; i < own.rows; ++i) {
      dot += double(weakest[i]) * own.factor[i][j];
      squares += double(weakest[i]) * weakest[i];
    }
    for (int i = 0; i < own.rows; ++i) own.factor[i][j] -= 2 * dot / squares * weakest[i];
  }
}

Index most_tiles(const std::vector<Polar>& problems, int Polar::* columns) {
  Index most = 0;
  for (const Polar& own : problems) most = std::max(most, tile_count<Sums>(own.rows, own.*columns));
  // Blocks beyond a small matrix's tiles would only start and end.
  return std::min<Index>(most, std::max<Index>(16, 2048 / problems.size()));
}

void make_proper(Gpu& gpu, std::vector<Polar> problems) {
  problems.erase(
      std::remove_if(problems.begin(), problems.end(), [](const Polar& own) { return !own.proper; }),
      problems.end());
  if (problems.empty()) return;
  const Array<Polar> all = gpu.upload(problems);
  gpu.launch(find_mirrors_kernel, {all.size}, all.data());
  const Grid grid{all.size, most_tiles(problems, &Polar::rows)};
  for (int round = 0; round <= kSquarings; ++round) gpu.launch(power_kernel, grid, all.data(), round);
  gpu.launch(flip_kernel, {all.size}, all.data());
  gpu.wait();
}

}  // namespace

Polar::Polar(Carver& carver, int row_count, int column_count, bool is_proper)
    : rows(row_count), columns(column_count), proper(is_proper) {
  for (Rows<float>* matrix : {&given, &factor, &spare}) *matrix = take_rows<float>(carver, rows, columns);
  squares[0] = take_rows<float>(carver, rows, rows);
  squares[1] = take_rows<float>(carver, proper ? rows : 0, rows);
  vectors = carver.take<float>(4 * rows);
  mirrors = carver.take<int>(1);
}

void find_polar_factors(Gpu& gpu, const std::vector<Polar>& problems) {
  const Array<Polar> all = gpu.upload(problems);
  const Grid squares{all.size, most_tiles(problems, &Polar::rows)};
  const Grid steps{all.size, most_tiles(problems, &Polar::columns)};
  gpu.launch(normalise_kernel, {all.size}, all.data());
  int turn = 0;
  for (const float gain : gains()) {
    gpu.launch(multiplier_kernel, squares, all.data(), turn, gain);
    gpu.launch(step_kernel, steps, all.data(), turn);
    turn ^= 1;
  }
  make_proper(gpu, problems);
  gpu.wait();
}

}  // namespace protcurve::cuda
