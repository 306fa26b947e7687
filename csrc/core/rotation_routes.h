// The order in which every backend tries its routes to a pair's `rotation` cosine.
#pragma once

#include "core/distances.h"

namespace protcurve {

// The cheapest first. kSquared reduces X X' and kDirect X itself, both in float32. kExact is kDirect in
// float64.
enum class Route : std::uint8_t { kSquared, kDirect, kExact, kSettled };

struct FactorFacts {
  Index rank;
  bool keeps_axes, has_gram;
};

// Whether the product of two factors is square and in the curves' own axes, so that the sign of its
// determinant tells mirror images apart.
template <class Factor>
PROTCURVE_HOST_DEVICE bool may_mirror(const Factor& a, const Factor& b) {
  return a.keeps_axes && b.keeps_axes && a.rank == b.rank;
}

// `a` is the shorter curve.
PROTCURVE_HOST_DEVICE inline Route first_route(FactorFacts a, FactorFacts b) {
  // Squaring loses the sign of the smallest singular value, which is small enough only in many dimensions.
  if (may_mirror(a, b) && a.rank >= 128) return Route::kSquared;
  return !a.keeps_axes && a.has_gram && b.has_gram && a.rank <= b.rank ? Route::kSquared : Route::kDirect;
}

constexpr Index kFewDimensions = 64;

// On tensor cores kSquared is the cheaper route at any rank. It cannot see a mirror image, though, which in
// few dimensions nearly always matters.
PROTCURVE_HOST_DEVICE inline Route first_route_on_tiles(FactorFacts a, FactorFacts b) {
  return may_mirror(a, b) && a.rank < kFewDimensions ? Route::kDirect : Route::kSquared;
}

// Where a pair goes once `tried` has given it this cosine. No float32 route can settle a close pair.
PROTCURVE_HOST_DEVICE inline Route route_after(Route tried, Cosine found) {
  if (tried == Route::kExact || found.is_enough()) return Route::kSettled;
  return tried == Route::kSquared && found.value < 0.999 ? Route::kDirect : Route::kExact;
}

}  // namespace protcurve
