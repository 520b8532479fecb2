#include "sensors/common/file_source.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace truewatt {

int FileSource::declare(Quantity quantity, std::string origin, double scale, ModelPrior model) {
  const std::string& device = devices.back().id;
  return add_channel({.id = fmt::format("{}/{}", device, is_power(quantity) ? "power" : name_of(quantity)),
                      .device = device,
                      .quantity = quantity,
                      .origin = std::move(origin),
                      .model = std::move(model),
                      .scale = scale},
                     is_status(quantity) ? PollClass::kStatus : PollClass::kFast);
}

void FileSource::add(Quantity quantity, std::string origin, double scale, Reader reader, ModelPrior model) {
  const int channel = declare(quantity, std::move(origin), scale, std::move(model));
  readers_.at(static_cast<std::size_t>(poll_classes.back())).emplace_back(channel, std::move(reader));
}

bool FileSource::add_file(Quantity quantity, const std::filesystem::path& file, double scale, ModelPrior model) {
  const auto polled = std::make_shared<PolledFile>(file);
  // A read that fails now and then must not cost the channel.
  for (int tries = 1; !polled->number(); ++tries) {
    if (tries == 4) return false;
  }
  add(
      quantity, file.filename(), scale, [polled] { return polled->number(); }, std::move(model));
  return true;
}

void FileSource::wraps_at(double joules) {
  constexpr double kMostWatts = 1000;
  channels.back().wrap_j = joules;
  if (joules > 0) longest_wait_s = std::min(longest_wait_s, std::max(joules / kMostWatts / 4, 0.005));
}

bool FileSource::measures_energy() const {
  return std::ranges::any_of(channels, [](const Channel& channel) { return !is_status(channel.quantity); });
}

void FileSource::read(PollClass poll_class, std::vector<RawSample>& samples) {
  for (const auto& [channel, reader] : readers_[static_cast<std::size_t>(poll_class)])
    samples.push_back({channel, 0, reader().value_or(RawSample::kFailed)});
}

DeviceIdentity local_identity(const std::string& id, const std::string& within) {
  // Unlike a host's name or /etc/machine-id, no container or image can share this with another machine.
  return {.local_key = within + id, .boot_id = text_in(host_path("proc/sys/kernel/random/boot_id"))};
}

std::optional<double> watts_in(const std::filesystem::path& file) {
  const auto microwatts = static_cast<double>(PolledFile(file).number().value_or(0));
  return microwatts > 0 ? std::optional(microwatts / 1e6) : std::nullopt;
}

}  // namespace truewatt
