#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/formats/prometheus_text.hpp"
#include "core/sensor/presets.hpp"
#include "platform/http.hpp"
#include "platform/processes.hpp"
#include "sensors/common/file_source.hpp"
#include "sensors/kinds.hpp"

namespace truewatt {
namespace {

struct ExportedGpu {
  Facts labels;
  std::map<Quantity, double> values;
  std::map<Quantity, std::string_view> names;
};
using Scrape = std::map<std::string, ExportedGpu>;  // by UUID, under which MIG instances repeat their card

class DcgmExporter final : public FileSource {
 public:
  explicit DcgmExporter(const Url& url) {
    request_.url = url.text + (url.path.empty() ? "/metrics" : "");
    is_slow = true;
    shortest_wait_s = longest_wait_s = 0.24;
    timeout_s = 35;  // it refreshes every 30 s unless told otherwise
  }

  Scrape scrape() {
    Scrape gpus;
    for (const std::string& line : split(client_.fetch(request_), '\n')) {
      const auto metric = parse_metric_line(line);
      const auto* const field =
          metric ? std::ranges::find(kDcgmFields, metric->name, &DcgmField::name) : kDcgmFields.end();
      constexpr double kBlank = 1e14;  // DCGM's values for "no reading" lie above
      if (field == kDcgmFields.end() || !metric->value || std::abs(*metric->value) > kBlank) continue;
      ExportedGpu& gpu =
          gpus[metric->labels.contains("UUID") ? metric->labels.at("UUID") : fact(metric->labels, "gpu")];
      if (gpu.labels.empty()) gpu.labels = metric->labels;
      gpu.values.emplace(field->quantity, *metric->value * field->scale);
      gpu.names.emplace(field->quantity, field->name);
    }
    std::erase_if(gpus, [](const auto& gpu) { return is_status(gpu.second.values.begin()->first); });
    return gpus;
  }

  void add_gpu(const std::string& id, const std::string& uuid, const ExportedGpu& gpu) {
    devices.push_back({id, DeviceKind::kGpu, fact(gpu.labels, "modelName"), "", {}, "dcgm-exporter"});
    from_facts({{"uuid", uuid}}, devices.back());
    const Preset* preset = nvidia_preset(devices.back().name, "", "");
    for (const DcgmField& field : kDcgmFields) {
      if (!gpu.names.contains(field.quantity) || gpu.names.at(field.quantity) != field.name) continue;
      declare(field.quantity, std::string(field.name), 1e-3,
              preset != nullptr && is_power(field.quantity) ? preset->prior_for(field.quantity) : ModelPrior{});
      channels.back().uncertainty.age_s = shortest_wait_s / 2;
      uuids_.push_back(uuid);
    }
  }

  /// A value is passed on when it is new, as only then is its age known.
  void read(PollClass poll_class, std::vector<RawSample>& samples) override {
    Scrape now = poll_class == PollClass::kFast ? try_scrape() : last_;
    for (int i = 0; i < std::ssize(channels); ++i) {
      if (poll_classes[i] != poll_class) continue;
      const auto& values = now[uuids_[i]].values;
      const auto& earlier = last_[uuids_[i]].values;
      const auto value = values.find(channels[i].quantity);
      if (value == values.end()) {
        samples.push_back({i});
      } else if (poll_class != PollClass::kFast || (earlier.empty() ? is_power(value->first) : values != earlier)) {
        samples.push_back({i, 0, std::llround(value->second * 1000), std::llround(shortest_wait_s / 2 * 1e9)});
      }
    }
    last_ = std::move(now);
  }

 private:
  Scrape try_scrape() {
    try {
      return scrape();
    } catch (const Error&) {
      return {};
    }
  }

  HttpClient client_;
  HttpRequest request_;
  std::vector<std::string> uuids_;  // per channel
  Scrape last_;
};

}  // namespace

void discover_dcgm(Discovery& discovery, const SensorOptions& options) {
  if (options.dcgm_exporter.empty()) return;
  const Url url = parse_url(options.dcgm_exporter, "--dcgm-exporter");
  const auto exporter = std::make_shared<DcgmExporter>(url);
  const Scrape scrape = exporter->scrape();
  if (scrape.empty())
    throw Error(
        url.text +
            " exports neither energy nor power, such as DCGM_FI_DEV_POWER_USAGE or DCGM_FI_DEV_BOARD_POWER_WATTS",
        "check the address, and the exporter's list of counters");
  std::multimap<double, const Scrape::value_type*> by_index;
  for (const auto& gpu : scrape) by_index.emplace(parse_number(fact(gpu.second.labels, "gpu")).value_or(0), &gpu);
  std::vector<VisibleGpu> visible;
  for (const auto& entry : by_index) {
    const std::string& uuid = entry.second->first;
    if (std::ranges::any_of(discovery.devices(), [&](const Device* known) { return known->identity.key() == uuid; }))
      continue;
    exporter->add_gpu(fmt::format("gpu{}", discovery.gpu_numbers++), uuid, entry.second->second);
    visible.push_back({exporter->devices.back().name, uuid, {}, exporter->devices.back().id});
  }
  if (visible.empty()) return;
  if (!discovery.gpus.knows("CUDA_VISIBLE_DEVICES")) discovery.gpus.add("CUDA_VISIBLE_DEVICES", visible);
  if (!is_this_machine(url.host))
    discovery.warnings.push_back({WarningCode::kRemoteServer, url.text,
                                  "this address is not the measured machine's, so its GPUs may be another node's",
                                  "check that it is this node's exporter"});
  std::erase_if(discovery.unavailable, [](const auto& missing) { return missing.dcgm_reads; });
  discovery.sources.push_back(exporter);
}

}  // namespace truewatt
