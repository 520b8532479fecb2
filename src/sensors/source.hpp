#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/channel.hpp"
#include "core/series.hpp"
#include "core/warning.hpp"
#include "sensors/visible_gpus.hpp"

namespace truewatt {

/// How often a group of channels is read.
enum class Pace : std::size_t {
  kFast,    ///< several times per update
  kSparse,  ///< at the edges of a measurement and once a second, because reading it disturbs it
  kStatus,  ///< once a second
};
constexpr std::size_t kPaces = 3;

/// One live sensor: usually one device. Only one thread at a time calls `read`.
class Source {
 public:
  virtual ~Source() = default;

  /// Appends a sample, good or failed, for each channel of this pace, numbered as in `channels`. The caller stamps
  /// them.
  virtual void read(Pace pace, std::vector<RawSample>& samples) = 0;

  // Called from another thread than `read`. The process still exists when its end is told.
  virtual void command_started(pid_t /*process*/) {}
  /// Returns facts about the first device that are known only now.
  virtual Facts command_ended() { return {}; }
  /// The processes that hold the first device, where its driver tells.
  [[nodiscard]] virtual std::vector<pid_t> processes() const { return {}; }

  std::vector<Device> devices;
  std::vector<Channel> channels;
  std::vector<Pace> paces;       ///< per channel
  double longest_wait_s = 3600;  ///< between fast reads, so that no counter wraps unseen

 protected:
  int add_channel(Channel channel, Pace pace) {
    channels.push_back(std::move(channel));
    paces.push_back(pace);
    return static_cast<int>(channels.size()) - 1;
  }
};

/// The sensors that can be read, and an account of those that cannot.
struct Discovery {
  struct Absence {
    std::string kind;  ///< such as "NVIDIA GPUs"
    std::string why;
    std::string remedy;
    bool hardware_present = false;
  };
  std::vector<std::shared_ptr<Source>> sources;
  std::vector<Absence> absences;
  std::vector<Warning> warnings;
  GpuLists gpus;
};

/// Nanoseconds on a clock that never steps, and that runs on through suspend so that suspend shows as a gap.
std::int64_t now_ns();

}  // namespace truewatt
