#include "cpu/srv_set.h"

#include <cmath>

#include "cpu/inner_products.h"
#include "cpu/product.h"

namespace protcurve {
namespace {

// Float32 holds the sum of a few curves, or of a few times, only.
constexpr Index kTermsPerSum = 32;

const CpuSrvs& curves_of(const Srvs& srvs) { return static_cast<const CpuSrvs&>(srvs); }

// A curve is read a few times at a go, which is too little for the processor to see coming.
void prefetch(const CpuSrvs& srvs, Index curve, Range times) {
  if (curve >= srvs.count || times.begin >= srvs.steps) return;
  const Srv<float>& srv = srvs[curve];
  const std::vector<Range>& rows = srv.spline->sampler.rows;
  const float* end = srv.steps[rows[std::min(times.end, srvs.steps) - 1].end];
  for (const float* line = srv.steps[rows[times.begin].begin]; line < end;
       line += kCacheLine / sizeof(float)) {
    __builtin_prefetch(line, 0, 2);
  }
}

// The rows of several curves that reach one tile of times, and the share of each at each time.
class TileTerms {
 public:
  void clear() {
    std::fill_n(shares_.begin(), count_ * kTileRows, 0.0f);
    count_ = 0;
  }

  void add(const Srv<float>& srv, Range times, double weight) {
    const Band& sampler = srv.spline->sampler;
    const Index begin = sampler.rows[times.begin].begin, rows = sampler.rows[times.end - 1].end - begin;
    // A band's rows end in zeros, and copying those too spares a branch that cannot be foreseen.
    const Index band = sampler.width;
    if (Index(rows_.size()) < count_ + rows + band) {
      rows_.resize(2 * (count_ + rows + band));
      shares_.resize(rows_.size() * kTileRows);
    }
    for (Index j = 0; j < rows; ++j) rows_[count_ + j] = srv.steps[begin + j];
    for (Index t = times.begin; t < times.end; ++t) {
      const double scale = weight * srv.weights[t], *values = &sampler.values[t * band];
      float* shares = &shares_[(count_ + sampler.rows[t].begin - begin) * kTileRows + t - times.begin];
      // Most bands are this narrow, where a vector loop would only cost.
      PROTCURVE_UNROLL
      for (Index j = 0; j < 3; ++j) {
        if (j < band) shares[j * kTileRows] = scale * values[j];
      }
      for (Index j = 3; j < band; ++j) shares[j * kTileRows] = scale * values[j];
    }
    count_ += rows;
  }

  void sum_into(Matrix<double>& totals, Index top) const {
    for_each_strip<float>(0, totals.columns(), [&](Index column, auto vectors) {
      Tile<float, kTileRows, vectors> tile;
      for (Index k = 0; k < count_; ++k) {
        // The rows lie far apart, so the processor would not see their next strips coming.
        for (int v = 0; v < kTileVectors; ++v)
          __builtin_prefetch(rows_[k] + column + (2 * kTileVectors + v) * kLanes<float>, 0, 2);
        tile.add({&shares_[k * kTileRows], 1, 0}, rows_[k] + column, 0, 1);
      }
      float values[kTileRows][vectors * kLanes<float>];
      tile.emit(0, 0, [&](Index r, Index c, auto vector) { store(values[r] + c, vector); });
      for (Index r = 0; r < kTileRows; ++r) {
        for (Index c = 0; c < vectors * kLanes<float>; ++c) totals[top + r][column + c] += values[r][c];
      }
    });
  }

