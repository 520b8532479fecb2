#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "core/data/region.hpp"

namespace truewatt {

/// Turns JSON records into the rows of a CSV table, so that both are read by the same rules.
class JsonTable {
 public:
  /// A nested key becomes "gpus.0.power_w". `stamp` is a time from outside the record, or empty. `line` is where the
  /// record ends, which its row keeps if it can.
  void add(const nlohmann::ordered_json& record, const std::string& stamp, std::size_t line);
  [[nodiscard]] bool empty() const { return rows_.empty(); }
  /// With one more line, for its header.
  std::string to_csv() &&;

 private:
  void add_cells(const nlohmann::ordered_json& value, const std::string& path, std::vector<std::string>& cells);

  NameTable columns_;
  std::vector<std::pair<std::string, std::size_t>> rows_;  // each with its number of cells
};

}  // namespace truewatt
