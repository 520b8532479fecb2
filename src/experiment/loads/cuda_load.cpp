#include <fmt/format.h>

#include <array>
#include <cmath>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "experiment/loads/load.hpp"
#include "platform/clock.hpp"
#include "platform/host.hpp"
#include "sensors/source.hpp"

namespace truewatt {
namespace {

// The driver compiles this for whatever card it finds, so no toolkit is needed. Each kernel watches the GPU's own
// nanosecond clock, and so lasts as long as asked whatever the clocks do.
constexpr const char* kPtx = R"ptx(
.version 6.0
.target sm_50
.address_size 64

.visible .entry spin_fma(.param .u64 nanoseconds, .param .u64 buffer) {
  .reg .u64 %deadline, %now, %out;
  .reg .u32 %left;
  .reg .f32 %a, %b, %c, %d;
  .reg .pred %again;
  ld.param.u64 %deadline, [nanoseconds];
  mov.u64 %now, %globaltimer;
  add.u64 %deadline, %deadline, %now;
  mov.u32 %left, %tid.x;
  cvt.rn.f32.u32 %a, %left;
  mul.f32 %a, %a, 0.0031;
  add.f32 %b, %a, 0.1;
  add.f32 %c, %a, 0.2;
  add.f32 %d, %a, 0.3;
ROUND:
  mov.u32 %left, 64;
STEP:
  // x <- x * x - 1.9 is chaotic and bounded, so the bits keep toggling, which is what draws power.
  fma.rn.f32 %a, %a, %a, -1.9;
  fma.rn.f32 %b, %b, %b, -1.9;
  fma.rn.f32 %c, %c, %c, -1.9;
  fma.rn.f32 %d, %d, %d, -1.9;
  sub.u32 %left, %left, 1;
  setp.ne.u32 %again, %left, 0;
  @%again bra STEP;
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %again, %now, %deadline;
  @%again bra ROUND;
  fma.rn.f32 %a, %a, %b, %c;
  add.f32 %a, %a, %d;
  ld.param.u64 %out, [buffer];
  st.global.f32 [%out], %a;
  ret;
}

.visible .entry spin_memory(.param .u64 nanoseconds, .param .u64 buffer) {
  .reg .u64 %deadline, %now, %base, %at, %stride, %address, %x, %y;
  .reg .u32 %thread, %block, %width, %blocks;
  .reg .pred %again;
  ld.param.u64 %deadline, [nanoseconds];
  ld.param.u64 %base, [buffer];
  mov.u64 %now, %globaltimer;
  add.u64 %deadline, %deadline, %now;
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mov.u32 %blocks, %nctaid.x;
  mad.lo.u32 %thread, %block, %width, %thread;
  mul.wide.u32 %at, %thread, 16;
  mul.lo.u32 %blocks, %blocks, %width;
  mul.wide.u32 %stride, %blocks, 16;
WALK:
  and.b64 %at, %at, 0x0FFFFFFF;  // within the buffer of 256 MiB
  add.u64 %address, %base, %at;
  ld.volatile.global.v2.u64 {%x, %y}, [%address];
  mad.lo.u64 %x, %y, 6364136223846793005, %now;
  st.volatile.global.v2.u64 [%address], {%y, %x};
  add.u64 %at, %at, %stride;
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %again, %now, %deadline;
  @%again bra WALK;
  ret;
}
)ptx";

class CudaLoad final : public Load {
 public:
  CudaLoad(const std::string& gpu, LoadKind kind) : library_("libcuda.so.1") {
    constexpr int kMultiprocessorCount = 16;
    const bool memory_bound = kind == LoadKind::kCudaMemory;
    std::string ptx = kPtx;
    for (std::size_t at = 0; kind == LoadKind::kCudaFp64 && (at = ptx.find(".f32", at)) != std::string::npos;)
      ptx.replace(at, 4, ".f64");
    constexpr std::size_t kBufferBytes = std::size_t{256} << 20U;
    if (!library_.failure().empty())
      throw Error("cannot drive a GPU: " + library_.failure(), "install the NVIDIA driver, or use --load cpu");
    call("cuInit", 0U);
    device_ = find_device(gpu);
    call("cuDeviceGetAttribute", &multiprocessors_, kMultiprocessorCount, device_);
    void* context = nullptr;
    call("cuDevicePrimaryCtxRetain", &context, device_);
    call("cuCtxSetCurrent", context);
    void* module = nullptr;
    call("cuModuleLoadData", &module, static_cast<const void*>(ptx.c_str()));
    call("cuModuleGetFunction", &kernel_, module, memory_bound ? "spin_memory" : "spin_fma");
    call("cuMemAlloc_v2", &buffer_, memory_bound ? kBufferBytes : std::size_t{256});
    launch(1e-4);  // the first launch is slow
  }

