#pragma once

#include <cstddef>
#include <cstdint>

// What we use of CUPTI, declared here so that no build needs a CUDA toolkit. A test compares it with NVIDIA's headers.
namespace truewatt::cupti {

using Status = int;
constexpr Status kSuccess = 0;
constexpr Status kNoPermission = 35;
constexpr Status kAnotherProfiler = 39;
constexpr int kConcurrentKernel = 10;
constexpr std::uint32_t kFlushForced = 1;

/// The start of a kernel's record, which is the same in versions 4 to 10 (CUDA 9 to 13).
struct Kernel {
  int kind;
  std::uint8_t configuration[12];
  std::uint64_t start_ns;
  std::uint64_t end_ns;
  std::uint64_t completed_ns;
  std::uint32_t device;
  std::uint8_t launch[60];
  const char* name;
};

using GiveBuffer = void(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records);
using TakeBuffer = void(void* context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size, std::size_t used);

struct Api {
  Status (*register_callbacks)(GiveBuffer*, TakeBuffer*);
  Status (*register_clock)(std::uint64_t (*)());
  Status (*timestamp)(std::uint64_t*);
  Status (*enable)(int kind);
  Status (*next_record)(std::uint8_t* buffer, std::size_t used, Kernel** record);
  Status (*dropped_records)(void* context, std::uint32_t stream, std::size_t* dropped);
  Status (*flush_all)(std::uint32_t flags);
  Status (*subscribe)(void** subscriber, void (*callback)(void*, int, std::uint32_t, const void*), void* data);
};

}  // namespace truewatt::cupti
