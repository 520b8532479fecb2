#include "live/live_view.hpp"

#include "analysis/device/selection.hpp"
#include "core/base/error.hpp"

namespace truewatt {

LiveView::LiveView(Discovery found, const LiveOptions& options)
    : discovery_(std::move(found)), readings_(discovery_), sampler_(discovery_, false, options.record.core) {
  sampler_.end_edge();
  std::vector<Device> all;
  for (const LiveDevice& live : readings_.devices) all.push_back(live.device);
  Exclusions reasons;
  try {
    if (!all.empty()) reasons = select_devices(all, options.selection, true);
  } catch (const UsageError&) {
    throw;
  } catch (const Error&) {  // there is nothing to total, which leaves all of them to be shown
    for (const Device& device : all)
      reasons.push_back(device.apart ? device.apart
                                     : device.left_out.value_or(Exclusion{Exclusion::Reason::kPartOf, device.parent}));
  }
  for (std::size_t i = 0; i < reasons.size(); ++i) {
    readings_.devices[i].device.left_out = reasons[i];
    readings_.devices[i].in_total = !reasons[i];
  }
}

std::vector<RawSample> LiveView::update() {
  std::vector<RawSample> samples = sampler_.take();
  readings_.add(samples);
  return samples;
}

}  // namespace truewatt
