#include "sensors/subset.hpp"

#include <algorithm>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace truewatt {
namespace {

/// Some of another source's channels. A poll class that has none of them is never read.
class Subset final : public Source {
 public:
  Subset(std::shared_ptr<Source> whole, const std::set<std::string>& chosen)
      : Source(*whole), whole_(std::move(whole)) {
    channels.clear();
    poll_classes.clear();
    std::erase_if(devices, [&](const Device& device) {
      return std::ranges::none_of(whole_->channels,
                                  [&](auto& c) { return c.device == device.id && chosen.contains(c.id); });
    });
    for (std::size_t i = 0; i < whole_->channels.size(); ++i) {
      const Channel& channel = whole_->channels[i];
      const bool kept = is_status(channel.quantity) ? std::ranges::count(devices, channel.device, &Device::id) > 0
                                                    : chosen.contains(channel.id);
      numbers_.push_back(kept ? add_channel(channel, whole_->poll_classes[i]) : -1);
    }
    if (std::ranges::count(poll_classes, PollClass::kFast) > 0) return;
    // With no power readings to fill in between, a counter has to be read often.
    std::ranges::replace(poll_classes, PollClass::kSparse, PollClass::kFast);
    fast_class_ = PollClass::kSparse;
  }

  void read(PollClass poll_class, std::vector<RawSample>& samples) override {
    std::vector<RawSample> all;
    whole_->read(poll_class == PollClass::kFast ? fast_class_ : poll_class, all);
    for (RawSample sample : all) {
      sample.channel = numbers_[sample.channel];
      if (sample.channel >= 0) samples.push_back(sample);
    }
  }
  void command_started(pid_t process) override { whole_->command_started(process); }
  Labels command_ended() override { return whole_->command_ended(); }
  [[nodiscard]] std::vector<ProcessUse> processes() override { return whole_->processes(); }

  [[nodiscard]] bool is_dormant() const override { return whole_->is_dormant(); }

 private:
  std::shared_ptr<Source> whole_;
  std::vector<int> numbers_;
  PollClass fast_class_ = PollClass::kFast;
};

bool is_called(const Channel& channel, const std::string& name) {
  return channel.id == name || channel.id.ends_with("/" + name) || channel.origin == name;
}

}  // namespace

void keep_chosen(Discovery& discovery, const SensorOptions& options) {
  if (options.devices.empty() && options.channels.empty()) return;
  std::vector<std::string> ids;
  for (const Device* device : discovery.devices()) ids.push_back(printable(device->id));
  for (const std::string& id : options.devices) {
    Device* device = discovery.find(id);
    if (device == nullptr)
      throw UsageError("--devices: there is no " + quote(id), "the devices are " + join(ids, ", "));
    device->left_out.reset();
    if (options.devices.size() == 1 || device->kind == DeviceKind::kOther) device->apart.reset();
  }
  std::set<std::string> chosen;
  std::set<std::string> unused(options.channels.begin(), options.channels.end());
  for (const auto& source : discovery.sources) {
    for (const Channel& channel : source->channels) {
      if (is_status(channel.quantity)) continue;
      if (!options.devices.empty() && std::ranges::count(options.devices, channel.device) == 0) continue;
      const auto is_it = [&](const std::string& name) { return is_called(channel, name); };
      if (options.channels.empty() || std::ranges::any_of(options.channels, is_it)) chosen.insert(channel.id);
      std::erase_if(unused, is_it);
    }
  }
  if (!unused.empty())
    throw UsageError("--channels: no device has power or energy named " + quote(*unused.begin()),
                     "see truewatt sensors");
  const Discovery whole = discovery;
  for (auto& source : discovery.sources) source = std::make_shared<Subset>(source, chosen);
  std::erase_if(discovery.sources, [](const auto& source) { return source->devices.empty(); });
  for (Device* device : discovery.devices()) {
    while (whole.find(device->parent) != nullptr && discovery.find(device->parent) == nullptr)
      device->parent = whole.find(device->parent)->parent;
  }
}

}  // namespace truewatt
