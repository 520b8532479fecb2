#include "importers/tools/json_table.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "importers/csv/csv_reader.hpp"
#include "importers/layout/columns.hpp"

namespace truewatt {
namespace {

using Record = nlohmann::ordered_json;

std::string text_of_value(const Record& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
}

/// Without what would end a cell or a row, which no time or reading needs.
std::string as_cell(std::string text) {
  std::ranges::replace_if(
      text,
      [](char c) {
        return contains(std::string_view(",;|\"\t\r\n\0", 8), {&c, 1});
      },
      ' ');
  return text;
}

/// The key whose value tells an entry of a list from the others, which need not keep their places.
std::string label_of(const Record& entry) {
  for (const char* key : {"index", "gpu", "gpu_id", "gpu_index", "id", "socket"}) {
    if (entry.is_object() && entry.contains(key) && entry[key].is_number_unsigned()) return key;
  }
  return "";
}

bool has_time(const Record& entry) {
  const auto items = entry.items();
  return entry.is_object() && std::any_of(items.begin(), items.end(), [](const auto& item) {
           return item.value().is_primitive() && describe_column(item.key()).role == Column::Role::kTime;
         });
}

}  // namespace

void JsonTable::add(const Record& record, const std::string& stamp, std::size_t line) {
  // {"run": "a", "samples": [{"time": ...}, ...]}
  for (const Record& member : record) {
    if (!member.is_array() || member.size() < 2 || !has_time(member.front()) ||
        member.front().value("timestamp", Record()) == record.value("timestamp", Record(0)))
      continue;
    for (const Record& entry : member) {
      if (entry.is_object()) add(entry, stamp, line);
    }
    return;
  }
  std::vector<std::string> cells;
  add_cells(record, "", cells);
  if (!stamp.empty()) add_cells(stamp, "time of poll", cells);
  rows_.resize(std::max(rows_.size() + 1, line) - 1);
  rows_.emplace_back(join(cells, ","), cells.size());
}

void JsonTable::add_cells(const Record& value, const std::string& path, std::vector<std::string>& cells) {
  const std::string prefix = path.empty() ? "" : path + ".";
  const bool has_unit =
      value.is_object() && !path.empty() && value.size() == 2 && value.contains("value") && value.contains("unit");
  if (value.is_array()) {
    for (std::size_t i = 0; i < value.size(); ++i) {
      const std::string label = label_of(value[i]);
      const bool is_named = label.empty() && value[i].is_object() && value[i].contains("name") &&
                            kind_of_device(path) == DeviceKind::kOther;
      add_cells(value[i],
                prefix + (is_named        ? text_of_value(value[i]["name"])
                          : label.empty() ? std::to_string(i)
                                          : value[i][label].dump()),
                cells);
    }
  } else if (value.is_object() && !has_unit) {
    for (const auto& item : value.items()) add_cells(item.value(), prefix + item.key(), cells);
  } else if (static_cast<std::size_t>(columns_.size()) <= CsvReader::kMostColumns) {
    const auto column =
        static_cast<std::size_t>(columns_.intern(has_unit ? path + " [" + text_of_value(value["unit"]) + "]" : path));
    cells.resize(std::max(cells.size(), column + 1));
    cells[column] = as_cell(text_of_value(has_unit ? value["value"] : value));
  }
}

std::string JsonTable::to_csv() && {
  std::string text;
  for (int i = 0; i < columns_.size(); ++i) text += (i > 0 ? "," : "") + as_cell(std::string(columns_[i]));
  text += '\n';
  for (auto& [row, cells] : rows_) {
    if (cells > 0) text += std::exchange(row, {}) + std::string(static_cast<std::size_t>(columns_.size()) - cells, ',');
    text += '\n';
  }
  return text;
}

}  // namespace truewatt
