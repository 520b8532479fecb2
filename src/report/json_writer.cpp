#include "report/json_writer.hpp"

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

void JsonWriter::model_terms(const SensorModel& model) {
  number("period_s", model.period_s > 0 ? std::optional(model.period_s) : std::nullopt);
  number("window_s", model.window_s);
  number("lag_s", model.lag_s);
  number("delay_s", model.delay_s);
  number("gain", model.gain);
  number("offset_w", model.offset_w);
}

void JsonWriter::warnings(const std::vector<Warning>& all) {
  array("warnings", all, [&](const Warning& warning) {
    object("", [&] {
      text("code", name_of(warning.code));
      text("message", warning.message());
    });
  });
}

}  // namespace truewatt
