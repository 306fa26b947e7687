// Curves whose steps are cut down to a few directions and to one byte each. Their scores are whole numbers,
// and so the same on every backend.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/tasks.h"

namespace protcurve {

struct Sketch {
  // With these limits two steps' product fits 16 bits, and a match of 100,000 steps fits 32.
  static constexpr int kLargestValue = 63, kLargestNorm = 138;
  // Kernels take the first `depth` bytes of each step: a multiple of this.
  static constexpr Index kDepthStep = 16;

  const std::int8_t* bytes;
  Index steps, stride;

  const std::int8_t* step(Index i) const { return bytes + i * stride; }
};

using Sketches = std::vector<Sketch>;

// Always inlined, so that each backend has it in its own instructions.
__attribute__((always_inline)) inline double sketch_norm(const Sketch& sketch, Index depth) {
  Index mass = 0;
  for (Index i = 0; i < sketch.steps; ++i) {
    const std::int8_t* const bytes = sketch.step(i);
    std::int32_t squares = 0;
    for (Index k = 0; k < depth; ++k) squares += std::int16_t{bytes[k]} * std::int16_t{bytes[k]};
    mass += squares;
  }
  return std::sqrt(std::max<double>(mass, 1));
}

// The places of the sketches, longest first. Lanes cost as much as their longest, so neighbours go together.
inline std::vector<Index> longest_first(const Sketches& sketches) {
  return largest_first(sketches.size(), [&](Index i) { return sketches[i].steps; });
}

// The best order-keeping match of each row with each column, as a cosine: the largest sum of the products of
// paired steps, over the norms of both sketches. `cosines` is (rows, columns), row-major.
void sketch_cosines(Engine& engine, const Sketches& rows, const Sketches& columns, Index depth,
                    double* cosines);

}  // namespace protcurve
