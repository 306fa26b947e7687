#include "cpu/polar.h"

#include "core/inverse_root.h"
#include "core/lapack.h"
#include "cpu/product.h"

namespace protcurve {
namespace {

constexpr int kNodes = InverseRoot::kNodes;
constexpr int kStripVectors = kRegisters / 8;

// The share by which the diagonal of X X' is raised, so that rounding leaves it positive definite. X's rows
// are graded, and a share of each keeps the small singular values where a common floor would not.
template <class T>
constexpr double kRaise = sizeof(T) == 4 ? 1e-6 : 0;

// Adds to `target` the inverses of Group nodes times a strip of `source`. A sweep up gives the part from the
// diagonal on, and a sweep down the rest.
template <int Group, int Vectors, class T>
void add_inverses(const T* owns, const T* ratios, Index node_stride, const T* source, T* target, Index stride,
                  Index size) {
  Vector<T> carried[Group][Vectors] = {};
  for (Index i = size - 1; i >= 0; --i) {
    const T *own = owns + i * node_stride, *ratio = ratios + i * node_stride;
    PROTCURVE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vector<T> entry = load(source + i * stride + v * kLanes<T>);
      Vector<T> sum = load(target + i * stride + v * kLanes<T>);
      PROTCURVE_UNROLL
      for (int k = 0; k < Group; ++k) sum += carried[k][v] = ratio[k] * carried[k][v] + own[k] * entry;
      store(target + i * stride + v * kLanes<T>, sum);
    }
  }
  Vector<T> above[Group][Vectors] = {};
  for (Index i = 1; i < size; ++i) {
    const T *own = owns + i * node_stride, *ratio = ratios + (i - 1) * node_stride;
    PROTCURVE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vector<T> entry = load(source + (i - 1) * stride + v * kLanes<T>);
      Vector<T> sum = load(target + i * stride + v * kLanes<T>);
      PROTCURVE_UNROLL
      for (int k = 0; k < Group; ++k) sum += own[k] * (above[k][v] = ratio[k] * (above[k][v] + entry));
      store(target + i * stride + v * kLanes<T>, sum);
    }
  }
}

}  // namespace

template <class T>
Polar<T>::Polar() : stevx_(lapack<Stevx>("dstevx")) {}

template <class T>
double Polar<T>::reduce(const Matrix<float>& x) {
  size_ = x.rows();
  reversed_.clear();
  transpose(x, columns_);
  square_.reshape(size_);
  lower_gram(columns_, [fill = square_.filler()](Index row, Index column, Vector<T> vector) {
    fill(row, column, lane_numbers<T>(column - row) == 0 ? vector * T(1 + kRaise<T>) : vector);
  });
  square_.reduce(&reflectors_);
  trace_ = sizeof(T) == 4 ? 1e-20 : 1e-60;
  for (Index i = 0; i < size_; ++i) trace_ += square_.diagonal()[i];
  return invert_shifted();
}

// Each shifted inverse follows from its diagonal: going up a column, entries change by one ratio per row.
template <class T>
double Polar<T>::invert_shifted() {
  static const InverseRoot rule;
  const T *diagonal = square_.diagonal(), *joins = square_.off_diagonal();
  const double floor = InverseRoot::kFloor * trace_, scale = std::sqrt(trace_);
  double shifts[kNodes], inverses[kNodes] = {}, own[kNodes] = {}, traces[kNodes] = {};
  for (int k = 0; k < kNodes; ++k) shifts[k] = rule.shifts[k] * trace_ + floor;

  pivots_.reshape(size_, kNodes);
  for (Index i = 0; i < size_; ++i) {
    const double join = joins[i];
    for (int k = 0; k < kNodes; ++k) {
      pivots_[i][k] = inverses[k] = 1 / (diagonal[i] + shifts[k] - join * join * inverses[k]);
    }
    if (sizeof(T) == 4 && !(inverses[0] > 0)) return NAN;
  }
  owns_.reshape(size_, kNodes);
  ratios_.reshape(size_, kNodes);
  double largest = 0;
  for (Index i = size_ - 1; i >= 0; --i) {
    const double join = i + 1 < size_ ? joins[i + 1] : 0;
    for (int k = 0; k < kNodes; ++k) {
      const double ratio = -join * pivots_[i][k];
      traces[k] += own[k] = pivots_[i][k] + ratio * ratio * own[k];
      owns_[i][k] = scale * rule.weights[k] * own[k];
      ratios_[i][k] = ratio;
    }
    largest = std::max(largest, own[0]);
  }
  smallest_ = 1 / std::sqrt(largest);
  double sum = 0;
  for (int k = 0; k < kNodes; ++k) sum += rule.weights[k] * (size_ - (shifts[k] - floor) * traces[k]);
  return scale * sum;
}

