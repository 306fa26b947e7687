// Two routes to the cosine between two factored curves under their best rotation: the sum of the singular
// values of X = Fa' K Fb, where a is the shorter curve. Each pair has one block and its own scratch memory.
#pragma once

#include "cuda/factor.cuh"
#include "cuda/pairs.h"

namespace protcurve::cuda {

struct PairTask {
  Pair pair;
  Index scratch_offset;
};

// One launch's pairs.
template <class T>
struct PairBatch {
  const Factored<T>* curves;
  int times;
  const PairTask* tasks;
  Index count;
  char* scratch;
  // Or kUnsettled.
  double* distances;
};

// Tridiagonalises X X' = Fa' (K Gb K') Fa. Squaring loses the small singular values, and the error estimate
// says when they matter.
struct SquaredRoute {
  static bool suits(const Gpu& gpu, const Factored<float>& a, const Factored<float>& b);
  static Index scratch_bytes(const Factored<float>& a, const Factored<float>& b, int times);
  // Pairs are launched together if they agree in this.
  static int size_class(const Factored<float>& a, const Factored<float>& b);
  static void launch(Gpu& gpu, const PairBatch<float>& batch, int size_class);
};

// Bidiagonalises X itself. It is the cheaper route at low rank, and the only one that sees a mirror image.
template <class T>
struct DirectRoute {
  static Index scratch_bytes(const Factored<T>& a, const Factored<T>& b, int times);
  static int size_class(const Factored<T>& a, const Factored<T>& b);
  static void launch(Gpu& gpu, const PairBatch<T>& batch, int size_class);
};

// A pair's curves, and its scratch memory as a `Layout`.
template <class T, class Layout>
struct PairView {
  const Factored<T> a, b;
  Carver carver;
  Layout memory;

  __device__ PairView(const PairBatch<T>& batch, Index task)
      : a(batch.curves[batch.tasks[task].pair.first]),
        b(batch.curves[batch.tasks[task].pair.second]),
        carver(batch.scratch + batch.tasks[task].scratch_offset),
        memory(carver, a, b, batch.times) {}
};

template <class Layout, class T>
Index layout_bytes(const Factored<T>& a, const Factored<T>& b, int times) {
  Carver counter;
  [[maybe_unused]] const Layout layout(counter, a, b, times);
  return counter.used();
}

}  // namespace protcurve::cuda
