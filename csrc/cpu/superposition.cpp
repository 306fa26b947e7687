// The search for the superposition with the highest TM-score, as TM-align defines it. Seeds come from parts
// of the shape match, and from stretches of the shorter chain slid along the longer. From the best few, a
// match on 1 / (1 + (d / d0)^2) alternates with a fit weighted by its square. The search widens d0, and the
// scores use the standard one.
#include "cpu/threading.h"

namespace protcurve {
namespace {

constexpr Index kManyItems = 200;
constexpr int kFollowedSeeds = 3, kMostRounds = 20, kLastFits = 4;
// A seed is left once a round adds less than this to the TM-score.
constexpr double kSettled = 1e-3;

// The distance at which a pair counts half.
double d0_for(Index length) { return std::max(0.5, 1.24 * std::cbrt(length - 15.0) - 1.8); }

// 1 / (1 + (d / d0)^2)
struct Closeness {
  double d0;

  double operator()(Point apart) const { return d0 * d0 / (d0 * d0 + dot(apart, apart)); }
  PROTCURVE_INLINE Floats add(Floats path, const Floats* row, const Floats (&column)[3]) const {
    const float square = d0 * d0;
    Floats sum = broadcast(square);
    PROTCURVE_UNROLL
    for (int k = 0; k < 3; ++k) sum += (row[k] - column[k]) * (row[k] - column[k]);
    return path + square / sum;
  }
};

// The least-squares motion for some of the pairs, each with the weight weigh(x, y).
template <class Weigh>
Motion fit(const Points& a, const Points& b, const Pairs& pairs, Range part, Weigh weigh) {
  Matrix3 products;
  Point from{}, to{};
  double total = 1e-300;
  for (Index place = part.begin; place < part.end; ++place) {
    const Point x = a[pairs[place][0]], y = b[pairs[place][1]];
    const double weight = weigh(x, y);
    total += weight;
    from += weight * x;
    to += weight * y;
    products.add_outer(weight * x, y);
  }
  products.add_outer(-from / total, to);
  const Matrix3 rotation = best_rotation(products);
  return {rotation, (to - from * rotation) / total};
}

// The whole of `count` items, its halves, its quarters and, of many, its eighths. They overlap by half.
std::vector<Range> parts_of(Index count) {
  std::vector<Range> parts;
  for (Index halves = 2; halves <= std::min<Index>(2 * count, count < kManyItems ? 8 : 16); halves *= 2) {
    for (Index first = 0; first + 2 <= halves; ++first) {
      parts.push_back({count * first / halves, count * (first + 2) / halves});
    }
  }
  return parts;
}

struct Seed {
  Motion motion;
  double score = 0;

  // With the squares of the closenesses as weights, a fit never lowers their sum. `score` is that sum before.
  Seed refitted(const Points& a, const Points& b, const Pairs& pairs, Closeness closeness) const {
    double sum = 0;
    const Motion better = fit(a, b, pairs, {0, Index(pairs.size())}, [&](Point x, Point y) {
      const double own = closeness(motion(x) - y);
      sum += own;
      return own * own;
    });
    return {better, sum};
  }
};

// Moves the longer chain onto the shorter, both around their centroids.
class Search {
 public:
  Search(Wavefront& wavefront, const Chain& longer, const Chain& shorter)
      : wavefront_(wavefront), longer_(longer), shorter_(shorter), a_(longer.points), b_(shorter.points) {}

