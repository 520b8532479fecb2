#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>

#include "platform/host.hpp"
#include "sensors/source.hpp"

namespace truewatt {

/// A source whose channels are each read by themselves, most often from a file with a number in it.
class FileSource : public Source {
 public:
  using Reader = std::function<std::optional<std::int64_t>()>;

  /// The channel belongs to the last device, and is named after its quantity.
  int declare(Quantity quantity, std::string origin, double scale, ModelPrior model = {});
  void add(Quantity quantity, std::string origin, double scale, Reader reader, ModelPrior model = {});
  /// Returns false, with errno set, if the file gives no number.
  bool add_file(Quantity quantity, const std::filesystem::path& file, double scale, ModelPrior model = {});
  /// For the last channel.
  void wraps_at(double joules);
  [[nodiscard]] bool measures_energy() const;

  void read(PollClass poll_class, std::vector<RawSample>& samples) override;

 private:
  std::array<std::vector<std::pair<int, Reader>>, kPollClasses> readers_;
};

/// What identifies a device that has no serial number of its own.
DeviceIdentity local_identity(const std::string& id, const std::string& within = host_name() + "-");
/// From a file in microwatts, if that holds more than 0.
std::optional<double> watts_in(const std::filesystem::path& file);

}  // namespace truewatt
