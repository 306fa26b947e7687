#include "cpu/inner_products.h"

#include "cpu/integer_product.h"
#include "cpu/parallel.h"

namespace protcurve {
namespace {

constexpr int kRows = 4, kColumns = kRegisters == 32 ? 6 : 3;
// The floats or words per curve in one round, and in one 32-bit sum: kColumns runs of that length fit the
// first cache.
constexpr Index kRound = 8192, kRun = 1024;
// The curves along each side of a task.
constexpr Index kSide = 96;
// With fewer curves, rounding them takes longer than it saves.
constexpr Index kFewestToRound = 48;

constexpr int kDots = round_up(kRows * kColumns, kLanes<float>);

// Fills `dots`, column after column. The lanes run along the samples, so that neither side needs transposing.
// Inlined, or with one array for both steps, the sums would be spilled from the registers.
template <class T>
__attribute__((noinline)) void find_dots(const T* left, const T* right, Index stride, Index length, T* dots) {
  Vector<T> sums[kColumns][kRows] = {};
  for (Index k = 0; k < length; k += kLanes<T>) {
    Vector<T> rows[kRows];
    PROTCURVE_UNROLL
    for (int r = 0; r < kRows; ++r) rows[r] = load(left + r * stride + k);
    PROTCURVE_UNROLL
    for (int c = 0; c < kColumns; ++c) {
      const Vector<T> column = load(right + c * stride + k);
      PROTCURVE_UNROLL
      for (int r = 0; r < kRows; ++r) accumulate(sums[c][r], rows[r], column);
    }
  }
  Vector<T> lanes[kDots];
  PROTCURVE_UNROLL
  for (int i = 0; i < kDots; ++i) lanes[i] = i < kRows * kColumns ? sums[i / kRows][i % kRows] : Vector<T>{};
  PROTCURVE_UNROLL
  for (int i = 0; i < kDots; i += kLanes<T>) store(dots + i, sum_each<T>(lanes + i));
}

// T is float, or Word for values rounded to 16 bits with a scale for each run.
template <class T>
void multiply_all(Engine& engine, Index rows, Index columns, bool symmetric, Index steps, Index width,
                  const SampleWriter& write, double* products) {
  constexpr Index kPerEntry = std::is_same_v<T, Word> ? 2 : 1;
  const Index curves = symmetric ? rows : rows + columns, first_column = curves - columns;
  const Index per_round = std::clamp<Index>(kPerEntry * kRound / width, 1, steps);
  const Index row_tiles = ceil_div(rows, kSide), column_tiles = ceil_div(columns, kSide);
  Matrix<T> samples;
  samples.zeros(curves + kColumns, ceil_div(per_round * width, kPerEntry) + kLanes<T>);
  Matrix<double> scales;
  scales.zeros(ceil_div(samples.columns(), kRun), curves + kColumns);
  std::fill_n(products, rows * columns, 0.0);

  for (Index time = 0; time < steps; time += per_round) {
    const Range times{time, std::min(time + per_round, steps)};
    const Index values = (times.end - times.begin) * width, length = ceil_div(values, kPerEntry);
    parallel_for(engine, ceil_div(curves, 16), [&](Index task, int) {
      const FlushSubnormals flush;
      Buffer<float> unrounded;
      for (Index curve = 16 * task; curve < std::min(curves, 16 * task + 16); ++curve) {
        float* own;
        if constexpr (kPerEntry == 1) {
          own = samples[curve];
        } else {
          own = unrounded.reserve(values + 2 * kLanes<float>);
        }
        write(curve, times, own);
        std::fill_n(own + values, kPerEntry * kLanes<float>, 0.0f);
        if constexpr (kPerEntry == 2) {
          for (Index k = 0; k < length; k += kRun) {
            const std::uint32_t seed = (time * width + 2 * k) * curves + curve;
            scales[k / kRun][curve] =
                round_to_words(own + 2 * k, std::min(2 * kRun, values - 2 * k), seed, samples[curve] + k);
          }
        }
      }
    });
    parallel_for(engine, row_tiles * column_tiles, [&](Index task, int) {
      const Index top = task / column_tiles * kSide, left = task % column_tiles * kSide;
      if (symmetric && left < top) return;
      const FlushSubnormals flush;
      const Index height = std::min(kSide, rows - top), breadth = std::min(kSide, columns - left);
      // Column after column.
      double sums[kSide * kSide];
      std::fill_n(sums, round_up(breadth, kColumns) * kSide, 0.0);
      for (Index k = 0; k < length; k += kRun) {
        const double *row_scales = scales[k / kRun] + top,
                     *column_scales = scales[k / kRun] + first_column + left;
        for (Index c = 0; c < breadth; c += kColumns) {
          for (Index r = 0; r < height && (!symmetric || top + r < left + c + kColumns); r += kRows) {
            T dots[kDots];
            find_dots(samples[top + r] + k, samples[first_column + left + c] + k, samples.stride(),
                      std::min(kRun, length - k), dots);
            for (int j = 0; j < kColumns; ++j) {
              for (int i = 0; i < kRows; ++i) {
                const T dot = dots[j * kRows + i];
                sums[(c + j) * kSide + r + i] +=
                    kPerEntry == 1 ? dot : std::int32_t(dot) * row_scales[r + i] * column_scales[c + j];
              }
            }
          }
        }
      }
      for (Index r = 0; r < height; ++r) {
        for (Index c = 0; c < breadth; ++c) products[(top + r) * columns + left + c] += sums[c * kSide + r];
      }
    });
  }
  for (Index i = 0; symmetric && i < rows; ++i) {
    for (Index j = 0; j < i; ++j) products[i * columns + j] = products[j * columns + i];
  }
}

}  // namespace

Index inner_product_bytes(Index width) { return std::max(kRound, width) * sizeof(float) + 4 * kCacheLine; }

void inner_products(Engine& engine, Index rows, Index columns, bool symmetric, Index steps, Index width,
                    const SampleWriter& write, double* products) {
  multiply_all<float>(engine, rows, columns, symmetric, steps, width, write, products);
}

void rough_gram(Engine& engine, Index count, Index steps, Index width, const SampleWriter& write,
                double* gram) {
  if constexpr (kHasIntegerProduct) {
    if (engine.vnni && count >= kFewestToRound)
      return multiply_all<Word>(engine, count, count, true, steps, width, write, gram);
  }
  inner_products(engine, count, count, true, steps, width, write, gram);
}

}  // namespace protcurve
