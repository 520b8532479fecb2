#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/names.hpp"
#include "core/base/option.hpp"

namespace truewatt {

enum class LoadKind { kCuda, kCudaFp64, kCudaMemory, kHip, kHipFp64, kCpu };
template <>
struct Names<LoadKind> {
  static constexpr std::array<std::string_view, 6> kAll{"cuda", "cuda-fp64", "cuda-memory", "hip", "hip-fp64", "cpu"};
};

constexpr bool is_hip(LoadKind kind) { return kind == LoadKind::kHip || kind == LoadKind::kHipFp64; }

struct LoadChoice {
  std::optional<LoadKind> kind;
  std::string gpu;                   ///< an index or a UUID; empty for the first
  std::vector<std::string> command;  ///< the user's own, in place of a built-in load
};

/// When work really started and ended, on the sampler's clock.
struct Burst {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

/// Something that makes a device draw power on demand.
class Load {
 public:
  virtual ~Load() = default;
  /// Works for about this long, and returns once the work has ended. Throws an Error.
  virtual Burst work(double seconds) = 0;
};

// Each throws an Error that says what is missing.
/// `gpu` is a UUID, or CUDA's own number for it.
std::unique_ptr<Load> make_cuda_load(const std::string& gpu, LoadKind kind);
std::unique_ptr<Load> make_hip_load(const std::string& gpu, LoadKind kind);
std::unique_ptr<Load> make_cpu_load();
/// Runs the command once per burst, with the wanted length in TRUEWATT_LOAD_SECONDS.
std::unique_ptr<Load> make_command_load(std::vector<std::string> command);

std::unique_ptr<Load> make_load(LoadKind kind, const std::string& gpu);

void bind_load(Options& options, LoadChoice& load);

}  // namespace truewatt
