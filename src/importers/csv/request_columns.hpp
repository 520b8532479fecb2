#pragma once

#include <array>

#include "importers/csv/csv_reader.hpp"
#include "importers/csv/table_header.hpp"

namespace truewatt {

enum class RequestField { kId, kStart, kFirstToken, kEnd, kInput, kOutput, kCached, kTenant, kModel, kEstimated };
/// What a column or a key of this name holds, in our files or in public traces.
std::optional<RequestField> request_field(const Heading& heading);

/// The columns of a table of requests, and their cells in the reader's present row.
class RequestColumns {
 public:
  struct Column {
    std::size_t place = std::string::npos;
    std::optional<double> unit_s;
  };

  /// Reads up to the header. Throws an Error with the remedy `form` if there is none with all that is needed.
  RequestColumns(CsvReader& reader, const std::vector<RequestField>& needed, const std::string& form);

  [[nodiscard]] const Column& operator[](RequestField field) const {
    return columns_.at(static_cast<std::size_t>(field));
  }
  [[nodiscard]] std::string_view cell(RequestField field) const { return reader_.cell((*this)[field].place); }
  [[nodiscard]] bool is_blank(RequestField field) const;
  /// A whole number of tokens, with or without marks between its thousands. Throws an Error that names the line.
  [[nodiscard]] double count(RequestField field) const;
  /// A comment, a row of units, a repeated header, or a spreadsheet's sums.
  [[nodiscard]] bool holds_no_request() const;

  std::vector<std::string> unread;  ///< the other headings

 private:
  const CsvReader& reader_;
  std::array<Column, static_cast<std::size_t>(RequestField::kEstimated) + 1> columns_;
};

}  // namespace truewatt
