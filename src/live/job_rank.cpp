#include "live/job_rank.hpp"
#include <fmt/format.h>
#include <algorithm>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "record/launch.hpp"

namespace truewatt {
namespace {

const std::string& made_folder(const std::string& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) {
    throw Error(fmt::format("cannot create the folder {}: {}", printable(folder), failure.message()),
                "give -o a place that every node can write to");
  }
  return folder;
}

}  // namespace

bool is_job_folder(const std::string& output) {
  std::error_code ignored;
  return output.ends_with('/') || std::filesystem::is_directory(output, ignored);
}

JobRank::JobRank(LiveOptions& live, const LaunchInfo& launch)
    : live_(live), ranks_(made_folder(live.record.output), launch) {
  live.record.output = std::filesystem::path(live.record.output) / file_name_of(launch);
  live.record.launch = launch;
  live.record.clock.kernel_error_s = kernel_clock_error_s();
  live.sensors.fellow_ranks = ranks_.fellows();
}

std::optional<Discovery> JobRank::open_share_of_sensors(const std::function<bool(double)>& keep_waiting) {
  std::optional<Discovery> discovery;
  try {
    discovery = open_sensors(live_, keep_waiting);
  } catch (const UsageError&) {
    throw;
  } catch (const Error&) {
    without_sensors_ = std::current_exception();
    return Discovery{};
  }
  if (!discovery) return discovery;
  settable_ = devices_to_set(*discovery, live_.selection);
  std::erase_if(discovery->sources, [&](const std::shared_ptr<Source>& source) {
    const Device& first = source->devices.front();
    const bool is_of_use = first.kind != DeviceKind::kGpu || std::ranges::count(settable_, first.id, &Device::id) > 0;
    if (is_of_use && ranks_.claim(*source)) return false;
    std::ranges::copy(source->devices, std::back_inserter(discovery->unread));
    return true;
  });
  samples_ = !discovery->sources.empty();
  return discovery;
}

void JobRank::wait_for_start() {
  if (!ranks_.wait_until_all_are_ready() && without_sensors_) std::rethrow_exception(without_sensors_);
}

bool JobRank::work_ended() {
  ranks_.work_ended();
  return samples_ && ranks_.others_are_running();
}

}  // namespace truewatt
