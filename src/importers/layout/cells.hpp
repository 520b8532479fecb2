#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/time/stamp.hpp"
#include "importers/layout/columns.hpp"

namespace truewatt {

/// How loggers say that they got no reading: "[N/A]", "[Not Supported]", "-", "NaN" or nothing.
bool says_absent(std::string_view cell);
/// Whether it is a number, with or without a short unit, or a time.
bool is_value(std::string_view cell);
/// Less for a number that has lost digits, whether or not it has decimals.
std::size_t tail_of(std::string_view cell);
/// Such as "P0", "0x0000000000000004" or "45 %".
std::optional<double> read_status(std::string_view cell, Quantity quantity, char decimal_mark);
/// "1,200.25", "1.200,25" or "1 200,25" without what stands between its thousands.
std::string ungrouped(std::string_view cell, char decimal_mark);
/// A stamp, or a number whose thousands are grouped.
std::optional<Stamp> read_time(std::string_view cell, char decimal_mark);
/// A number as its column spells them, whatever follows it.
std::optional<double> read_number(std::string_view cell, const Column& column, char decimal_mark);
/// In seconds, from a number or from "[days-]hours:minutes:seconds". `unit_s` overrules the column's unit.
std::optional<double> read_length(std::string_view cell, const Column& column, char decimal_mark,
                                  std::optional<double> unit_s = {});
/// In watts or joules, by the unit after the number or else the column's.
std::optional<double> read_reading(std::string_view cell, const Column& column, char decimal_mark);

}  // namespace truewatt
