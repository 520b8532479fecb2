#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace truewatt {

// Each gives the size of a unit in the base unit, or nothing if the unit measures something else.
std::optional<double> seconds_per(std::string_view unit);
std::optional<double> watts_per(std::string_view unit);
std::optional<double> joules_per(std::string_view unit);

/// Reads a time with its unit, such as "100ms". Throws a UsageError that names `what`.
double parse_duration(std::string_view text, std::string_view what);
/// Reads a power with its unit, such as "250W". Throws a UsageError that names `what`.
double parse_watts(std::string_view text, std::string_view what);

/// Three significant digits in a unit that suits them, such as "12.6 ms".
std::string format_duration(double seconds);
std::string format_watts(double watts);

/// `value` rounded to `digits` significant digits, without an exponent.
std::string significant(double value, int digits);

}  // namespace truewatt