// Gaussian elimination, from the last row up, with the pivot chosen within each row.
template <class T>
bool Polar<T>::mirrors(const Matrix<float>& x) {
  Matrix<float>& work = eliminated_;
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

// The nearest rotation to a mirroring matrix reverses the direction of its smallest singular value.
template <class T>
double Polar<T>::forbid_mirror(const Matrix<float>& x) {
  if (!mirrors(x)) return 0;
  std::vector<double> diagonal(square_.diagonal(), square_.diagonal() + size_);
  std::vector<double> joins(square_.off_diagonal(), square_.off_diagonal() + size_);
  std::vector<double> values(size_), work(5 * size_);
  std::vector<int> indices(6 * size_);
  reversed_.resize(size_);
  int order = size_, one = 1, found = 0, info = 0;
  double unused = 0;
  stevx_("V", "I", &order, diagonal.data(), joins.data() + (size_ > 1), &unused, &unused, &one, &one, &unused,
         &found, values.data(), reversed_.data(), &order, work.data(), indices.data(), &indices[5 * size_],
         &info);
  if (info != 0) throw std::runtime_error("LAPACK's dstevx did not converge");
  const double weakest = std::sqrt(values[0] + InverseRoot::kFloor * trace_);
  for (double& entry : reversed_) entry *= std::sqrt(2 / weakest);
  return 2 * weakest;
}

// Q', from the reflectors. A block of them, applied in order, is I - U' Z, where U has the reflectors for its
// rows. A column of the identity is left alone by those that come before it.
template <class T>
void Polar<T>::form_axes() {
  Matrix<T>& z = divided_;
  z.zeros(size_, size_);
  for (Index m = 1; m < size_; ++m) {
    std::copy_n(reflectors_[m], m, z[m]);
    for (Index before = m / kTileRows * kTileRows; before < m; ++before) {
      const T overlap = padded_dot(reflectors_[m], reflectors_[before], before);
      for (Index j = 0; j < before; j += kLanes<T>)
        store(z[m] + j, load(z[m] + j) - overlap * load(z[before] + j));
    }
  }
  axes_.reshape(size_, size_);
  for_each_strip<T>(0, size_, [&](Index column, auto vectors) {
    if (size_ > 512) checkpoint();
    constexpr Index kWidth = vectors * kLanes<T>;
    const Index width = std::min(kWidth, size_ - column);
    T* const strip = strip_.zeros(axes_.padded_rows() * kWidth);
    for (Index j = 0; j < width; ++j) strip[(column + j) * kWidth + j] = 1;
    for (Index block = column / kTileRows * kTileRows; block < size_; block += kTileRows) {
      const Index rows = std::min(block + kTileRows, size_);
      alignas(kCacheLine) T along[kTileRows * kWidth];
      tile_product<kTileRows, vectors>(as_is(z).at(block, 0), strip, kWidth, rows, along);
      for (Index row = 0; row < rows; row += kTileRows) {
        Tile<T, kTileRows, vectors> tile;
        tile.add(transposed(reflectors_).at(row, block), along, kWidth, rows - block);
        tile.emit(row, 0, [&](Index i, Index j, auto vector) {
          store(strip + i * kWidth + j, load(strip + i * kWidth + j) - vector);
        });
      }
    }
    transpose(strip, kWidth, size_, width, axes_[column], axes_.stride());
  });
}

// The inverse root of T, times Q'.
template <class T>
void Polar<T>::divide_by_root() {
  constexpr int kGroup = 4;
  divided_.zeros(size_, size_);
  for_each_strip<T, kStripVectors>(0, size_, [&](Index column, auto vectors) {
    for (int k = 0; k < kNodes; k += kGroup) {
      add_inverses<kGroup, vectors>(owns_[0] + k, ratios_[0] + k, owns_.stride(), axes_[0] + column,
                                    divided_[0] + column, axes_.stride(), size_);
    }
  });
  for (Index j = 0; !reversed_.empty() && j < size_; j += kLanes<T>) {
    Vector<T> along{};
    for (Index i = 0; i < size_; ++i) along += T(reversed_[i]) * load(axes_[i] + j);
    for (Index i = 0; i < size_; ++i) store(divided_[i] + j, load(divided_[i] + j) - T(reversed_[i]) * along);
  }
}

template <class T>
const Matrix<T>& Polar<T>::inverse_root() {
  form_axes();
  divide_by_root();
  Matrix<T>& result = reflectors_;
  multiply_where(
      transposed(axes_), divided_[0], divided_.stride(), size_, size_,
      [&](Index row, Index column) { return row + kTileRows <= column ? kSkipTile : Range{0, size_}; },
      into(result));
  mirror_lower(result[0], result.stride(), size_);
  return result;
}

template class Polar<float>;
template class Polar<double>;

}  // namespace protcurve
