// The search behind the shape distance. It has three starts: the chains' beginnings together, their ends
// together, and the elastic match of descriptors that ignore rotation and size. From each, rotation and match
// alternate on strides of four steps, which hide a helix's turns. The best goes on with the steps themselves.
#include "cpu/chain.h"

namespace protcurve {
namespace {

constexpr int kStrideRounds = 2, kMostRounds = 30;
// The search ends once a round adds less than this share of 1 - score.
constexpr double kSettled = 2e-3;

Matrix3 rotation_for(const Points& a, const Points& b, const Pairs& pairs) {
  Matrix3 products;
  for (const auto& [i, j] : pairs) products.add_outer(a[i], b[j]);
  return best_rotation(products);
}

// Sums squared differences and the masses left unmatched. Unlike 2 - 2 score, that never cancels.
ShapeMatch measure(const Points& a, const Points& b, Pairs pairs, const Matrix3& rotation) {
  Point squares{};
  Index row = 0, column = 0;
  const auto skip_to = [&](Index i, Index j) {
    for (; row < i; ++row) squares += a[row] * a[row];
    for (; column < j; ++column) squares += b[column] * b[column];
  };
  for (const auto& [i, j] : pairs) {
    skip_to(i, j);
    const Point apart = a[row++] * rotation - b[column++];
    squares += apart * apart;
  }
  skip_to(a.size(), b.size());
  return {std::sqrt(squares[0] + squares[1] + squares[2]), rotation.values(), std::move(pairs)};
}

// Runs that begin together, and runs that end together.
std::vector<Pairs> flush_matches(const Points& a, const Points& b) {
  std::vector<Pairs> matches{diagonal(a.size(), b.size(), 0)};
  if (a.size() != b.size()) matches.push_back(diagonal(a.size(), b.size(), a.size() - b.size()));
  return matches;
}

Matrix3 best_start(Wavefront& wavefront, const Chain& a, const Chain& b) {
  std::vector<Pairs> starts = flush_matches(a.strides, b.strides);
  wavefront.match(a.descriptors, b.descriptors, InnerProduct(), starts.emplace_back());
  Matrix3 best;
  double best_score = -1;
  for (Pairs& pairs : starts) {
    double score = 0;
    for (int round = 0; round < kStrideRounds; ++round) {
      const Motion turn{rotation_for(a.strides, b.strides, pairs)};
      score = wavefront.match(a.strides.track, turn, b.strides.track, InnerProduct(), pairs);
    }
    if (!(score > best_score)) continue;
    best_score = score;
    best = rotation_for(a.strides, b.strides, pairs);
  }
  return best;
}

// Alternates the best match for the rotation and the best rotation for the match.
ShapeMatch settle(Wavefront& wavefront, const Chain& a, const Chain& b, Matrix3 rotation) {
  Pairs pairs;
  double last = -1;
  for (int round = 0; round < kMostRounds; ++round) {
    const double score = wavefront.match(a.steps.track, {rotation}, b.steps.track, InnerProduct(), pairs);
    rotation = rotation_for(a.steps, b.steps, pairs);
    if (score - std::exchange(last, score) <= kSettled * std::abs(1 - score)) break;
  }
  return measure(a.steps, b.steps, std::move(pairs), rotation);
}

}  // namespace

Pairs diagonal(Index first_size, Index second_size, Index offset) {
  Pairs pairs(std::max<Index>(std::min(second_size, first_size - offset) + std::min<Index>(offset, 0), 0));
  Index j = std::max<Index>(-offset, 0);
  for (IndexPair& pair : pairs) {
    pair = {j + offset, j};
    ++j;
  }
  return pairs;
}

Pairs swapped(Pairs pairs) {
  for (auto& [i, j] : pairs) std::swap(i, j);
  return pairs;
}

ShapeMatch match_shape(Wavefront& wavefront, const Chain& a, const Chain& b) {
  const int order = compare(a, b);
  if (order == 0) return {0, {1, 0, 0, 0, 1, 0, 0, 0, 1}, diagonal(a.steps.size(), a.steps.size(), 0)};
  if (order < 0) {
    ShapeMatch back = match_shape(wavefront, b, a);
    return {back.distance, Matrix3::from(back.rotation).transposed().values(),
            swapped(std::move(back.pairs))};
  }
  ShapeMatch best = settle(wavefront, a, b, best_start(wavefront, a, b));
  // Strides can lose the register of a helix. So that two frames of one chain, or a chain and one end of it,
  // never lie further apart than step by step, that match is tried too.
  for (Pairs& pairs : flush_matches(a.steps, b.steps)) {
    const Matrix3 rotation = rotation_for(a.steps, b.steps, pairs);
    ShapeMatch flush = measure(a.steps, b.steps, std::move(pairs), rotation);
    if (!(flush.distance < best.distance)) continue;
    best = settle(wavefront, a, b, rotation);
    if (flush.distance < best.distance) best = std::move(flush);
  }
  return best;
}

}  // namespace protcurve