 private:
  Index count_ = 0;
  std::vector<const float*> rows_;
  std::vector<float> shares_;
};

// write_row(curve, t, target) is called for each curve's times in order.
template <class WriteRow>
SampleWriter by_rows(const Srvs& srvs, WriteRow write_row) {
  return [&srvs, write_row](Index curve, Range times, float* target) {
    prefetch(curves_of(srvs), curve + 1, times);
    for (Index t = times.begin; t < times.end; ++t, target += srvs.width) write_row(curve, t, target);
  };
}

}  // namespace

std::unique_ptr<PlainSrvs> sample_curves(Engine& engine, const Curves& curves, Sampling sampling) {
  Splines splines(sampling);
  auto srvs = std::make_unique<CpuSrvs>(curves.size(), sampling.steps(), curves[0].width);
  srvs->units.resize(curves.size());
  srvs->evenness.resize(curves.size());
  parallel_for(engine, curves.size(), [&](Index i, int) {
    SampledCurve<float> sampled = sample_curve<float>(curves[i], splines);
    srvs->units[i] = sampled.unit;
    srvs->evenness[i] = sampled.evenness;
    (*srvs)[i] = std::move(sampled);
  });
  return srvs;
}

void add_srvs(Engine& engine, const CpuSrvs& srvs, const double* weights, Index sets, double* sums) {
  // A task's rows stay in cache while every curve passes, and a tile of them in registers while a few do.
  constexpr Index kPerTask = 32;
  std::vector<std::vector<Index>> members(sets);
  for (Index k = 0; k < sets * srvs.count; ++k) {
    if (weights[k] != 0) members[k / srvs.count].push_back(k % srvs.count);
  }
  parallel_for(engine, ceil_div(srvs.steps, kPerTask), [&](Index task, int) {
    const FlushSubnormals flush;
    const Range times{task * kPerTask, std::min((task + 1) * kPerTask, srvs.steps)};
    Matrix<double> totals;
    totals.zeros(sets * kPerTask, round_up(srvs.width, kLanes<float>));
    TileTerms terms;
    for (Index first = 0; first < srvs.count; first += kTermsPerSum) {
      checkpoint();
      for (Index set = 0; set < sets; ++set) {
        const Index end = std::min<Index>(first + kTermsPerSum, members[set].size());
        for (Index time = times.begin; time < times.end && first < end; time += kTileRows) {
          terms.clear();
          for (Index k = first; k < end; ++k) {
            const Index i = members[set][k];
            terms.add(srvs[i], {time, std::min(time + kTileRows, times.end)}, weights[set * srvs.count + i]);
          }
          terms.sum_into(totals, set * kPerTask + time - times.begin);
        }
      }
    }
    for (Index set = 0; set < sets; ++set) {
      for (Index t = times.begin; t < times.end; ++t) {
        const double* total = totals[set * kPerTask + t - times.begin];
        for (Index c = 0; c < srvs.width; ++c) sums[(set * srvs.steps + t) * srvs.width + c] += total[c];
      }
    }
  });
}

void combine_srvs(Engine& engine, const Srvs& srvs, const double* weights, Index sets, double* sums) {
  std::fill_n(sums, sets * srvs.steps * srvs.width, 0.0);
  add_srvs(engine, curves_of(srvs), weights, sets, sums);
}

void project_srvs(Engine& engine, const Srvs& srvs, const float* directions, Index sets, double* products) {
  // The directions' rows of a few times stay in cache while a task's curves pass.
  constexpr Index kPerTask = 16;
  const Index per_sum = std::clamp<Index>(4096 / srvs.width, 1, kTermsPerSum);
  const Matrix<float> padded = padded_copy(directions, sets * srvs.steps, srvs.width);
  std::fill_n(products, srvs.count * sets, 0.0);
  parallel_for(engine, ceil_div(srvs.count, kPerTask), [&](Index task, int) {
    const FlushSubnormals flush;
    Matrix<float> samples;
    samples.zeros(per_sum, srvs.width);
    for (Index first = 0; first < srvs.steps; first += per_sum) {
      const Index rows = std::min(per_sum, srvs.steps - first);
      for (Index i = task * kPerTask; i < std::min(srvs.count, (task + 1) * kPerTask); ++i) {
        for (Index r = 0; r < rows; ++r) {
          curves_of(srvs)[i].row(first + r, 1,
                                 [row = samples[r]](Index c, auto vector) { store(row + c, vector); });
        }
        for (Index set = 0; set < sets; ++set) {
          products[i * sets + set] +=
              padded_dot(samples[0], padded[set * srvs.steps + first], rows * samples.stride());
        }
      }
    }
  });
}

void tangent_gram(Engine& engine, const Srvs& srvs, const float* center, const double* scales,
                  const double* shifts, double* gram) {
  const Matrix<float> padded = padded_copy(center, srvs.steps, srvs.width);
  const auto write = by_rows(srvs, [&](Index i, Index t, float* target) {
    const float shift = shifts[i], *middle = padded[t];
    curves_of(srvs)[i].row(
        t, scales[i], [&](Index c, auto vector) { store(target + c, vector - shift * load(middle + c)); });
  });
  rough_gram(engine, srvs.count, srvs.steps, srvs.width, write, gram);
}

void published_gram(Engine& engine, const Srvs& srvs, const float* mean, const double* scales, double* gram) {
  const Matrix<float> padded = padded_copy(mean, srvs.steps, srvs.width);
  std::vector<float> sizes(srvs.steps);
  for (Index t = 0; t < srvs.steps; ++t) sizes[t] = std::sqrt(padded_dot(padded[t], padded[t], srvs.width));
  Matrix<float> running;
  running.zeros(srvs.count, srvs.width);
  const auto write = by_rows(srvs, [&](Index i, Index t, float* target) {
    const float *middle = padded[t], size = sizes[t];
    curves_of(srvs)[i].row(t, scales[i],
                           [&](Index c, auto vector) { store(target + c, vector - load(middle + c)); });
    const float along = size > 0 ? padded_dot(target, middle, srvs.width) / size : 0;
    float* total = running[i];
    for (Index c = 0; c < srvs.width; c += kLanes<float>) {
      const Vector<float> next = load(total + c) + (size * load(target + c) + along * load(middle + c));
      store(total + c, next);
      store(target + c, next);
    }
  });
  rough_gram(engine, srvs.count, srvs.steps, srvs.width, write, gram);
}

double flat_gram(Engine& engine, const PlainSrvs& plain, const double* origins, double* gram) {
  const auto& srvs = static_cast<const CpuSrvs&>(plain);
  double unit = *std::max_element(srvs.units.begin(), srvs.units.end());
  for (Index k = 0; k < srvs.count * srvs.width; ++k) unit = std::max(unit, std::abs(origins[k]));
  Matrix<float> running;
  running.zeros(srvs.count, srvs.width);
  const auto write = by_rows(srvs, [&](Index i, Index t, float* target) {
    float* point = running[i];
    if (t == 0) {
      for (Index c = 0; c < srvs.width; ++c) point[c] = origins[i * srvs.width + c] / unit;
    } else {
      srvs[i].step(t - 1, srvs.units[i] / unit,
                   [&](Index c, auto step) { store(point + c, load(point + c) + step); });
    }
    std::copy_n(point, srvs.width, target);
  });
  // These vectors are not centred, so what they share would magnify a rougher rounding.
  inner_products(engine, srvs.count, srvs.count, true, srvs.steps + 1, srvs.width, write, gram);
  return unit;
}

}  // namespace protcurve
