#include "cuda/polygons.cuh"
#include "cuda/product.cuh"

namespace protcurve::cuda {
namespace {

template <class T>
__global__ void polygon_kernel(const Curve* curves, const Survey* surveys, const Index* starts,
                               double* all_speeds, Rows<T> stacked) {
  const Curve curve = curves[blockIdx.x];
  const int steps = curve.points - 1, width = curve.width;
  const double scale = surveys[blockIdx.x].scale;
  double* const speeds = all_speeds + starts[blockIdx.x];
  const auto difference = [&](int i, int c) {
    return curve.value(Index(i + 1) * width + c) * scale - curve.value(Index(i) * width + c) * scale;
  };
  double length = 0;
  for_each_row_sum(
      steps, width, [&](int i, int c) { return difference(i, c) * difference(i, c); },
      [&](int i, double squares) { length += speeds[i] = sqrt(squares); });
  length = block_reduce(length);
  double* const factors = speeds;
  for (int i = threadIdx.x; i < steps; i += blockDim.x) {
    factors[i] = speeds[i] > 0 ? 1 / (sqrt(speeds[i]) * sqrt(length)) : 0;
  }
  __syncthreads();
  const Rows<T> rows{stacked[starts[blockIdx.x]], width};
  for_each_entry(steps, width,
                 [&](int i, int c) { rows[i][c] = length < INFINITY ? difference(i, c) * factors[i] : 0; });
}

__global__ void __launch_bounds__(kProductThreads)
    project_kernel(const Index* starts, Rows<float> stacked, Rows<const float> directions,
                   Rows<float> projected) {
  const Index start = starts[blockIdx.x];
  const int steps = starts[blockIdx.x + 1] - start;
  const Rows<float> rows{stacked[start], stacked.stride}, parts{projected[start], projected.stride};
  float mass = 0;
  multiply<Tile<float>>(rows_of(rows), columns_of(directions), steps, parts.stride, rows.stride,
                        [&](int i, int k, float sum) { parts[i][k] = sum, mass += sum * sum; });
  const float scale = rsqrtf(block_reduce(mass) + 1e-30f);
  for_each_entry(steps, parts.stride, [&](int i, int k) { parts[i][k] *= scale; });
}

}  // namespace

template <class T>
Polygons<T> make_polygons(Gpu& gpu, const Curves& curves) {
  Polygons<T> polygons{int(curves[0].width), {}, {0}, {}, {}};
  for (const Curve& curve : curves) polygons.starts.push_back(polygons.starts.back() + curve.points - 1);
  polygons.device_starts = gpu.upload(polygons.starts);
  polygons.steps = gpu.array<T>(polygons.starts.back() * polygons.width);
  const Array<double> speeds = gpu.array<double>(polygons.starts.back());
  for (const Range wave : gpu.waves(curves.size(), [&](Index i) { return bytes_of(curves[i]); })) {
    const DeviceCurves resident(gpu, slice(curves, wave));
    const std::vector<Survey> surveys = survey(gpu, resident);
    for (const Survey& found : surveys) polygons.identities.push_back(found.identity);
    const Array<Curve> views = gpu.upload(resident.views);
    const Array<Survey> device_surveys = gpu.upload(surveys);
    gpu.launch(polygon_kernel<T>, {views.size}, views.data(), device_surveys.data(),
               polygons.device_starts.data() + wave.begin, speeds.data(), polygons.rows());
    gpu.wait();
  }
  return polygons;
}

template Polygons<float> make_polygons(Gpu&, const Curves&);
template Polygons<double> make_polygons(Gpu&, const Curves&);

Polygons<float> project_polygons(Gpu& gpu, Polygons<float> polygons, Directions directions) {
  const int count = directions.count;
  const Array<float> axes = gpu.upload(directions.values, Index(polygons.width) * count);
  const Array<float> projected = gpu.array<float>(polygons.starts.back() * count);
  gpu.launch(project_kernel, {Index(polygons.identities.size())}, polygons.device_starts.data(),
             polygons.rows(), Rows<const float>{axes.data(), count}, Rows<float>{projected.data(), count});
  gpu.wait();
  polygons.steps = projected;
  polygons.width = count;
  return polygons;
}

}  // namespace protcurve::cuda
