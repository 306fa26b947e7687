// K = Wa' Wb, the banded matrix of how much each step of one curve overlaps each step of another in time.
#pragma once

#include "cuda/factor.cuh"

namespace protcurve::cuda {

template <class T>
struct Overlap {
  // Row i of K has counts[i] entries from column begins[i] on. Its k-th is values[k][i].
  int *begins, *counts;
  Rows<T> values;

  PROTCURVE_HOST_DEVICE Overlap(Carver& carver, const Factored<T>& a, const Factored<T>& b, int times) {
    // Each row of a sampler reaches the step at its own time, so it ends within its width of that step.
    const Index reach = Index(a.sampler.longest_column) * b.steps / times + 2 * b.sampler.width + 1;
    begins = carver.take<int>(a.steps);
    counts = carver.take<int>(a.steps);
    values = take_rows<T>(carver, reach < b.steps ? reach : b.steps, a.steps);
  }

  // Ends in a barrier.
  __device__ void build(const Factored<T>& a, const Factored<T>& b) const {
    int longest = 0;
    for (int i = threadIdx.x; i < a.steps; i += blockDim.x) {
      const Range times = a.sampler.columns[i];
      begins[i] = b.sampler.rows[times.begin].begin;
      counts[i] = b.sampler.rows[times.end - 1].end - begins[i];
      longest = max(longest, counts[i]);
    }
    for_each_entry(block_reduce(longest, Largest()), a.steps, [&](int k, int i) {
      if (k >= counts[i]) return;
      const int j = begins[i] + k;
      const Range own = a.sampler.columns[i], other = b.sampler.columns[j];
      const int begin = max(int(own.begin), int(other.begin)),
                count = min(int(own.end), int(other.end)) - begin;
      const T *x = a.weights[i] + (begin - own.begin), *y = b.weights[j] + (begin - other.begin);
      // The steps of short curves last for hundreds of samples, too many for one float32 sum.
      double sum = 0;
      for (int run = 0; run < count; run += kRun) {
        T part = 0;
        for (int t = run; t < min(run + kRun, count); ++t) part += x[t] * y[t];
        sum += part;
      }
      values[k][i] = sum;
    });
    __syncthreads();
  }

  // Row i of K times the vector whose entries are read(j).
  template <class Read>
  __device__ __forceinline__ T times(int i, Read read) const {
    const int begin = begins[i], count = counts[i];
    T sum = 0;
#pragma unroll 4
    for (int k = 0; k < count; ++k) sum += values[k][i] * read(begin + k);
    return sum;
  }

 private:
  static constexpr int kRun = 32;
};

}  // namespace protcurve::cuda
