#pragma once

#include <deque>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "importers/common/log_builder.hpp"
#include "importers/layout/csv_layout.hpp"

namespace truewatt {

/// Where the values of one kind of row go.
struct RowTargets {
  std::vector<LogColumn*> columns;  ///< per reading column; null for one that is not used
  double scale = 1;                 ///< of the value, where the row gives its unit
};

/// Names the devices of a table, from its headers and the cells of its keys.
class RowDevices {
 public:
  /// Accounts for the columns that are no readings.
  RowDevices(LogBuilder& builder, const CsvLayout& layout);

  /// `turn` tells apart rows that come in turn. The result stays valid.
  const RowTargets& targets_of(std::span<const std::string_view> cells, std::size_t turn);

 private:
  struct RowName {
    Facts facts;
    std::string host;
    std::string id;               ///< empty if the row does not name its device
    bool is_one_of_many = false;  ///< named by a column such as "device", whose rows are all of one standing
  };

  RowName name_of_row(std::span<const std::string_view> cells, std::size_t turn);
  Column column_of_row(std::span<const std::string_view> cells, RowTargets& targets) const;
  LogColumn* open_column(const Column& column, RowName row);

  LogBuilder& builder_;
  const CsvLayout& layout_;
  NameTable keys_;
  std::set<std::string> row_ids_;
  std::deque<RowTargets> targets_;
  std::set<const LogColumn*> opened_;
  std::string key_;
};

}  // namespace truewatt
