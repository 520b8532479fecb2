// A stand-in for libcuda.so.1. A kernel is not run: it raises the stand-in GPU's true power for as long as it is
// asked to last. With STANDIN_PTX set, the module's text is written there, to be checked by a real assembler.
#include <dlfcn.h>

#include <cstring>
#include <fstream>
#include <string>
#include <thread>

#include "true_power.hpp"

namespace {

constexpr int kNotFound = 500;

struct State {
  standin::TruePower truth;
  std::string module;
  int gpu = 0;
  double busy_until = 0;
  double fma_watts = 600;
  double memory_watts = 350;
  void (*tell_cupti)(const char*, int, double, double) = nullptr;
};

State& state() {
  static State instance;
  return instance;
}

void launch(void* function, double seconds) {
  State& s = state();
  const double start = standin::now();
  s.busy_until = start + seconds;
  s.truth.add({start, static_cast<double>(s.gpu), *static_cast<double*>(function)});
  s.truth.add({s.busy_until, static_cast<double>(s.gpu), standin::kIdleWatts});
  if (s.tell_cupti != nullptr) s.tell_cupti("_Z4spinIfEvPT_i", 15 - s.gpu, start, seconds);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names
extern "C" {
int cuInit(unsigned) {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* tool = path == nullptr ? nullptr : dlopen(path, RTLD_NOW);
  if (tool == nullptr) return 0;
  reinterpret_cast<int (*)()>(dlsym(tool, "InitializeInjection"))();
  if (void* cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD))
    state().tell_cupti = reinterpret_cast<decltype(State::tell_cupti)>(dlsym(cupti, "standin_kernel_ran"));
  return 0;
}
int cuDeviceGetCount(int* count) {
  *count = 16;
  return 0;
}
// CUDA's order is the reverse of NVML's here, as it may be on a real machine.
int cuDeviceGet(int* device, int ordinal) {
  *device = 15 - ordinal;
  return 0;
}
int cuDeviceGetUuid(unsigned char* uuid, int device) {
  std::memset(uuid, 0, 16);
  uuid[0] = static_cast<unsigned char>(0xa0 + device);
  return 0;
}
int cuDeviceGetAttribute(int* value, int, int) {
  *value = 132;
  return 0;
}
int cuDevicePrimaryCtxRetain(void** context, int device) {
  state().gpu = device;
  *context = &state();
  return 0;
}
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxSetCurrent(void*) { return 0; }
int cuMemAlloc_v2(unsigned long long* address, std::size_t) {
  *address = 0x1000;
  return 0;
}
int cuModuleLoadData(void** module, const void* text) {
  state().module = static_cast<const char*>(text);
  if (const char* path = std::getenv("STANDIN_PTX")) std::ofstream(path) << state().module;
  *module = &state();
  return 0;
}
int cuModuleGetFunction(void** function, void*, const char* name) {
  *function = std::strstr(name, "memory") != nullptr ? &state().memory_watts : &state().fma_watts;
  return state().module.find(std::string(".entry ") + name + "(") == std::string::npos ? kNotFound : 0;
}
int cuLaunchKernel(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                   void** parameters, void**) {
  launch(function, 1e-9 * static_cast<double>(*static_cast<unsigned long long*>(parameters[0])));
  return 0;
}
// Like the real driver, it spins at the last, so as to return promptly.
int cuCtxSynchronize() {
  std::this_thread::sleep_for(std::chrono::duration<double>(state().busy_until - standin::now() - 0.002));
  while (standin::now() < state().busy_until) continue;
  return 0;
}

// The same file stands in for HIP and its compiler, whose "code" is just the kernel's name.
int hiprtcCreateProgram(void** program, const char* source, const char*, int, const char**, const char**) {
  if (const char* path = std::getenv("STANDIN_HIP")) std::ofstream(path) << source;
  state().module = std::strstr(source, "void spin_fma(") != nullptr ? ".entry spin_fma(" : "";
  *program = &state();
  return 0;
}
int hiprtcCompileProgram(void*, int, const char**) { return 0; }
int hiprtcGetCodeSize(void*, std::size_t* size) {
  *size = state().module.size();
  return 0;
}
int hiprtcGetCode(void*, char* code) {
  state().module.copy(code, state().module.size());
  return 0;
}
int hiprtcDestroyProgram(void**) { return 0; }
int hipSetDevice(int device) {
  state().gpu = device;
  return 0;
}
int hipMalloc(void** address, std::size_t) {
  *address = &state();
  return 0;
}
int hipModuleLoadData(void** module, const void* code) { return cuModuleLoadData(module, code); }
int hipModuleGetFunction(void** function, void* module, const char* name) {
  return cuModuleGetFunction(function, module, name);
}
int hipModuleLaunchKernel(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                          void** parameters, void**) {
  constexpr double kSecondsPerRound = 3e-7;
  launch(function, kSecondsPerRound * static_cast<double>(*static_cast<unsigned long long*>(parameters[0])));
  return 0;
}
int hipDeviceSynchronize() { return cuCtxSynchronize(); }
}
// NOLINTEND(readability-identifier-naming)
