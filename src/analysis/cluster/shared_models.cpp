#include "analysis/cluster/shared_models.hpp"
#include <fmt/format.h>
#include "core/base/statistics.hpp"

namespace truewatt {
namespace {

std::string kind_of_channel(const Device& device, const Channel& channel) {
  return fmt::format("{}\n{}\n{}\n{}", device.name, device.driver, channel.origin, channel.model.name);
}

bool is_refinable(const Channel& channel) {
  return is_power(channel.quantity) &&
         (channel.model.source == ModelSource::kPreset || channel.model.source == ModelSource::kGuess);
}

/// The middle one of the fits, with uncertainties that reach to all of them.
void narrow_to(std::vector<ChannelResult> fits, ModelPrior& prior) {
  constexpr double kLeastWidthSd = 0.05;
  std::ranges::sort(fits, {}, [](const ChannelResult& fit) { return fit.model.width_s(); });
  const ChannelResult& middle = fits[fits.size() / 2];
  const auto is_alike = [&](const ChannelResult& fit) {
    return fit.model_refined && fit.model.width_s() > 0 && (fit.model.lag_s > 0) == (middle.model.lag_s > 0);
  };
  if (!std::ranges::all_of(fits, is_alike)) return;
  prior.candidates = {middle.model};
  std::ranges::copy(middle.alternative_models, std::back_inserter(prior.candidates));
  prior.width_sd = kLeastWidthSd;
  for (const ChannelResult& fit : fits) {
    prior.width_sd = std::max(prior.width_sd, std::abs(std::log(fit.model.width_s() / middle.model.width_s())) / kZ95);
    prior.delay_sd_s = std::max(prior.delay_sd_s, std::abs(fit.model.delay_s - middle.model.delay_s) / kZ95);
  }
}

}  // namespace

void SharedModels::learn(const Result& node) {
  // A delay that was fitted to marks made on the host holds the time that their work was queued.
  if (std::ranges::count(node.regions, Timing::kHost, &RegionResult::timing) > 0) return;
  for (const ChannelResult& channel : node.channels) {
    const auto device = std::ranges::find(node.devices, channel.channel.device, [](auto& d) { return d.device.id; });
    if (is_refinable(channel.channel) && device->in_total)
      by_kind_[kind_of_channel(device->device, channel.channel)].push_back(channel);
  }
}

void SharedModels::apply(Measurement& node) const {
  for (Track& track : node.tracks) {
    const auto fits = by_kind_.find(
        kind_of_channel(*std::ranges::find(node.devices, track.channel.device, &Device::id), track.channel));
    if (is_refinable(track.channel) && fits != by_kind_.end()) narrow_to(fits->second, track.channel.model);
  }
}

}  // namespace truewatt
