#include "cpu/nearest.h"

#include <numeric>

#include "core/filtration.h"

#ifdef __AVX512F__
#include <immintrin.h>
#endif

namespace protcurve {
namespace {

constexpr int kWide = kLanes<float>;
constexpr Index kPanel = Panels<float>::kPoints;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
// A tile's rows come from one panel.
constexpr int kRows = kPanel % kTileRows == 0 ? kTileRows : kWide;
static_assert(DistanceBand::kStep % kPanel == 0 && kPanel % kRows == 0);

// Floats that are not negative order as their bits do.
std::int32_t bits_of(float value) {
  std::int32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

float from_bits(std::int32_t bits) {
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// A value with at least `count` of the row's entries at or below it, and few more unless they tie.
float bound_smallest(const float* row, Index size, Index count, float floor) {
  const Index padded = round_up(size, kWide);
  std::int32_t low = bits_of(kInfinity), high = 0;
  for (Index j = 0; j < padded; ++j) {
    const std::int32_t bits = bits_of(row[j]);
    low = std::min(low, bits);
    high = std::max(high, bits & -std::int32_t(bits < bits_of(kInfinity)));
  }
  low = std::max(low, bits_of(floor));
  constexpr std::int32_t kResolution = 1 << 12;
  for (Index found = size; found > count + 8 && high - low > kResolution;) {
    const std::int32_t middle = low + (high - low) / 2;
    Vector<std::int32_t> counts{};
    for (Index j = 0; j < padded; j += kWide) counts -= load(row + j) <= from_bits(middle);
    const Index below = sum_lanes<std::int32_t>(counts);
    const bool enough = below >= count;
    found = enough ? below : found;
    high = enough ? middle : high;
    low = enough ? low : middle;
  }
  return from_bits(high);
}

}  // namespace

// Any centre gives the same distances. One near the mean keeps the norms, and so the error, small.
void DistanceBand::find_centre() {
  const Index width = cloud_.width, samples = std::min<Index>(cloud_.points, 16);
  double* const centre = centre_.zeros(width);
  cloud_.visit([&](const auto* values) {
    const double scale = scale_ = safe_scale(values, cloud_.points * width);
    for (Index sample = 0; sample < samples; ++sample) {
      const auto* point = values + (2 * sample + 1) * cloud_.points / (2 * samples) * width;
      for (Index k = 0; k < width; ++k) centre[k] += point[k] * scale * (1.0 / samples);
    }
  });
}

void DistanceBand::pack(Range points, Panels<float>& panels) {
  const Index width = cloud_.width, count = points.end - points.begin;
  cloud_.visit([&](const auto* values) {
    panels.pack(count, width, [&, scale = scale_, centre = centre_.data()](Index point, float* target) {
      const auto* source = values + (points.begin + point) * width;
      for (Index k = 0; k < width; ++k) target[k] = source[k] * scale - centre[k];
    });
  });
  for (Index first = 0; first < count; first += kPanel) {
    Vector<float> sums[kTileVectors] = {};
    const float* source = panels.at(first);
    for (Index k = 0; k < width; ++k) {
      for (auto& sum : sums) {
        sum += load(source) * load(source);
        source += kWide;
      }
    }
    std::memcpy(&norms_[points.begin + first], sums, sizeof sums);
  }
}

// One panel of columns against the band's rows from `first_row`. Within the band, stops at the diagonal.
void DistanceBand::multiply_panel(const float* panel, Index first_column, Index first_row) {
  const Index end_column = std::min(first_column + kPanel, cloud_.points);
  for (Index point = first_row; point < band_.end; point += kRows) {
    const Index end = first_column < band_.end ? std::min(end_column, point + kRows) : end_column;
    for_each_strip<float>(first_column, end, [&](Index column, auto vectors) {
      Tile<float, kRows, vectors> tile;
      tile.add({inside_.at(point - band_.begin), 1, kPanel}, panel, kPanel, cloud_.width);
      tile.emit(point, column, [&](Index i, Index j, Vector<float> products) {
        const Vector<float> squares = norms_[i] + load(&norms_[j]) - 2 * products;
        store(row(i) + j, squares > 0 ? squares : Vector<float>{});
      });
    });
  }
}

void DistanceBand::compute(const Curve& cloud, Range band) {
  cloud_ = cloud;
  band_ = band;
  const Index points = cloud.points;
  norms_.zeros(round_up(points, kStep));
  distances_.reshape(band.end - band.begin, points);
  find_centre();
  pack(band, inside_);
  for (Index column = 0; column < points; column += kPanel) {
    if (points > 512) checkpoint();
    if (column >= band.begin && column < band.end) {
      multiply_panel(inside_.at(column - band.begin), column, column);
    } else {
      pack({column, std::min(column + kPanel, points)}, outside_);
      multiply_panel(outside_.at(0), column, band.begin);
    }
  }
  mirror_lower(row(band.begin) + band.begin, distances_.stride(), band.end - band.begin);
  for (Index i = band.begin; i < band.end; ++i) {
    std::fill(row(i) + points, row(i) + round_up(points, kWide), kInfinity);
  }
  largest_norm_ = *std::max_element(norms_.data(), norms_.data() + points);
}

// With u = 2^-24 and squared norms n, the three sums of `width` terms are off by at most 2 width u (n_i +
// n_j), and rounding the points and the last sums adds under 10 u (n_i + n_j). The triangle inequality gives
// n_j <= 2 (n_i + distance), so that one far outlier does not loosen every row. The factor 1.1 covers the
// higher orders, and the last term underflow.
float DistanceBand::error(Index point, float distance) const {
  const float norm = norms_[point], other = std::min(largest_norm_, 2 * (norm + distance));
  return 1.1f * (2 * cloud_.width + 10) * 0x1p-24f * (norm + other) + 0x1p-100f;
}

void NeighbourFinder::start(const Curve& cloud, Range band) {
  band_.compute(cloud, band);
  const Index size = cloud.points + 2 * kWide;
  for (auto* buffer : {&gathered_, &ranks_, &taken_, &order_, &twins_}) buffer->reserve(size);
  gathered_distances_.reserve(size);
  std::iota(twins_.data(), twins_.data() + cloud.points, 0);
}

Index NeighbourFinder::gather(const float* row, float limit) {
  std::int32_t* const gathered = gathered_.data();
  const Index points = band_.cloud().points;
  Index count = 0;
#ifdef __AVX512F__
  for (Index j = 0; j < points; j += kWide) {
    const __mmask16 within = _mm512_cmp_ps_mask(load(row + j), broadcast(limit), _CMP_LE_OQ);
    _mm512_storeu_si512(gathered + count,
                        _mm512_maskz_compress_epi32(within, __m512i(lane_numbers<float>(j))));
    count += __builtin_popcount(within);
  }
#else
  for (Index j = 0; j < points; ++j) {
    gathered[count] = j;
    count += row[j] <= limit;
  }
#endif
  for (Index i = 0; i < count; ++i) gathered_distances_[i] = row[gathered[i]];
  return count;
}

// Fills `order_` by float32 distance, then index. A short list is ranked by counting, which never branches.
void NeighbourFinder::sort_gathered(Index count) {
  const float* const distances = gathered_distances_.data();
  if (count > 48 * kWide) {
    keyed_.resize(count);
    for (Index i = 0; i < count; ++i) keyed_[i] = {distances[i], gathered_[i]};
    std::sort(keyed_.begin(), keyed_.end());
    for (Index i = 0; i < count; ++i) order_[i] = keyed_[i].second;
    return;
  }
  std::fill_n(&gathered_distances_[count], 2 * kWide, kInfinity);
  for (Index i = 0; i < count; i += 2 * kWide) {
    const Vector<float> mine[2] = {load(distances + i), load(distances + i + kWide)};
    Vector<std::int32_t> ranks[2] = {};
    for (Index j = 0; j < count; ++j) {
      for (int half = 0; half < 2; ++half) ranks[half] -= distances[j] < mine[half];
    }
    for (int half = 0; half < 2; ++half) {
      store(&ranks_[i + half * kWide], ranks[half]);
      store(&taken_[i + half * kWide], Vector<std::int32_t>{});
    }
  }
  for (Index i = 0; i < count; ++i) order_[ranks_[i] + taken_[ranks_[i]]++] = gathered_[i];
}

// Remembers what it finds, because a model's first layer repeats twenty points over and over.
bool NeighbourFinder::same_point(std::int32_t a, std::int32_t b) {
  if (twins_[a] == twins_[b]) return true;
  const Index width = band_.cloud().width;
  const bool same = band_.cloud().visit([&](const auto* values) {
    return std::memcmp(values + a * width, values + b * width, width * sizeof *values) == 0;
  });
  if (same) twins_[a] = twins_[b] = std::min(twins_[a], twins_[b]);
  return same;
}

double NeighbourFinder::square(Index point, Index other) const {
  const Index width = band_.cloud().width;
  return band_.cloud().visit([&](const auto* values) {
    return deciding_distance(values + point * width, values + other * width, width, band_.scale());
  });
}

// Sorts a run of `order_` by float64 distance, then index.
void NeighbourFinder::settle(Index point, Index begin, Index end) {
  const float* const row = band_.row(point);
  keyed_.clear();
  for (Index i = begin; i < end; ++i) {
    const std::int32_t other = order_[i];
    const bool repeats = i > begin && row[other] == row[order_[i - 1]] && same_point(other, order_[i - 1]);
    keyed_.emplace_back(repeats ? keyed_.back().first : square(point, other), other);
  }
  if (std::is_sorted(keyed_.begin(), keyed_.end())) return;
  std::sort(keyed_.begin(), keyed_.end());
  for (Index i = begin; i < end; ++i) order_[i] = keyed_[i - begin].second;
}

const std::int32_t* NeighbourFinder::nearest(Index point, Index separation, Index count,
                                             const std::vector<Index>& levels) {
  if (count == 0) return order_.data();
  const Index points = band_.cloud().points;
  float* const row = band_.row(point);
  std::fill(row + std::max<Index>(point - separation + 1, 0), row + std::min(point + separation, points),
            kInfinity);
  const float bound = bound_smallest(row, points, count, band_.error(point, 0));
  // Entries further apart than this are in their true order.
  const float margin = 2 * band_.error(point, bound);
  const Index gathered = gather(row, bound + margin);
  require(gathered >= count && std::isfinite(bound + margin), "a cloud holds NaN or infinity");
  sort_gathered(gathered);
  for (Index begin = 0, end; begin < count; begin = end) {
    for (end = begin + 1; end < gathered && row[order_[end]] - row[order_[end - 1]] <= margin;) ++end;
    if (end == begin + 1) continue;
    // The order within a run of near ties matters only if a level cuts it.
    const auto cut = std::upper_bound(levels.begin(), levels.end(), begin);
    if (cut != levels.end() && *cut < end) settle(point, begin, end);
  }
  return order_.data();
}

}  // namespace protcurve
