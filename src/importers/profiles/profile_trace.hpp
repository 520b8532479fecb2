#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/data/region.hpp"
#include "importers/io/byte_stream.hpp"

namespace truewatt {

/// What any profiler's trace says. Times are in seconds after `origin_ns`.
struct ProfileTrace {
  static constexpr std::size_t kMostEvents = 50'000'000;
  static constexpr std::uint64_t kNoLink = 0;

  struct Thread {
    std::int32_t process = 0;
    std::int32_t id = 0;
    auto operator<=>(const Thread&) const = default;
  };
  /// A kernel or a copy, as its GPU timed it.
  struct Work {
    Interval time;
    std::uint64_t launch = kNoLink;  ///< that of its Launch
    std::uint64_t range = kNoLink;   ///< that of the Range in which it was launched
    int name = 0;
    int gpu = 0;
  };
  struct Launch {
    double time = 0;
    std::uint64_t link = kNoLink;
    Thread thread;
  };
  /// An operator or an annotation, on the host.
  struct Range {
    Interval time;
    std::uint64_t link = kNoLink;
    Thread thread;
    int name = 0;
    int parent = -1;  ///< the range around it, once they are nested
  };

  /// For a kernel, it is shortened as those of `run --kernels` are. For a range, what numbers its calls is cut off.
  int name_for(std::string_view text, RegionKind kind);
  /// Throws an Error once there are too many.
  void count_event();

  std::string file;
  std::int64_t origin_ns = 0;  ///< since 1970, or since the machine started
  NameTable names;
  std::vector<RegionKind> kinds;  ///< per name
  std::vector<Work> work;
  std::vector<Launch> launches;
  std::vector<Range> ranges;
  std::map<int, std::string> pci_addresses;  ///< by GPU, where the trace tells

 private:
  std::size_t events_ = 0;
};

// Each throws an Error.

/// The JSON of PyTorch's profiler or of rocprofv3.
ProfileTrace read_json_trace(ByteStream& bytes, const std::string& name);
/// What `nsys export --type sqlite` writes.
ProfileTrace read_nsight_trace(const std::string& path, const std::string& name);
class LineReader;
/// rocprofv3's kernel_trace.csv.
ProfileTrace read_rocprof_csv(LineReader& lines);

}  // namespace truewatt
