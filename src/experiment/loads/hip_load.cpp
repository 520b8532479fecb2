#include <fmt/format.h>

#include <array>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "experiment/loads/load.hpp"
#include "platform/clock.hpp"
#include "platform/host.hpp"
#include "sensors/source.hpp"

namespace truewatt {
namespace {

// The work is counted in rounds, whose time is measured, since the rate of the GPU's clock differs between cards.
constexpr const char* kSource = R"hip(
extern "C" __global__ void spin_fma(unsigned long long rounds, real* out) {
  const real k = 1.9;
  real a = threadIdx.x * 0.0031, b = a + 0.1, c = a + 0.2, d = a + 0.3;
  for (unsigned long long round = 0; round < rounds; ++round) {
    a = a * a - k;
    b = b * b - k;
    c = c * c - k;
    d = d * d - k;
  }
  *out = a + b + c + d;
}
)hip";

SharedLibrary open_rocm(const std::string& name) {
  for (const char* version : {"", ".7", ".6", ".5"}) {
    for (const std::string& folder : {std::string(), environment("ROCM_PATH").value_or("/opt/rocm") + "/lib/"}) {
      SharedLibrary library(fmt::format("{}{}.so{}", folder, name, version).c_str());
      if (library.failure().empty()) return library;
    }
  }
  throw Error(fmt::format("cannot drive an AMD GPU: {}.so was not found", name), "install ROCm, or set ROCM_PATH");
}

template <typename... Arguments>
void call(const SharedLibrary& library, const char* name, Arguments... arguments) {
  int (*function)(Arguments...) = nullptr;
  const int status = library.bind(function, name) ? function(arguments...) : -1;
  if (status != 0)
    throw Error(fmt::format("cannot drive the GPU: {} gave HIP error {}", name, status),
                "check that HIP programs run here, or give a command of your own as the load");
}

std::string compile_kernel(LoadKind kind) {
  const std::string source =
      fmt::format("typedef {} real;{}", kind == LoadKind::kHipFp64 ? "double" : "float", kSource);
  const SharedLibrary compiler = open_rocm("libhiprtc");
  void* program = nullptr;
  const char** const none = nullptr;
  call(compiler, "hiprtcCreateProgram", &program, source.c_str(), "load.hip", 0, none, none);
  call(compiler, "hiprtcCompileProgram", program, 0, none);
  std::size_t size = 0;
  call(compiler, "hiprtcGetCodeSize", program, &size);
  std::string code(size, '\0');
  call(compiler, "hiprtcGetCode", program, code.data());
  call(compiler, "hiprtcDestroyProgram", &program);
  return code;
}

class HipLoad final : public Load {
 public:
  HipLoad(const std::string& gpu, LoadKind kind) : hip_(open_rocm("libamdhip64")) {
    const auto index = gpu.empty() ? 0 : parse_number(gpu);
    if (!index || *index < 0 || *index > 1000)
      throw UsageError("--gpu " + quote(gpu) + " is not an index", "give HIP's number for the GPU");
    call(hip_, "hipSetDevice", static_cast<int>(*index));
    code_ = compile_kernel(kind);
    void* module = nullptr;
    call(hip_, "hipModuleLoadData", &module, static_cast<const void*>(code_.data()));
    call(hip_, "hipModuleGetFunction", &kernel_, module, "spin_fma");
    call(hip_, "hipMalloc", &buffer_, sizeof(double));
    for (const double seconds : {1e-3, 1e-2, 5e-2}) launch(seconds);
  }

  Burst work(double seconds) override { return launch(seconds); }

 private:
  Burst launch(double seconds) {
    constexpr unsigned kBlocks = 4096;
    constexpr unsigned kThreads = 256;
    auto rounds = static_cast<unsigned long long>(seconds * rounds_per_s_) + 1;
    std::array<void*, 2> parameters{&rounds, &buffer_};
    call(hip_, "hipModuleLaunchKernel", kernel_, kBlocks, 1U, 1U, kThreads, 1U, 1U, 0U, static_cast<void*>(nullptr),
         parameters.data(), static_cast<void**>(nullptr));
    const std::int64_t start = now_ns();
    call(hip_, "hipDeviceSynchronize");
    const Burst burst{start, now_ns()};
    if (seconds >= 1e-3)
      rounds_per_s_ = static_cast<double>(rounds) / (static_cast<double>(burst.end_ns - start + 1000) * 1e-9);
    return burst;
  }

  SharedLibrary hip_;
  std::string code_;
  void* kernel_ = nullptr;
  void* buffer_ = nullptr;
  double rounds_per_s_ = 1e6;
};

}  // namespace

std::unique_ptr<Load> make_hip_load(const std::string& gpu, LoadKind kind) {
  return std::make_unique<HipLoad>(gpu, kind);
}

}  // namespace truewatt
