#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <string>

namespace standin {

struct GpuSettings {
  std::atomic<unsigned> limit_mw, core_lock, memory_lock, application_core, application_memory, persistence,
      compute_mode, is_set_up;
};

/// What has been set on the stand-in GPUs. It outlasts a process, in a file beside the one that STANDIN_POWER names.
class Settings {
 public:
  Settings() {
    const char* path = std::getenv("STANDIN_POWER");
    const int file =
        path == nullptr ? -1 : open((std::string(path) + ".settings").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (file >= 0 && ftruncate(file, sizeof(All)) != 0) std::abort();
    void* memory =
        mmap(nullptr, sizeof(All), PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (memory == MAP_FAILED) std::abort();
    if (file >= 0) close(file);
    all_ = static_cast<All*>(memory);
    for (GpuSettings& gpu : *all_) {
      if (gpu.is_set_up.exchange(1) != 0) continue;
      gpu.limit_mw = 650'000;  // neither the default nor the highest
      gpu.application_core = 1410;
      gpu.application_memory = 2619;
    }
  }

  [[nodiscard]] GpuSettings& of(int gpu) const { return all_->at(gpu); }

 private:
  using All = std::array<GpuSettings, 16>;
  All* all_;
};

}  // namespace standin
