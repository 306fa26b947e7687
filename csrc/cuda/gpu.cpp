#include "cuda/gpu.h"

#include <algorithm>
#include <cstdlib>

namespace protcurve::cuda {
namespace {

constexpr int kOldestCapability = 8;
// Larger waves gain nothing, and would keep Ctrl-C waiting.
constexpr Index kMostScratch = Index{4} << 30;
// Left for the static shared memory of a kernel that also has the dynamic kind.
constexpr Index kStaticShared = 1024;
constexpr Index kMostShares = 65535;

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "reading the GPU's properties");
  return value;
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

int count_devices() {
  int count = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw Failure("no NVIDIA driver was found");
  if (status == cudaErrorInsufficientDriver) {
    throw Failure("the NVIDIA driver runs CUDA " + version_text(driver) + ", but protcurve was built with " +
                  version_text(CUDART_VERSION) + "; update the driver, or reinstall with an older nvcc");
  }
  if (status == cudaErrorInitializationError) {
    throw Failure(
        "CUDA could not start; a process that was forked after its parent used a GPU cannot use one");
  }
  if (status != cudaErrorNoDevice) check(status, "looking for GPUs");
  throw Failure("the NVIDIA driver shows no GPU; CUDA_VISIBLE_DEVICES or the job's allocation may hide them");
}

Index choose_scratch() {
  if (const char* given = std::getenv("PROTCURVE_GPU_SCRATCH_MB"); given && *given) {
    char* end = nullptr;
    const double megabytes = std::strtod(given, &end);
    require(*end == 0 && megabytes > 0, "PROTCURVE_GPU_SCRATCH_MB must be a positive number");
    return Index(std::min<double>(megabytes * 1e6, kMostScratch));
  }
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  return std::min<Index>(free / 4, kMostScratch);
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw Failure(std::string("CUDA failed while ") + action + ": " + cudaGetErrorString(status));
}

std::vector<std::string> describe_devices() {
  std::vector<std::string> names;
  for (int device = 0, count = count_devices(); device < count; ++device) {
    cudaDeviceProp card;
    check(cudaGetDeviceProperties(&card, device), "reading the GPU's properties");
    names.push_back(std::string(card.name) + " (sm_" + std::to_string(10 * card.major + card.minor) + ", " +
                    std::to_string(card.totalGlobalMem / 1000000000) + " GB)");
  }
  return names;
}

void require_device(int device) {
  const int count = count_devices();
  if (device < 0 || device >= count) {
    throw Failure("there is no cuda:" + std::to_string(device) +
                  "; the last GPU is cuda:" + std::to_string(count - 1));
  }
  if (attribute(cudaDevAttrComputeCapabilityMajor, device) < kOldestCapability) {
    throw Failure(describe_devices()[device] + " is too old; protcurve needs sm_80 (Ampere) or later");
  }
}

CurrentDevice::CurrentDevice(int device) : device_(device), previous_(device) {
  cudaGetDevice(&previous_);
  status = cudaSetDevice(device);
}

// Other libraries in the process, such as PyTorch, share the thread's current device.
CurrentDevice::~CurrentDevice() {
  if (previous_ != device_) cudaSetDevice(previous_);
}

Gpu::Gpu(Engine& owner) : engine(owner), current_(owner.device) {
  check(current_.status, "opening the GPU");
  scratch_bytes_ = choose_scratch();
  shared_bytes_ = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, engine.device) - kStaticShared;
}

Memory Gpu::allocate(Index bytes, bool may_spill) {
  if (bytes == 0) return nullptr;
  void* address = nullptr;
  cudaError_t status = cudaErrorMemoryAllocation;
  std::size_t free = 0, total = 0;
  // What may spill must leave room for the scratch memory, which may not.
  if (may_spill) check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  if (may_spill && bytes > Index(free / 2)) {
    status = cudaMallocManaged(&address, bytes);
  } else {
    status = cudaMalloc(&address, bytes);
  }
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    cudaMemGetInfo(&free, &total);
    throw Failure("the GPU is out of memory: " + std::to_string(ceil_div(bytes, 1000000)) +
                  " MB more were needed, and " + std::to_string(free / 1000000) + " MB are free");
  }
  check(status, "allocating memory");
  return Memory(static_cast<char*>(address), [device = engine.device](char* freed) {
    const CurrentDevice current(device);
    cudaFree(freed);
  });
}

Memory Gpu::carve(const std::function<void(Carver&)>& lay_out, bool may_spill) {
  Carver counter;
  lay_out(counter);
  Memory memory = allocate(counter.used(), may_spill);
  Carver carver(memory.get());
  lay_out(carver);
  return memory;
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
  std::vector<Range> runs;
  for (Index item = 0, held = 0; item < count; ++item) {
    const Index size = bytes(item);
    if (item == 0 || held + size > scratch_bytes_) {
      runs.push_back({item, item});
      held = 0;
    }
    ++runs.back().end;
    held += size;
  }
  return runs;
}

}  // namespace protcurve::cuda
