#include "tune/live/counted_power.hpp"

#include "analysis/device/selection.hpp"

namespace truewatt {

std::optional<CountedPower::Quick> CountedPower::quickest_of(const Discovery& discovery, std::size_t number) const {
  const Device& device = readings_.devices[number].device;
  std::optional<Quick> best;
  int channels = 0;
  for (const auto& source : discovery.sources) {
    for (const Channel& channel : source->channels) {
      const int own = channels++;
      if (channel.device != device.id || is_status(channel.quantity)) continue;
      const bool is_counter = channel.quantity == Quantity::kEnergy;
      // The slowest filter that it may have.
      const auto& models = channel.model.candidates;
      const SensorModel model = models.empty() ? SensorModel{.window_s = is_counter ? 0.0 : 1.0}
                                               : std::ranges::max(models, {}, &SensorModel::catch_up_s);
      const Quick one{number, own, channel.scale,
                      is_counter ? ValidRange{ValidRange::Zero::kValid, kForever} : valid_range(device),
                      CleanPower(model, is_counter, channel.poll_s, channel.wrap_j)};
      if (!best || one.power.response_s() < best->power.response_s()) best = one;
    }
  }
  return best;
}

CountedPower::CountedPower(const Discovery& discovery, const std::vector<Device>& tuned)
    : clock_(*discovery.clock), readings_(discovery), joules_at_start_(readings_.devices.size()) {
  constexpr double kSlowestQuickS = 4;
  std::vector<Device> all;
  for (const LiveDevice& live : readings_.devices) all.push_back(live.device);
  if (all.empty()) return;
  const Exclusions left_out = select_devices(all, {}, true);
  const auto is_tuned = [&](const Device& one) { return std::ranges::count(tuned, one.id, &Device::id) > 0; };
  const auto is_others = [&](const Device& one) {
    return one.kind == DeviceKind::kGpu && !one.topology.integrated && !is_tuned(one);
  };
  std::size_t gpus = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].kind == DeviceKind::kNode) {
      if (!node_ && !all[i].apart && std::ranges::none_of(all, is_others) &&
          std::ranges::none_of(discovery.unread, is_others))
        node_ = i;
      continue;
    }
    if (is_others(all[i]) || (left_out[i] && !(is_tuned(all[i]) && all[i].parent.empty()))) continue;
    counted.push_back(all[i].id);
    gpus += all[i].kind == DeviceKind::kGpu ? 1 : 0;
    const auto quick = quickest_of(discovery, i);
    if (quick && (quick->power.response_s() <= kSlowestQuickS || is_tuned(all[i]))) {
      quick_.push_back(*quick);
    } else {
      slow_.push_back(i);
    }
  }
  boundary = node_                    ? Boundary::kNode
             : gpus == counted.size() ? Boundary::kGpu
             : gpus == 0              ? Boundary::kCpu
                                      : Boundary::kComponents;
  if (node_) counted.push_back(all[*node_].id);
}

void CountedPower::add(const std::vector<RawSample>& samples) {
  const std::lock_guard lock(mutex_);
  readings_.add(samples);
  for (const RawSample& raw : samples) {
    const auto own = std::ranges::find(quick_, raw.channel, &Quick::channel);
    if (own == quick_.end() || raw.count == RawSample::kFailed) continue;
    const double value = static_cast<double>(raw.count) * own->scale;
    if (own->range.holds(value)) own->power.add({static_cast<double>(raw.read_ns - raw.age_ns) * 1e-9, value});
  }
}

void CountedPower::start(std::int64_t zero_ns) {
  const std::lock_guard lock(mutex_);
  zero_s_ = static_cast<double>(zero_ns) * 1e-9;
  std::ranges::transform(readings_.devices, joules_at_start_.begin(), &LiveDevice::joules);
}

double CountedPower::slow_joules() const {
  double slow_j = 0;
  for (const std::size_t device : slow_) slow_j += joules_of(device);
  double rest_of_node_j = node_ ? joules_of(*node_) : 0;
  for (const Quick& one : quick_) rest_of_node_j -= joules_of(one.device);
  return std::max(slow_j, rest_of_node_j);
}

std::optional<double> CountedPower::watts(Interval time) const {
  const std::lock_guard lock(mutex_);
  double sum_w = slow_joules() / (static_cast<double>(clock_.now_ns()) * 1e-9 - zero_s_);
  for (const Quick& one : quick_) {
    const auto own_w = one.power.watts(time.moved(zero_s_));
    // A CPU's counter that never moves, as in a virtual machine, must not hold the GPUs up.
    if (!own_w && (readings_.devices[one.device].has_energy || quick_.size() == 1)) return std::nullopt;
    sum_w += own_w.value_or(0);
  }
  return sum_w;
}

double CountedPower::joules() const {
  const std::lock_guard lock(mutex_);
  double sum_j = slow_joules();
  for (const Quick& one : quick_) sum_j += joules_of(one.device);
  return sum_j;
}

double CountedPower::response_s() const {
  double longest_s = 0;
  for (const Quick& one : quick_) longest_s = std::max(longest_s, one.power.response_s());
  return longest_s;
}

std::optional<LiveDevice> CountedPower::state_of(const std::string& device) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(readings_.devices, device, [](const LiveDevice& one) { return one.device.id; });
  return found == readings_.devices.end() ? std::nullopt : std::optional(*found);
}

}  // namespace truewatt
