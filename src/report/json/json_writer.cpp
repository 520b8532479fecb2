#include "report/json/json_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace truewatt {
namespace {

constexpr std::size_t kLevelsOnOwnLines = 2;

}  // namespace

void JsonWriter::quoted(std::string_view value) {
  if (std::ranges::all_of(value, [](char c) { return c >= ' ' && c < 0x7F && c != '"' && c != '\\'; })) {
    out_ << '"' << value << '"';
  } else {
    out_ << nlohmann::json(value).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
}

void JsonWriter::start_member(std::string_view key) {
  if (open_.empty()) return;
  const bool own_line = open_.size() <= kLevelsOnOwnLines;
  if (!std::exchange(first_, false)) out_ << (own_line ? "," : ", ");
  if (own_line) out_ << '\n' << std::string(2 * open_.size(), ' ');
  if (open_.back() == '[') return;
  quoted(key);
  out_ << ": ";
}

void JsonWriter::open(std::string_view key, char bracket) {
  start_member(key);
  out_ << bracket;
  open_.push_back(bracket);
  first_ = true;
}

void JsonWriter::close(char bracket) {
  open_.pop_back();
  if (!std::exchange(first_, false) && open_.size() < kLevelsOnOwnLines)
    out_ << '\n' << std::string(2 * open_.size(), ' ');
  out_ << bracket;
  if (open_.empty()) out_ << '\n';
}

void JsonWriter::text(std::string_view key, std::string_view value) {
  start_member(key);
  quoted(value);
}

void JsonWriter::number(std::string_view key, std::optional<double> value) {
  start_member(key);
  // Twelve digits hide the noise of floating point; times since 1970 need more.
  out_ << (!value || !std::isfinite(*value) ? "null"
                                            : fmt::format("{:.{}g}", *value, std::abs(*value) < 1e9 ? 12 : 16));
}

void JsonWriter::flag(std::string_view key, bool value) {
  start_member(key);
  out_ << (value ? "true" : "false");
}

void JsonWriter::energy(const std::optional<Energy>& value) {
  const Energy known = value.value_or(Energy{});
  for (const auto& [key, joules] : {std::pair("energy_j", known.best_j()), std::pair("low_j", known.low_j()),
                                    std::pair("high_j", known.high_j()), std::pair("raw_j", known.raw_j)}) {
    number(key, value ? std::optional(joules) : std::nullopt);
  }
}

void JsonWriter::difference(const Energy& value) {
  number("energy_j", value.joules);
  number("low_j", value.joules - value.reach().below_j);
  number("high_j", value.joules + value.reach().above_j);
}

void JsonWriter::budget(const std::optional<Energy>& value) {
  if (!value || !value->budget.has_sources()) return null("budget");
  objects("budget", value->budget.terms(), [&](const ErrorBudget::Term& term) {
    text("source", info_of(term.source).name);
    number("below_j", term.reach.below_j);
    number("above_j", term.reach.above_j);
  });
}

void JsonWriter::facts(std::string_view key, const Facts& all) {
  object(key, [&] {
    for (const auto& [name, value] : all) text(name, value);
  });
}

void JsonWriter::boundary(const Result& result) {
  text("boundary", name_of(result.boundary));
  flag("scaled", result.scaling.is_scaled());
  if (!result.scaling.is_scaled()) return;
  object("scaling", [&] {
    text("measured", name_of(result.measured_boundary));
    number("factor", result.scaling.factor());
    number("node_factor", result.scaling.node_factor);
    number("pue", result.scaling.pue);
  });
}

void JsonWriter::cost(const Scaling& scaling, const Energy& value) {
  for (const auto& entry : {std::pair{"cost", scaling.price_per_kwh}, {"co2e_g", scaling.grams_per_kwh}}) {
    if (!entry.second) continue;
    const Energy amount = value.scaled(entry.second.value_or(0) / kJoulesPerKwh);
    object(entry.first, [&] {
      number("value", amount.best_j());
      number("low", amount.low_j());
      number("high", amount.high_j());
      number("per_kwh", entry.second);
    });
  }
}

void JsonWriter::live_device(const LiveDevice& live) {
  text("id", live.device.id);
  text("kind", name_of(live.device.kind));
  text("name", live.device.name);
  text("parent", live.device.parent);
  flag("in_total", live.in_total);
  text("left_out", describe(live.device.left_out));
  number("power_w", live.watts);
  facts("facts", to_facts(live.device));
  object("status", [&] {
    for (const auto& entry : live.status) number(name_of(entry.first), entry.second);
  });
  array("clock_events", clock_event_names(live.clock_events()), [&](const std::string& name) { text("", name); });
}

void JsonWriter::status(const DeviceResult& device) {
  object("status", [&] {
    for (const auto& entry : device.status) {
      object(name_of(entry.first), [&] {
        number("min", entry.second.least);
        number("mean", entry.second.mean);
        number("max", entry.second.most);
      });
    }
    if (device.clock_events != 0) number("clock_event_reasons", static_cast<double>(device.clock_events));
  });
}

void JsonWriter::model_terms(const SensorModel& model) {
  number("period_s", model.period_s > 0 ? std::optional(model.period_s) : std::nullopt);
  number("window_s", model.window_s);
  number("lag_s", model.lag_s);
  number("fall_s", model.fall_s);
  number("delay_s", model.delay_s);
  number("gain", model.gain);
  number("offset_w", model.offset_w);
}

void JsonWriter::warnings(const std::vector<Warning>& all) {
  objects("warnings", all, [&](const Warning& warning) {
    text("code", name_of(warning.code));
    text("message", warning.message());
  });
}

}  // namespace truewatt
