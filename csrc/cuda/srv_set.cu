#include <algorithm>
#include <cmath>

#include "cuda/inner_products.cuh"
#include "cuda/srv_set.cuh"

namespace protcurve {
namespace cuda {
namespace {

const Array<Srv<float>>& curves_of(const Srvs& srvs) { return static_cast<const GpuSrvs&>(srvs).set.srvs; }

__global__ void combine_kernel(const Srv<float>* srvs, int count, const double* weights, int times,
                               Rows<double> sum) {
  for_each_entry(times, sum.stride, [&](int t, int c) {
    double total = 0;
    for (int i = 0; i < count; ++i) total += weights[i] * srvs[i].at(t, c);
    sum[t][c] = total;
  });
}

// Replaces each sample D of a round by D |mean| + <D, mean> mean / |mean|, a warp to a sample.
__global__ void stretch_kernel(Round round, Rows<const float> mean) {
  for (int n = warp(); n < round.times; n += warps()) {
    float* const offset = round.of(blockIdx.x)[n];
    const float* const middle = mean[round.first_time + n];
    float squares = 0, dot = 0;
    for (int c = lane(); c < round.width; c += kWarp) {
      squares += middle[c] * middle[c];
      dot += offset[c] * middle[c];
    }
    const float size = sqrtf(warp_reduce(squares));
    dot = warp_reduce(dot);
    const float along = size > 0 ? dot / size : 0;
    for (int c = lane(); c < round.width; c += kWarp) offset[c] = size * offset[c] + along * middle[c];
  }
}

// Sample 0 stays at the origin, and each later one is the step that leads to it.
__global__ void write_steps_kernel(const Srv<float>* srvs, Round round, const double* scales) {
  const Srv<float> srv = srvs[blockIdx.x];
  for_each_entry(round.times, round.width, [&](int n, int c) {
    const int t = round.first_time + n;
    round.of(blockIdx.x)[n][c] = t == 0 ? 0 : srv.step(t - 1, c, scales[blockIdx.x]);
  });
}

// Replaces the samples by their running sums, which `totals` carries from round to round.
__global__ void accumulate_kernel(Round round, double* totals) {
  const Rows<float> samples = round.of(blockIdx.x);
  for (int c = threadIdx.x; c < round.width; c += blockDim.x) {
    double& carried = totals[Index(blockIdx.x) * round.width + c];
    double total = carried;
    for (int n = 0; n < round.times; ++n) samples[n][c] = total += samples[n][c];
    carried = total;
  }
}

void gram_of(Gpu& gpu, const Srvs& srvs, Index times, double* gram,
             const std::function<void(const Round&)>& write) {
  const Array<double> products =
      inner_products(gpu, {srvs.count, srvs.count, true, times, srvs.width}, write);
  gpu.copy(gram, products.data(), products.size * sizeof(double));
}

}  // namespace
}  // namespace cuda

using namespace cuda;

std::unique_ptr<PlainSrvs> sample_curves(Engine& engine, const Curves& curves, Sampling sampling) {
  Gpu gpu(engine);
  return std::make_unique<GpuSrvs>(sample_set<float>(gpu, curves, sampling), curves[0].width);
}

void combine_srvs(Engine& engine, const Srvs& srvs, const double* weights, double* sum) {
  Gpu gpu(engine);
  const Array<double> factors = gpu.upload(weights, srvs.count),
                      total = gpu.array<double>(srvs.steps * srvs.width);
  gpu.launch(combine_kernel, {1, ceil_div(total.size, 256)}, curves_of(srvs).data(), int(srvs.count),
             factors.data(), int(srvs.steps), Rows<double>{total.data(), int(srvs.width)});
  gpu.copy(sum, total.data(), total.size * sizeof(double));
}

void tangent_gram(Engine& engine, const Srvs& srvs, const float* center, const double* scales,
                  const double* shifts, double* gram) {
  Gpu gpu(engine);
  const Array<float> middle = gpu.upload(center, srvs.steps * srvs.width);
  const Array<double> own = gpu.upload(scales, srvs.count), common = gpu.upload(shifts, srvs.count);
  gram_of(gpu, srvs, srvs.steps, gram, [&](const Round& round) {
    write_srvs(gpu, curves_of(srvs), round, own.data(), common.data(), middle.data());
  });
}

void published_gram(Engine& engine, const Srvs& srvs, const float* mean, const double* scales, double* gram) {
  Gpu gpu(engine);
  const Array<float> middle = gpu.upload(mean, srvs.steps * srvs.width);
  const Array<double> own = gpu.upload(scales, srvs.count),
                      ones = gpu.upload(std::vector<double>(srvs.count, 1));
  const Array<double> totals = gpu.zeros<double>(srvs.count * srvs.width);
  gram_of(gpu, srvs, srvs.steps, gram, [&](const Round& round) {
    write_srvs(gpu, curves_of(srvs), round, own.data(), ones.data(), middle.data());
    gpu.launch(stretch_kernel, {srvs.count}, round, Rows<const float>{middle.data(), round.width});
    gpu.launch(accumulate_kernel, {srvs.count}, round, totals.data());
  });
}

void flat_gram(Engine& engine, const PlainSrvs& srvs, const double* origins, double* gram) {
  std::vector<double> scales, starts(origins, origins + srvs.count * srvs.width);
  for (const SrvFacts& facts : static_cast<const GpuSrvs&>(srvs).set.facts) scales.push_back(facts.unit);
  double unit = *std::max_element(scales.begin(), scales.end());
  for (const double start : starts) unit = std::max(unit, std::abs(start));
  for (double& scale : scales) scale /= unit;
  for (double& start : starts) start /= unit;

  Gpu gpu(engine);
  const Array<double> own = gpu.upload(scales), totals = gpu.upload(starts);
  gram_of(gpu, srvs, srvs.steps + 1, gram, [&](const Round& round) {
    gpu.launch(write_steps_kernel, {srvs.count}, curves_of(srvs).data(), round, own.data());
    gpu.launch(accumulate_kernel, {srvs.count}, round, totals.data());
  });
}

}  // namespace protcurve
