#include "cuda/gpu.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "core/tasks.h"

namespace protcurve::cuda {
namespace {

constexpr int kOldestCapability = 8;
// Larger waves gain nothing, and would keep Ctrl-C waiting.
constexpr Index kMostScratch = Index{4} << 30;
// Left for the static shared memory of a kernel that also has the dynamic kind.
constexpr Index kStaticShared = 1024;
constexpr Index kMostShares = 65535;

constexpr char kForked[] = "a process that was forked after its parent used a GPU cannot use one";

bool forked = false;

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

int count_devices() {
  if (is_forked()) throw Failure(kForked);
  int count = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) {
    [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { forked = true; });
    return count;
  }
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw Failure("no NVIDIA driver was found");
  if (status == cudaErrorInsufficientDriver) {
    throw Failure("the NVIDIA driver runs CUDA " + version_text(driver) + ", but protcurve was built with " +
                  version_text(CUDART_VERSION) +
                  "; update the driver, or build from source with an older nvcc");
  }
  if (status == cudaErrorInitializationError) throw Failure(std::string("CUDA could not start; ") + kForked);
  if (status != cudaErrorNoDevice) check(status, "looking for GPUs");
  throw Failure("the NVIDIA driver shows no GPU; CUDA_VISIBLE_DEVICES or the job's allocation may hide them");
}

// 0 if it is not set.
double given_scratch() {
  const char* const given = std::getenv("PROTCURVE_GPU_SCRATCH_MB");
  if (!given || !*given) return 0;
  char* end = nullptr;
  const double bytes = 1e6 * std::strtod(given, &end);
  require(*end == 0 && bytes > 0, "PROTCURVE_GPU_SCRATCH_MB must be a positive number");
  return bytes;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw Failure(std::string("CUDA failed while ") + action + ": " + cudaGetErrorString(status));
}

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "reading the GPU's properties");
  return value;
}

bool is_forked() { return forked; }

std::vector<std::string> describe_devices() {
  std::vector<std::string> names;
  for (int device = 0, count = count_devices(); device < count; ++device) {
    cudaDeviceProp card;
    check(cudaGetDeviceProperties(&card, device), "reading the GPU's properties");
    names.push_back(std::string(card.name) + " (sm_" + std::to_string(10 * card.major + card.minor) + ", " +
                    std::to_string(card.totalGlobalMem / 1000000000) + " GB)" +
                    (card.major < kOldestCapability ? ", which is too old" : ""));
  }
  return names;
}

void require_device(int device) {
  const int count = count_devices();
  // Refused here, so that the self-check does not blame the GPU.
  given_scratch();
  if (device < 0 || device >= count) {
    throw Failure("there is no cuda:" + std::to_string(device) +
                  "; the last GPU is cuda:" + std::to_string(count - 1));
  }
  if (attribute(cudaDevAttrComputeCapabilityMajor, device) < kOldestCapability) {
    throw Failure("cuda:" + std::to_string(device) + " is " + describe_devices()[device] +
                  "; protcurve needs sm_80 (Ampere) or later");
  }
}

CurrentDevice::CurrentDevice(int device) : device_(device), previous_(device) {
  if (is_forked()) throw Failure(kForked);
  cudaGetDevice(&previous_);
  status = cudaSetDevice(device);
  ++depth_;
}

// Other libraries in the process, such as PyTorch, share the thread's current device.
CurrentDevice::~CurrentDevice() {
  if (--depth_ == 0) cudaStreamSynchronize(nullptr);
  if (previous_ != device_) cudaSetDevice(previous_);
}

Gpu::Gpu(Engine& owner) : engine(owner), current_(owner.device) {
  check(current_.status, "opening the GPU");
  shared_bytes_ = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, engine.device) - kStaticShared;
}

Index Gpu::scratch_bytes() const {
  if (scratch_bytes_ > 0) return scratch_bytes_;
  const double given = given_scratch(), bytes = given > 0 ? given : free_bytes() / 4;
  return scratch_bytes_ = std::clamp<double>(bytes, 1, kMostScratch);
}

void Gpu::wait() {
  check(cudaStreamSynchronize(nullptr), "running a kernel");
  engine.poll();
}

void Gpu::copy(void* target, const void* source, Index bytes) {
  wait();
  if (bytes > 0) check(cudaMemcpy(target, source, bytes, cudaMemcpyDefault), "copying");
}

// Kernels stride over their shares, so that fewer than were asked for are as good.
cudaLaunchConfig_t Gpu::configure(Grid grid) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(grid.items, std::clamp<Index>(grid.shares, 1, kMostShares));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  return config;
}

std::vector<Range> Gpu::waves(Index count, const std::function<Index(Index)>& bytes) const {
  return runs_within({0, count}, scratch_bytes(), bytes);
}

}  // namespace protcurve::cuda