  Superposition run() {
    const ShapeMatch shape = match_shape(wavefront_, longer_, shorter_);
    // A part alone finds the core where the rest of a match is wrong, or lies past a hinge.
    for (const Range part : parts_of(shape.pairs.size())) seed_from(shape.pairs, part);
    // That match spreads over the whole of both chains, so a domain within a chain needs seeds of its own.
    const Threader threader(a_);
    for (const Range part : parts_of(b_.size())) {
      const Pairs pairs = diagonal(a_.size(), b_.size(), threader.best_place(b_, part) - part.begin);
      const Index skipped = pairs[0][1];
      seed_from(pairs, {part.begin - skipped, part.end - skipped});
    }

    const auto ranks_lower = [](const Seed& x, const Seed& y) { return x.score < y.score; };
    std::vector<Seed> followed;
    for (int number = 0; number < kFollowedSeeds && !seeds_.empty(); ++number) {
      const auto next = std::max_element(seeds_.begin(), seeds_.end(), ranks_lower);
      followed.push_back(follow(*next));
      seeds_.erase(next);
    }
    return finish(*std::max_element(followed.begin(), followed.end(), ranks_lower), shape.distance);
  }

 private:
  void seed_from(const Pairs& pairs, Range part) {
    const Seed plain{fit(a_, b_, pairs, part, [](Point, Point) { return 1; })};
    seeds_.push_back(rematched(plain.refitted(a_, b_, pairs, lenient_), shorter_.sparse));
  }

  Seed rematched(const Seed& seed, const Points& b) {
    wavefront_.match(a_.track, seed.motion, b.track, lenient_, pairs_);
    return seed.refitted(a_, b, pairs_, lenient_);
  }

  Seed follow(Seed seed) {
    seed.score = 0;
    for (int round = 0; round < kMostRounds; ++round) {
      const double last = seed.score;
      seed = rematched(seed, b_);
      if (seed.score < last + kSettled * b_.size()) break;
    }
    return seed;
  }

  // Like TM-align, it drops the pairs that lie far apart, though never the closest one.
  Superposition finish(Seed seed, double distance) {
    const Closeness by_longer{d0_for(a_.size())}, by_shorter{d0_for(b_.size())};
    const auto apart = [&](IndexPair pair) { return seed.motion(a_[pair[0]]) - b_[pair[1]]; };
    wavefront_.match(a_.track, seed.motion, b_.track, lenient_, pairs_);
    if (pairs_.empty()) pairs_.push_back({0, 0});
    for (int round = 0; round < kLastFits; ++round) seed = seed.refitted(a_, b_, pairs_, by_shorter);
    double closest = INFINITY;
    for (const IndexPair pair : pairs_) closest = std::min(closest, norm(apart(pair)));
    const double reach = std::max(1.5 * std::pow(b_.size(), 0.3) + 3.5, 1.01 * closest);

    const Point shift = seed.motion(-longer_.centroid) + shorter_.centroid;
    Superposition found{distance, seed.motion.rotation.values(), {shift[0], shift[1], shift[2]}, {}, 0, {}};
    for (const IndexPair pair : pairs_) {
      const Point own = apart(pair);
      if (norm(own) > reach) continue;
      found.pairs.push_back(pair);
      found.rmsd += dot(own, own);
      found.tm_scores[0] += by_longer(own);
      found.tm_scores[1] += by_shorter(own);
    }
    found.rmsd = std::sqrt(found.rmsd / found.pairs.size());
    found.tm_scores = {found.tm_scores[0] / a_.size(), found.tm_scores[1] / b_.size()};
    return found;
  }

  Wavefront& wavefront_;
  const Chain &longer_, &shorter_;
  const Points &a_, &b_;
  // A wider d0 lets the search see pairs that are not close yet.
  const Closeness lenient_{d0_for(b_.size()) + 0.8};
  std::vector<Seed> seeds_;
  Pairs pairs_;
};

}  // namespace

Superposition superpose_chains(Wavefront& wavefront, const Chain& first, const Chain& second) {
  if (compare(first, second) >= 0) return Search(wavefront, first, second).run();
  Superposition back = Search(wavefront, second, first).run();
  const Matrix3 rotation = Matrix3::from(back.rotation).transposed();
  const Point shift = -Point{back.translation[0], back.translation[1], back.translation[2]} * rotation;
  return {back.distance,
          rotation.values(),
          {shift[0], shift[1], shift[2]},
          swapped(std::move(back.pairs)),
          back.rmsd,
          {back.tm_scores[1], back.tm_scores[0]}};
}

}  // namespace protcurve
