#pragma once

#include <optional>
#include <ostream>
#include <string_view>
#include <vector>

#include "core/data/live_state.hpp"
#include "core/data/warning.hpp"
#include "core/formats/facts.hpp"
#include "core/results/energy.hpp"
#include "core/results/result.hpp"
#include "core/sensor/sensor_model.hpp"

namespace truewatt {

/// Writes JSON as it goes, so that a million rows need no tree in memory. Outer levels get a line per member.
class JsonWriter {
 public:
  explicit JsonWriter(std::ostream& out) : out_(out) {}

  /// Within an array, and at the top, the key is left empty.
  template <typename Fill>
  void object(std::string_view key, Fill fill) {
    open(key, '{');
    fill();
    close('}');
  }
  template <typename Items, typename Write>
  void array(std::string_view key, const Items& items, Write write) {
    open(key, '[');
    for (const auto& item : items) write(item);
    close(']');
  }
  /// An array with an object for each item.
  template <typename Items, typename Fill>
  void objects(std::string_view key, const Items& items, Fill fill) {
    array(key, items, [&](const auto& item) { object("", [&] { fill(item); }); });
  }
  void text(std::string_view key, std::string_view value);
  /// Null if it is absent or not finite.
  void number(std::string_view key, std::optional<double> value);
  void flag(std::string_view key, bool value);
  void null(std::string_view key) { number(key, std::nullopt); }

  /// energy_j, low_j, high_j and raw_j, as members of the open object.
  void energy(const std::optional<Energy>& value);
  /// energy_j, low_j and high_j of a figure that can truly be negative.
  void difference(const Energy& value);
  void budget(const std::optional<Energy>& value);
  void facts(std::string_view key, const Facts& all);
  /// boundary, scaled and scaling, as members of the open object.
  void boundary(const Result& result);
  /// The cost and emissions of this energy, as far as their rates are known.
  void cost(const Scaling& scaling, const Energy& value);
  void status(const DeviceResult& device);
  /// As members of the open object.
  void live_device(const LiveDevice& live);
  /// The six terms, as members of the open object.
  void model_terms(const SensorModel& model);
  void warnings(const std::vector<Warning>& all);

 private:
  void start_member(std::string_view key);
  void open(std::string_view key, char bracket);
  void close(char bracket);
  void quoted(std::string_view value);

  std::ostream& out_;
  std::vector<char> open_;
  bool first_ = true;
};

}  // namespace truewatt
