// Builds only where nvcc accepts the backend's headers and the host compiler's library.
#include <cmath>
#include <map>
#include <mutex>

#include "cuda/block.cuh"

using namespace protcurve::cuda;

__global__ void sum(double* values) { *values = block_reduce(std::sqrt(values[threadIdx.x])); }

void run(Gpu& gpu, double* values) { gpu.launch(sum, {1}, values); }
