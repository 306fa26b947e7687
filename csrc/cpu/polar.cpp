#include "cpu/polar.h"

#include "core/inverse_root.h"
#include "core/lapack.h"
#include "cpu/product.h"

namespace protcurve {
namespace {

constexpr int kStripVectors = kRegisters / 8;
constexpr Index kStrip = kStripVectors * kLanes<float>;

// Applies reflectors `first`, first + direction, ... to a strip of columns that stays in cache. One pass over
// it finishes a reflection and starts the next.
void reflect(const Matrix<float>& reflectors, Index first, Index direction, Matrix<float>& strip) {
  const Index size = reflectors.rows(), stride = strip.stride();
  Vector<float> pending[kStripVectors] = {};
  // Row 0 is all zeros, so it can stand before the first reflector and after the last.
  for (Index step = 0, last = 0; step < size; ++step) {
    const Index next = step < size - 1 ? first + step * direction : 0;
    const float *old_u = reflectors[last], *new_u = reflectors[next];
    // Two sets of sums, because one would wait on itself.
    Vector<float> sums[2][kStripVectors] = {};
    float* row = strip[0];
    for (Index i = 0; i < std::max(last, next); i += 2) {
      PROTCURVE_UNROLL
      for (int r = 0; r < 2; ++r, row += stride) {
        const float old_entry = old_u[i + r], new_entry = new_u[i + r];
        PROTCURVE_UNROLL
        for (int v = 0; v < kStripVectors; ++v) {
          const Vector<float> value = load(row + v * kLanes<float>) - old_entry * pending[v];
          store(row + v * kLanes<float>, value);
          sums[r][v] += new_entry * value;
        }
      }
    }
    for (int v = 0; v < kStripVectors; ++v) pending[v] = sums[0][v] + sums[1][v];
    last = next;
  }
}

}  // namespace

Polar::Polar() : stevx_(lapack<Stevx>("dstevx")) {}

// Gaussian elimination, from the last row up, with the pivot chosen within each row.
bool Polar::mirrors(const Matrix<float>& x) {
  Matrix<float>& work = strip_;
  work.reshape(x.rows(), x.columns());
  std::copy(x[0], x[x.rows()], work[0]);
  bool negative = false;
  for (Index last = x.rows() - 1; last >= 0; --last) {
    const float* row = work[last];
    const Index pivot =
        std::max_element(row, row + last + 1, [](float a, float b) { return std::abs(a) < std::abs(b); }) -
        row;
    if (std::abs(row[pivot]) < 1e-30f) return false;
    negative ^= (row[pivot] < 0) != (pivot != last);
    if (last > 512) checkpoint();
    for (Index i = 0; i < last; ++i) {
      float* other = work[i];
      const float multiplier = other[pivot] / row[pivot], moved = other[last] - multiplier * row[last];
      for (Index j = 0; j < last; j += kLanes<float>)
        store(other + j, load(other + j) - multiplier * load(row + j));
      other[pivot] = moved;
    }
  }
  return negative;
}

// Each shifted inverse follows from its diagonal: going up a column, entries change by one ratio per row.
void Polar::form_inverse_root(Index size, double trace) {
  static const InverseRoot rule;
  constexpr int kNodes = InverseRoot::kNodes;
  const double *diagonal = square_.diagonal(), *joins = square_.off_diagonal();
  double shifts[kNodes];
  for (int k = 0; k < kNodes; ++k) shifts[k] = (rule.shifts[k] + InverseRoot::kFloor) * trace;

  Matrix<double>& ratios = wide_strip_;
  ratios.reshape(size, kNodes);
  double below[kNodes] = {};
  for (Index i = 0; i + 1 < size; ++i) {
    for (int k = 0; k < kNodes; ++k) {
      ratios[i][k] = -joins[i + 1] / (diagonal[i] + shifts[k] + below[k]);
      below[k] = ratios[i][k] * joins[i + 1];
    }
  }
  double own[kNodes];
  for (int k = 0; k < kNodes; ++k) own[k] = 1 / (diagonal[size - 1] + shifts[k] + below[k]);
  std::fill_n(ratios[size - 1], kNodes, 0.0);

  nodes_.zeros(kNodes, size);
  inverse_root_.zeros(size, size);
  const double scale = std::sqrt(trace);
  for (Index i = size - 1; i >= 0; --i) {
    const double* ratio = ratios[i];
    if (i < size - 1) {
      for (int k = 0; k < kNodes; ++k) {
        const double pivot = diagonal[i] + shifts[k] + (i ? ratios[i - 1][k] * joins[i] : 0);
        own[k] = 1 / pivot + ratio[k] * ratio[k] * own[k];
      }
    }
    for (Index j = (i + 1) / kLanes<double> * kLanes<double>; j < size; j += kLanes<double>) {
      Vector<double> sum{};
      for (int k = 0; k < kNodes; ++k) {
        const Vector<double> entries = ratio[k] * load(nodes_[k] + j);
        store(nodes_[k] + j, entries);
        sum += entries;
      }
      store(inverse_root_[i] + j, sum);
    }
    for (int k = 0; k < kNodes; ++k) inverse_root_[i][i] += nodes_[k][i] = scale * rule.weights[k] * own[k];
  }
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < i; ++j) inverse_root_[i][j] = inverse_root_[j][i];
  }
}

