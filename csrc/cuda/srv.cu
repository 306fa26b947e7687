#include <algorithm>

#include "core/preparation.h"
#include "cpu/parallel.h"
#include "cuda/srv.cuh"

namespace protcurve::cuda {
namespace {

constexpr int kThreads = 128;

struct Sampled {
  Curve curve;
  BandView solver;
  Srv<double> srv;
  double* norms;
};

// The differences of the spline's coefficients, a thread to a column, in the unit that is returned.
__device__ double solve_steps(const Curve& curve, const BandView& solver, Rows<double> steps, int count) {
  const int width = curve.width;
  double largest = 1e-300;
  for_each_entry(count, width, [&](int i, int c) {
    // Halved, so that the difference of two finite values is finite.
    const Index from = Index(i) * width + c;
    const double step = steps[i][c] = 0.5 * curve.value(from + width) - 0.5 * curve.value(from);
    largest = fmax(largest, fabs(step));
  });
  const double scale = ldexp(1.0, -ilogb(fmin(block_reduce(largest, Largest()), 1.7e308)));

  for (int c = threadIdx.x; c < width; c += blockDim.x) {
    for (int i = 0; i < count; ++i) {
      double value = scale * steps[i][c];
#pragma unroll 1
      for (int k = solver.rows[i].begin; k < i; ++k) value -= solver.at(i, k) * steps[k][c];
      steps[i][c] = value;
    }
    for (int i = count - 1; i >= 0; --i) {
      double value = steps[i][c];
#pragma unroll 1
      for (int k = i + 1; k < solver.rows[i].end; ++k) value -= solver.at(i, k) * steps[k][c];
      steps[i][c] = value * solver.at(i, i);
    }
  }
  __syncthreads();
  return 2 / scale;
}

__global__ void __launch_bounds__(kThreads) sample_kernel(const Sampled* curves, int times, SrvFacts* facts) {
  const Sampled own = curves[blockIdx.x];
  const Srv<double>& srv = own.srv;
  const double unit = solve_steps(own.curve, own.solver, srv.steps, srv.count);
  for_each_row_sum(
      srv.count, srv.width(), [&](int j, int c) { return srv.steps[j][c] * srv.steps[j][c]; },
      [&](int j, double squares) { own.norms[j] = sqrt(squares); });
  __syncthreads();

  // The speed that a sample would have if nothing in it cancelled.
  const auto bound = [&](int t) {
    double sum = 0;
#pragma unroll 1
    for (int j = srv.sampler.rows[t].begin; j < srv.sampler.rows[t].end; ++j) {
      sum += fabs(srv.sampler.at(t, j)) * own.norms[j];
    }
    return sum;
  };
  double* const speeds = srv.weights;
  double length = 0, squares = 0, magnification = 0;
  for_each_row_sum(
      times, srv.width(),
      [&](int t, int c) {
        const double velocity = srv.step(t, c, 1);
        return velocity * velocity;
      },
      [&](int t, double square) { speeds[t] = moving_speed(sqrt(square), bound(t)); });
  __syncthreads();
  for (int t = threadIdx.x; t < times; t += blockDim.x) length += speeds[t], squares += speeds[t] * speeds[t];
  length = block_reduce(length);
  squares = block_reduce(squares);
  for (int t = threadIdx.x; t < times; t += blockDim.x) {
    const double weight = srv.weights[t] = speeds[t] > 0 ? 1 / sqrt(speeds[t] * length) : 0;
    const double reach = weight * bound(t);
    magnification += reach * reach;
  }
  magnification = block_reduce(magnification);
  if (threadIdx.x == 0) facts[blockIdx.x] = {unit, length / sqrt(squares * times), magnification};
}

template <class T>
__global__ void keep_kernel(const Srv<double>* sources, const Srv<T>* targets, int times) {
  const Srv<double> source = sources[blockIdx.x];
  const Srv<T> target = targets[blockIdx.x];
  for_each_entry(source.count, source.width(),
                 [&](int j, int c) { target.steps[j][c] = source.steps[j][c]; });
  for_each_entry(1, times, [&](int, int t) { target.weights[t] = source.weights[t]; });
}

template <class T>
Srv<T> place_srv(Carver& carver, const Curve& curve, const DeviceSplines& splines) {
  const int count = curve.points - 1;
  return {splines.for_points(curve.points).sampler, carver.take<double>(splines.times),
          take_rows<T>(carver, count, curve.width), count};
}

}  // namespace

DeviceSplines::DeviceSplines(Gpu& gpu, const Curves& curves, Sampling sampling) : times(sampling.steps()) {
  Splines maker(sampling);
  std::vector<Index> lengths;
  for (const Curve& curve : curves) {
    if (maps_.emplace(curve.points, Maps{}).second) lengths.push_back(curve.points);
  }
  parallel_for(gpu.engine, lengths.size(), [&](Index i, int) { maker.for_points(lengths[i]); });

  std::vector<std::pair<const Band*, BandView*>> bands;
  for (auto& [points, maps] : maps_) {
    const Spline& spline = *maker.for_points(points);
    bands.insert(bands.end(), {{&spline.solver, &maps.solver}, {&spline.sampler, &maps.sampler}});
  }
  std::vector<HostBytes> pieces;
  for (const auto& [band, view] : bands) {
    pieces.insert(pieces.end(), {bytes_in(band->rows), bytes_in(band->columns), bytes_in(band->values)});
  }
  std::vector<const void*> addresses;
  memory = gpu.gather(pieces, addresses);
  const void* const* next = addresses.data();
  for (const auto& [band, view] : bands) {
    Index longest = 0;
    for (const Range& column : band->columns) longest = std::max(longest, column.end - column.begin);
    *view = {static_cast<const Range*>(next[0]), static_cast<const Range*>(next[1]),
             static_cast<const double*>(next[2]), int(band->width), int(longest)};
    next += 3;
  }
}

void sample_in_waves(Gpu& gpu, const Curves& curves, const DeviceSplines& splines,
                     const std::function<Index(const Curve&)>& own_bytes,
                     const std::function<void(const SampledWave&)>& receive) {
  const auto bytes = [&](Index i) {
    const Curve& curve = curves[i];
    return bytes_of(curve) + 8 * (curve.points * (curve.width + 1) + splines.times) + own_bytes(curve);
  };
  for (const Range range : gpu.waves(curves.size(), bytes)) {
    const Index count = range.end - range.begin;
    const DeviceCurves resident(gpu, slice(curves, range));
    SampledWave wave{range, std::vector<Srv<double>>(count), {}, {}, nullptr, nullptr};
    std::vector<Sampled> sampled(count);
    std::vector<double*> norms(count);
    const Memory scratch = gpu.carve([&](Carver& carver) {
      for (Index i = 0; i < count; ++i) {
        const Curve& curve = resident.views[i];
        wave.srvs[i] = place_srv<double>(carver, curve, splines);
        norms[i] = carver.take<double>(curve.points - 1);
        sampled[i] = {curve, splines.for_points(curve.points).solver, wave.srvs[i], norms[i]};
      }
    });
    const Array<Sampled> device_sampled = gpu.upload(sampled);
    const Array<Srv<double>> device_srvs = gpu.upload(wave.srvs);
    const Array<double*> device_norms = gpu.upload(norms);
    const Array<SrvFacts> facts = gpu.array<SrvFacts>(count);
    gpu.launch(sample_kernel, {count, 1, kThreads}, device_sampled.data(), splines.times, facts.data());

    for (const Survey& found : survey(gpu, resident)) wave.identities.push_back(found.identity);
    wave.facts = gpu.download(facts);
    for (const SrvFacts& found : wave.facts) require(found.evenness > 0, kStillBetweenSamples);
    wave.device_srvs = device_srvs.data();
    wave.device_norms = device_norms.data();
    receive(wave);
    gpu.wait();
  }
}

template <class T>
SrvSet<T> sample_set(Gpu& gpu, const Curves& curves, Sampling sampling) {
  const DeviceSplines splines(gpu, curves, sampling);
  std::vector<Srv<T>> srvs(curves.size());
  const auto lay_out = [&](Carver& carver) {
    for (std::size_t i = 0; i < curves.size(); ++i) srvs[i] = place_srv<T>(carver, curves[i], splines);
  };
  SrvSet<T> set{splines.times, {}, {}, {}, {splines.memory, gpu.carve(lay_out, true)}};
  set.srvs = gpu.upload(srvs);
  sample_in_waves(
      gpu, curves, splines, [](const Curve&) { return 0; },
      [&](const SampledWave& wave) {
        gpu.launch(keep_kernel<T>, {Index(wave.srvs.size())}, wave.device_srvs,
                   set.srvs.data() + wave.range.begin, set.times);
        set.facts.insert(set.facts.end(), wave.facts.begin(), wave.facts.end());
        set.identities.insert(set.identities.end(), wave.identities.begin(), wave.identities.end());
      });
  return set;
}

template SrvSet<float> sample_set(Gpu&, const Curves&, Sampling);
template SrvSet<double> sample_set(Gpu&, const Curves&, Sampling);

}  // namespace protcurve::cuda
