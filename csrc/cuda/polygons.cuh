// The square-root velocities of polygons, a row per step at unit norm, stacked end to end.
#pragma once

#include "core/elastic.h"
#include "cuda/block.cuh"
#include "cuda/curves.h"

namespace protcurve::cuda {

template <class T>
struct Polygons {
  int width;
  Array<T> steps;
  // Curve i has the rows from starts[i] up to starts[i + 1].
  std::vector<Index> starts;
  Array<Index> device_starts;
  std::vector<Identity> identities;

  Rows<T> rows() const { return {steps.data(), width}; }
};

// There must be a curve, and all must have one width.
template <class T>
Polygons<T> make_polygons(Gpu& gpu, const Curves& curves);

// Keeps the steps' parts along the directions, at unit norm again.
Polygons<float> project_polygons(Gpu& gpu, Polygons<float> polygons, Directions directions);

}  // namespace protcurve::cuda