  ~CudaLoad() override {
    int (*release)(int) = nullptr;
    if (library_.bind(release, "cuDevicePrimaryCtxRelease_v2")) release(device_);
  }
  CudaLoad(const CudaLoad&) = delete;
  CudaLoad& operator=(const CudaLoad&) = delete;

  Burst work(double seconds) override {
    constexpr double kLongestKernelS = 1;  // a GPU that drives a display stops longer ones
    const int kernels = static_cast<int>(std::ceil(seconds / kLongestKernelS));
    Burst burst = launch(seconds / kernels);
    for (int i = 1; i < kernels; ++i) burst.end_ns = launch(seconds / kernels).end_ns;
    return burst;
  }

 private:
  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    int (*function)(Arguments...) = nullptr;
    const int status = library_.bind(function, name) ? function(arguments...) : -1;
    if (status != 0)
      throw Error(fmt::format("cannot drive the GPU: {} gave CUDA error {}", name, status),
                  "check that CUDA programs run here, or give a command of your own as the load");
  }

  [[nodiscard]] int find_device(const std::string& gpu) const {
    int count = 0;
    call("cuDeviceGetCount", &count);
    std::string wanted = lower(gpu.starts_with("GPU-") ? gpu.substr(4) : gpu);
    std::erase(wanted, '-');
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      int device = 0;
      std::array<unsigned char, 16> uuid{};
      call("cuDeviceGet", &device, ordinal);
      call("cuDeviceGetUuid", uuid.data(), device);
      const bool is_uuid = gpu.starts_with("GPU-") && fmt::format("{:02x}", fmt::join(uuid, "")).starts_with(wanted);
      if (gpu.empty() || is_uuid || gpu == std::to_string(ordinal)) return device;
    }
    throw Error("CUDA has no GPU " + quote(gpu), "check CUDA_VISIBLE_DEVICES");
  }

  Burst launch(double seconds) {
    // Few enough that all blocks run at once; a block that had to wait would start its own clock late.
    constexpr unsigned kBlocksPerMultiprocessor = 4;
    constexpr unsigned kThreads = 256;
    auto nanoseconds = static_cast<unsigned long long>(seconds * 1e9);
    std::array<void*, 2> parameters{&nanoseconds, &buffer_};
    call("cuLaunchKernel", kernel_, kBlocksPerMultiprocessor * static_cast<unsigned>(multiprocessors_), 1U, 1U,
         kThreads, 1U, 1U, 0U, static_cast<void*>(nullptr), parameters.data(), static_cast<void**>(nullptr));
    const std::int64_t start = now_ns();
    call("cuCtxSynchronize");
    return {start, now_ns()};
  }

  SharedLibrary library_;
  int device_ = 0;
  int multiprocessors_ = 0;
  void* kernel_ = nullptr;
  unsigned long long buffer_ = 0;
};

}  // namespace

std::unique_ptr<Load> make_cuda_load(const std::string& gpu, LoadKind kind) {
  return std::make_unique<CudaLoad>(gpu, kind);
}

}  // namespace truewatt
