#include <cmath>
#include "report/character_report.hpp"
#include "report/json/json_writer.hpp"

namespace truewatt {
namespace {

void write_fit(JsonWriter& json, std::string_view key, const std::optional<ChannelCharacterization::Fit>& fit) {
  if (!fit) return json.null(key);
  json.object(key, [&] {
    json.model_terms(fit->model);
    json.number("misfit_w", fit->residual_rms_w);
  });
}

void write_channel(JsonWriter& json, const ChannelCharacterization& c) {
  const bool power = is_power(c.channel.quantity);
  const auto if_precise = [&](double value) { return c.precise ? std::optional(value) : std::nullopt; };
  json.text("id", c.channel.id);
  json.text("device", c.channel.device);
  json.text("kind", power ? "power" : "counter");
  json.text("quantity", name_of(c.channel.quantity));
  json.text("column", c.channel.origin);
  json.object("sensor_model", [&] {
    json.model_terms(c.model);
    json.text("source", name_of(ModelSource::kProfile));
  });
  json.flag("precise", c.precise);
  json.number("width_sd", c.width_sd);
  json.number("delay_sd_s", c.delay_sd_s);
  json.number("tolerance", c.tolerance);
  json.objects("rival_models", c.alternatives, [&](const SensorModel& model) { json.model_terms(model); });
  write_fit(json, "window_fit", c.as_window);
  write_fit(json, "lag_fit", c.as_lag);
  json.number("response_s", if_precise(c.response_s()));
  json.number("recovery_s", if_precise(c.recovery_s()));
  json.number("blind_share", if_precise(power ? c.model.unobserved_fraction(c.model.period_s) : 0));
  json.number("shortest_raw_region_s", if_precise(c.shortest_raw_region_s()));
  json.number("aliased_below_s", if_precise(c.aliased_below_s()));
  json.number("safe_above_s", if_precise(c.safe_above_s()));
  json.number("noise_w", c.noise_w);
  json.number("jitter_s", c.jitter_s);
  json.number("read_cost_s", c.read_cost_s);
  json.number("meter_shift_s", c.meter_shift_s);
  json.number("lost_per_read_s", c.lost_per_read_s);
  json.number("safe_read_hz", c.safe_read_hz);
  json.object("step_response", [&] {
    json.array("time_s", c.step_response,
               [&](const Sample& point) { json.number("", std::round(point.time * 1e6) / 1e6); });
    json.array("share", c.step_response,
               [&](const Sample& point) { json.number("", std::round(point.value * 1e3) / 1e3); });
  });
  if (!c.layer) return json.null("compared");
  const ChannelCharacterization::Layer& layer = *c.layer;
  json.object("compared", [&] {
    json.text("against", layer.against);
    json.number("gain", layer.gain);
    json.number("offset_w", layer.offset_w);
    json.number("shift_s", layer.shift_s);
  });
}

}  // namespace

void write_profile_json(const Characterization& result, std::ostream& out) {
  JsonWriter json(out);
  json.object("", [&] {
    json.text("schema", "truewatt.profile/1");
    json.flag("simulated", result.simulated);
    json.objects("devices", result.devices, [&](const Device& device) {
      json.text("id", device.id);
      json.text("name", device.name);
      json.object("facts", [&] {
        for (const auto& [key, value] : to_facts(device)) json.text(key, value);
      });
    });
    json.objects("channels", result.channels,
                 [&](const ChannelCharacterization& channel) { write_channel(json, channel); });
    json.warnings(result.warnings);
  });
}

}  // namespace truewatt
