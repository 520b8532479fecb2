#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/data/live_state.hpp"
#include "platform/process/process_details.hpp"

namespace truewatt {

/// One process on one device.
struct TopProcess {
  std::size_t device = 0;
  LiveProcess live;
  ProcessDetails details;
  double watts = 0;   ///< its estimated part of what the device drew above idle since the last update
  double joules = 0;  ///< the same since top began
  std::optional<double> cpu_percent;
};

/// What `top` knows, as of its last update.
class TopState {
 public:
  /// What was not read is absent.
  struct Past {
    std::optional<float> watts;
    std::optional<float> busy_percent;
  };
  static constexpr std::size_t kLongestHistory = 15000;

  TopState(std::vector<LiveDevice> first, double its_interval_s, bool is_simulated)
      : devices(std::move(first)),
        history(devices.size()),
        interval_s(its_interval_s),
        simulated(is_simulated),
        booked_(devices) {}

  /// Many times between updates, since readings and shares change faster than those may come.
  void look(const std::vector<LiveDevice>& latest, double now_s);
  /// Looks too.
  void update(const std::vector<LiveDevice>& latest, double now_s,
              const std::function<ProcessDetails(int)>& details_of);

  std::vector<LiveDevice> devices;
  std::vector<std::deque<Past>> history;  ///< of each device, one for each interval and the newest last
  std::vector<TopProcess> processes;
  double interval_s;
  double elapsed_s = 0;
  bool simulated;

 private:
  using Holder = std::pair<std::size_t, int>;  // a device and a process
  /// Of readings. Over a short time the running energy is no guide to power, since a counter corrects it in jumps.
  struct MeanPower {
    void add(double watts, double for_s) { joules += watts * for_s, seconds += for_s; }
    double joules = 0;
    double seconds = 0;
  };
  void extend_history(const std::vector<LiveDevice>& latest, double now_s);

  std::vector<LiveDevice> booked_;
  std::map<Holder, double> booked_j_;
  std::map<std::size_t, MeanPower> of_device_;  // these two since the last update
  std::map<Holder, MeanPower> of_holder_;
  std::size_t forget_above_ = 256;
  double looked_s_ = 0;
  std::size_t intervals_ = 0;
};

}  // namespace truewatt