// The nearest rotation to a mirroring matrix reverses the direction of its smallest singular value.
void Polar::flip_weakest(Index size, double trace) {
  std::vector<double> diagonal(square_.diagonal(), square_.diagonal() + size);
  std::vector<double> joins(square_.off_diagonal(), square_.off_diagonal() + size);
  std::vector<double> values(size), vector(size), work(5 * size);
  std::vector<int> indices(6 * size);
  int order = size, one = 1, found = 0, info = 0;
  double unused = 0;
  stevx_("V", "I", &order, diagonal.data(), joins.data() + (size > 1), &unused, &unused, &one, &one, &unused,
         &found, values.data(), vector.data(), &order, work.data(), indices.data(), &indices[5 * size],
         &info);
  if (info != 0) throw std::runtime_error("LAPACK's dstevx did not converge");
  const double twice = 2 / std::sqrt(values[0] + InverseRoot::kFloor * trace);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) inverse_root_[i][j] -= twice * vector[i] * vector[j];
  }
}

void Polar::operator()(Matrix<float>& x, bool proper) {
  // Squaring needs float64. The reflections do not: their rounding is no worse than X's own.
  const Index size = x.rows();
  transpose(x, columns_);
  square_.reshape(size);
  lower_gram(columns_, square_.filler());
  square_.reduce(&reflectors_);
  double trace = 1e-60;
  for (Index i = 0; i < size; ++i) trace += square_.diagonal()[i];
  form_inverse_root(size, trace);
  if (proper && mirrors(x)) flip_weakest(size, trace);
  convert(reflectors_, rounded_reflectors_);

  strip_.zeros(size, kStrip);
  wide_strip_.reshape(size, kStrip);
  for (Index column = 0; column < x.columns(); column += kStrip) {
    if (size > 512) checkpoint();
    const Index width = std::min(kStrip, round_up(x.columns() - column, kLanes<float>));
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < kStrip; j += kLanes<float>)
        store(strip_[i] + j, j < width ? load(x[i] + column + j) : Vector<float>{});
    }
    reflect(rounded_reflectors_, size - 1, -1, strip_);
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < width; j += kLanes<double>)
        store(wide_strip_[i] + j, load_as<double>(strip_[i] + j));
    }
    multiply(as_is(inverse_root_), wide_strip_[0], wide_strip_.stride(), size, width, size, into(strip_));
    reflect(rounded_reflectors_, 1, 1, strip_);
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < width; j += kLanes<float>) store(x[i] + column + j, load(strip_[i] + j));
    }
  }
}

}  // namespace protcurve
