#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/names.hpp"
#include "core/results/result.hpp"

namespace truewatt {

enum class RunKind { kRun, kBench, kTune };
template <>
struct Names<RunKind> {
  static constexpr std::array<std::string_view, 3> kAll{"run", "bench", "tune"};
};

/// What a figure is the energy of.
enum class Per { kRun, kIteration, kToken };
template <>
struct Names<Per> {
  static constexpr std::array<std::string_view, 3> kAll{"run", "iteration", "output token"};
};

/// An estimate and the ends of its interval. Those add up in full, as runs on one card share most of their errors.
struct Bounded {
  double best = 0;
  double low = 0;
  double high = 0;
};

/// An entry of the history. Its texts are printable, and hold no secrets.
struct PastRun {
  std::string id;
  double started_s = 0;  ///< since 1970
  RunKind kind = RunKind::kRun;
  std::string command;
  std::string directory;
  std::string commit;
  std::string host;
  std::string recording;
  std::vector<std::string> tags;
  std::string devices;                   ///< such as "4 x NVIDIA H100"
  std::vector<std::string> device_keys;  ///< that tell them apart on their host
  std::optional<int> exit_status;
  bool simulated = false;
  bool complete = true;
  Boundary boundary = Boundary::kGpu;
  double factor = 1;  ///< by which the energy was scaled
  Per per = Per::kRun;
  std::optional<double> duration_s;
  std::optional<Bounded> energy_j;
  std::optional<Bounded> saved;  ///< by tuning, as a fraction
};

/// Runs that share some values, and whose figures mean the same.
struct RunGroup {
  std::vector<std::string> values;
  const PastRun* first = nullptr;
  std::size_t runs = 0;
  std::size_t measured = 0;  ///< those with a figure
  std::size_t failed = 0;
  std::size_t incomplete = 0;
  bool overlaps = false;  ///< some used one device at the same time, and each counts all of it
  double duration_s = 0;
  Bounded sum_j;

  [[nodiscard]] std::optional<Bounded> total_j() const {
    return first->per == Per::kRun && measured > 0 && !overlaps ? std::optional(sum_j) : std::nullopt;
  }
  [[nodiscard]] std::optional<Bounded> mean_j() const {
    const auto count = static_cast<double>(measured);
    return measured > 0 ? std::optional(Bounded{sum_j.best / count, sum_j.low / count, sum_j.high / count})
                        : std::nullopt;
  }
};

}  // namespace truewatt
