#include "sensors/common/suspended_device.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "sensors/common/file_source.hpp"

namespace truewatt {
namespace {

namespace fs = std::filesystem;

class SuspendedDevice final : public FileSource {
 public:
  SuspendedDevice(Device gpu, fs::path folder, std::function<std::shared_ptr<Source>()> open)
      : folder_(std::move(folder)), open_(std::move(open)) {
    is_slow = true;  // starting a driver can take a second

    devices.push_back(std::move(gpu));
    declare(Quantity::kAsleep, "runtime_status", 1);
    declare(Quantity::kPower, "power", 1e-3);
    declare(Quantity::kEnergy, "energy", 1e-6);
    for (const Quantity quantity :
         {Quantity::kTemperature, Quantity::kCoreClock, Quantity::kUtilization, Quantity::kPowerLimit})
      declare(quantity, "driver", 1e-3);
  }

  void read(PollClass poll_class, std::vector<RawSample>& samples) override {
    if (!awake_ && !is_asleep(folder_)) {
      wake();
      return;  // a sample would be stamped midway through the waking
    }
    if (poll_class == PollClass::kStatus || std::exchange(just_woke_, false)) samples.push_back({0, 0, awake_ ? 0 : 1});
    if (!real_) return;
    read_.clear();
    real_->read(poll_class, read_);
    for (const RawSample& sample : read_) {
      const int own = numbers_[sample.channel];
      if (own < 0) continue;
      const double count =
          static_cast<double>(sample.count) * real_->channels[sample.channel].scale / channels[own].scale;
      samples.push_back(
          {own, 0, sample.count == RawSample::kFailed ? sample.count : std::llround(count), sample.age_ns});
    }
  }

  [[nodiscard]] bool is_dormant() const override { return !awake_; }

 private:
  /// A counter that must be read sparsely is not used, and neither is one that wraps.
  void wake() {
    awake_ = true;
    just_woke_ = true;
    real_ = open_();
    if (!real_) return;
    for (const Channel& channel : real_->channels) {
      const auto own = std::ranges::find(channels, channel.id, &Channel::id);
      numbers_.push_back(own == channels.end() || channel.wrap_j > 0 ? -1 : static_cast<int>(own - channels.begin()));
    }
  }

  fs::path folder_;
  std::function<std::shared_ptr<Source>()> open_;
  std::atomic<bool> awake_ = false;
  bool just_woke_ = false;
  std::shared_ptr<Source> real_;
  std::vector<int> numbers_;
  std::vector<RawSample> read_;
};

}  // namespace

bool is_asleep(const fs::path& pci_folder) {
  return text_in(pci_folder / "power/runtime_status").starts_with("suspend");
}

std::shared_ptr<Source> suspended_device(Device gpu, const fs::path& pci_folder,
                                         std::function<std::shared_ptr<Source>()> open) {
  return std::make_shared<SuspendedDevice>(std::move(gpu), pci_folder, std::move(open));
}

}  // namespace truewatt
