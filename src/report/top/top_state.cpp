#include "report/top/top_state.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace truewatt {

void TopState::look(const std::vector<LiveDevice>& latest, double now_s) {
  constexpr double kLongestLookS = 1;  // after a longer wait, top itself was stopped
  const double seconds = std::min(now_s - std::exchange(looked_s_, now_s), kLongestLookS);
  for (std::size_t i = 0; i < latest.size(); ++i) {
    const LiveDevice& live = latest[i];
    if (live.watts) of_device_[i].add(*live.watts, seconds);
    const double worked_j = std::max((live.joules - live.idle_j) - (booked_[i].joules - booked_[i].idle_j), 0.0);
    const bool is_worked = live.has_work || live.device.kind != DeviceKind::kGpu;
    const double worked_w = is_worked ? std::max(live.watts.value_or(0) - live.idle_w, 0.0) : 0;
    for (const LiveProcess& one : live.processes) {
      booked_j_[{i, one.process}] += worked_j * one.share;
      of_holder_[{i, one.process}].add(worked_w * one.share, seconds);
    }
  }
  booked_ = latest;
}

void TopState::extend_history(const std::vector<LiveDevice>& latest, double now_s) {
  // An update that comes late adds all the intervals that it has missed, which keeps the time axis true.
  const auto due = static_cast<std::size_t>(now_s / interval_s);
  const std::size_t missed = std::min(due - std::exchange(intervals_, due), kLongestHistory);
  for (std::size_t i = 0; i < latest.size(); ++i) {
    const MeanPower& mean = of_device_[i];
    const std::size_t seen = std::min(static_cast<std::size_t>(std::ceil(mean.seconds / interval_s)), missed);
    history[i].insert(history[i].end(), missed - seen, Past{});
    if (seen > 0)
      history[i].insert(history[i].end(), seen, {mean.joules / mean.seconds, latest[i].state(Quantity::kUtilization)});
    while (history[i].size() > kLongestHistory) history[i].pop_front();
  }
}

void TopState::update(const std::vector<LiveDevice>& latest, double now_s,
                      const std::function<ProcessDetails(int)>& details_of) {
  look(latest, now_s);
  extend_history(latest, now_s);
  const double seconds = now_s - elapsed_s;
  std::map<Holder, TopProcess> before;
  for (TopProcess& one : processes) before[{one.device, one.live.process}] = std::move(one);
  processes.clear();
  for (std::size_t i = 0; i < latest.size(); ++i) {
    for (const LiveProcess& live : latest[i].processes) {
      const Holder holder{i, live.process};
      TopProcess one{i, live, details_of(live.process)};
      one.joules = booked_j_[holder];
      const MeanPower& mean = of_holder_[holder];
      one.watts = mean.seconds > 0 ? mean.joules / std::max(mean.seconds, of_device_[i].seconds) : 0;
      if (const auto earlier_s = before[holder].details.cpu_s; earlier_s && one.details.cpu_s)
        one.cpu_percent = 100 * std::max(*one.details.cpu_s - *earlier_s, 0.0) / seconds;
      processes.push_back(std::move(one));
    }
  }
  // A CPU lists only those that are running, so a process is forgotten only once it is gone from the host too.
  if (booked_j_.size() > forget_above_) {
    std::erase_if(booked_j_, [&](const auto& entry) {
      return !of_holder_.contains(entry.first) && !details_of(entry.first.second).cpu_s;
    });
    forget_above_ = std::max(forget_above_, 2 * booked_j_.size());
  }
  of_device_.clear();
  of_holder_.clear();
  devices = latest;
  elapsed_s = now_s;
}

}  // namespace truewatt
