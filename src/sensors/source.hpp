#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/device.hpp"
#include "core/data/live_state.hpp"
#include "core/data/series.hpp"
#include "core/data/warning.hpp"
#include "platform/clock.hpp"
#include "sensors/visible_gpus.hpp"

namespace truewatt {

/// How often a group of channels is read.
enum class PollClass : std::size_t {
  kFast,        ///< several times per update
  kSparse,      ///< at the edges of a measurement and once a second, because reading it disturbs it
  kStatus,      ///< once a second
  kSlowStatus,  ///< the same, but a read takes many milliseconds, so not at the edges
};
constexpr std::size_t kPollClasses = 4;

/// A process that holds a device.
struct ProcessUse {
  pid_t process = 0;
  std::optional<double> busy_percent;  ///< since the last call, where the driver tells
  double memory_mib = 0;
  int instance = -1;       ///< of MIG
  bool has_ended = false;  ///< it let go of the device since the last call
};

/// One live sensor: usually one device. Only one thread at a time calls `read`, unless `reads_apart` allows one
/// for each poll class.
class Source {
 public:
  virtual ~Source() = default;

  /// Appends what is new, good or failed, for the channels of this class, numbered as in `channels`. The caller stamps
  /// the samples.
  virtual void read(PollClass poll_class, std::vector<RawSample>& samples) = 0;

  // Called from another thread than `read`. The process still exists when its end is told.
  virtual void command_started(pid_t /*process*/) {}
  /// Returns labels of the first device that are known only now.
  virtual Labels command_ended() { return {}; }
  /// The processes that hold the first device, where its driver tells.
  [[nodiscard]] virtual std::vector<ProcessUse> processes() { return {}; }

  /// Whether it has nothing to show for now. Any thread may ask.
  [[nodiscard]] virtual bool is_dormant() const { return false; }
  [[nodiscard]] bool is_waited_for() const { return is_awaited && !is_dormant(); }

  std::vector<Device> devices;
  std::vector<Channel> channels;
  std::vector<PollClass> poll_classes;  ///< per channel
  double longest_wait_s = 3600;         ///< between fast reads, so that no counter wraps unseen
  double shortest_wait_s = 0;           ///< whatever rate is asked for
  bool reads_apart = false;             ///< so that slow reads of status need not hold up those of power
  bool is_slow = false;                 ///< a read can take long, so it gets a thread of its own
  /// If set, the edges of a measurement wait up to this long for a new sample of each fast channel.
  double timeout_s = 0;
  bool is_awaited = true;  ///< false if a measurement's edges need not wait for it at all

 protected:
  int add_channel(Channel channel, PollClass poll_class) {
    channels.push_back(std::move(channel));
    poll_classes.push_back(poll_class);
    return static_cast<int>(channels.size()) - 1;
  }
};

/// The sensors that can be read, and an account of those that cannot.
struct Discovery {
  std::vector<std::shared_ptr<Source>> sources;
  std::vector<Device> unread;  ///< found, and left to another rank or to nobody
  std::vector<UnavailableSensor> unavailable;
  std::vector<Warning> warnings;
  GpuLists gpus;
  bool has_fenced_gpus = false;     ///< the bus has GPUs that the driver does not show, as in a container
  int gpu_numbers = 0;              ///< given out so far, so that GPUs of several makers get different ids
  Clock* clock = &Clock::system();  ///< that stamps the samples

  [[nodiscard]] std::vector<Device*> devices() const;
  /// Null if there is none.
  [[nodiscard]] Device* find(const std::string& id) const;
  [[nodiscard]] bool has(DeviceKind kind) const;
};

}  // namespace truewatt
