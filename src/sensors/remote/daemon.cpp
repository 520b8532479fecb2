#include <algorithm>
#include <cmath>
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/formats/facts.hpp"
#include "core/sensor/presets.hpp"
#include "platform/clock.hpp"
#include "sensors/kinds.hpp"
#include "sensors/remote/daemon_link.hpp"

namespace truewatt {
namespace {

/// The devices that truewatt serve can read and this user cannot.
class DaemonSource final : public Source {
 public:
  DaemonSource(DaemonLink link, const nlohmann::json& offer, const Discovery& discovery) : link_(std::move(link)) {
    is_slow = true;
    shortest_wait_s = longest_wait_s = 0.04;
    timeout_s = 0.4;
    for (const nlohmann::json& one : json_at(offer, "/devices")) {
      const std::string id = json_string(one, "/id");
      const auto kind = from_name<DeviceKind>(json_string(one, "/kind"));
      if (discovery.find(id) != nullptr || !kind) continue;
      Device& device = devices.emplace_back(Device{id, *kind, json_string(one, "/name")});
      from_facts(json_texts(one, "/facts"), device);
      device.driver = "truewatt serve";
      const bool is_counter = one.contains("joules");
      add_channel({.id = id + (is_counter ? "/energy" : "/power"),
                   .device = id,
                   .quantity = is_counter ? Quantity::kEnergy : Quantity::kPower,
                   .origin = "truewatt serve",
                   .model = is_counter ? exact_counter() : bmc_guess(),
                   .scale = 1e-3},
                  PollClass::kFast);
    }
  }

  void read(PollClass /*poll_class*/, std::vector<RawSample>& samples) override {
    const nlohmann::json state = parse_json(link_ ? link_->ask("read") : "");
    if (!state.is_object()) link_ = DaemonLink::open();
    const auto stamp_ns = std::llround(json_number(state, "/time_ns").value_or(0));
    if (stamp_ns != 0 && std::exchange(last_ns_, stamp_ns) == stamp_ns) return;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      RawSample& sample = samples.emplace_back(RawSample{static_cast<int>(i)});
      for (const nlohmann::json& one : json_at(state, "/devices")) {
        const auto value = json_string(one, "/id") == devices[i].id
                               ? json_number(one, is_power(channels[i].quantity) ? "/watts" : "/joules")
                               : std::nullopt;
        if (value) sample = {sample.channel, 0, std::llround(*value * 1e3), now_ns() - stamp_ns};
      }
    }
  }

 private:
  std::optional<DaemonLink> link_;
  long long last_ns_ = 0;
};

}  // namespace

void discover_daemon(Discovery& discovery, const SensorOptions& options) {
  auto link = options.may_ask_daemon ? DaemonLink::open() : std::nullopt;
  if (!link) return;
  const nlohmann::json offer = parse_json(link->ask("read"));
  const auto source = std::make_shared<DaemonSource>(std::move(*link), offer, discovery);
  if (source->devices.empty()) return;
  discovery.sources.push_back(source);
  std::erase_if(discovery.unavailable, [&](const UnavailableSensor& missing) {
    return missing.daemon_reads && discovery.has(*missing.daemon_reads);
  });
}

}  // namespace truewatt
