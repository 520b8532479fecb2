#include "core/time/time_zone.hpp"
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <mutex>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/time/stamp.hpp"

namespace truewatt {
namespace {

constexpr std::time_t kWeekS = 7 * 86400;
constexpr std::time_t kYear2100 = 4'102'444'800;

long local_offset(std::time_t utc) {
  std::tm parts{};
  return ::localtime_r(&utc, &parts) == nullptr ? 0 : parts.tm_gmtoff;
}

TimeZone zone_of_process() {
  ::tzset();
  TimeZone zone(static_cast<double>(local_offset(0)));
  for (std::time_t week = 0; week < kYear2100; week += kWeekS) {
    std::time_t before = week;
    std::time_t after = week + kWeekS;
    const long offset = local_offset(after);
    if (local_offset(before) == offset) continue;
    while (after - before > 1) (local_offset((before + after) / 2) == offset ? after : before) = (before + after) / 2;
    zone.change_at(static_cast<double>(after), static_cast<double>(offset));
  }
  return zone;
}

}  // namespace

TimeZone TimeZone::named(std::string_view name) {
  if (const auto offset = read_zone_offset(name)) return TimeZone(*offset);
  if (name == "local") return zone_of_process();
  const char* folder = std::getenv("TZDIR");
  const auto file = std::filesystem::path(folder != nullptr ? folder : "/usr/share/zoneinfo") / name;
  if (std::error_code ignored; contains(name, ".") || !std::filesystem::is_regular_file(file, ignored)) {
    throw UsageError("there is no time zone " + quote(name),
                     "give UTC, local, an offset such as +02:00, or a name such as Europe/Berlin, which needs tzdata");
  }
  // The C library can show only one zone at a time, and the standard library of GCC 12 none.
  static std::mutex turn;
  const std::lock_guard lock(turn);
  const char* set = std::getenv("TZ");
  const auto earlier = set != nullptr ? std::optional<std::string>(set) : std::nullopt;
  ::setenv("TZ", (":" + file.string()).c_str(), 1);
  TimeZone zone = zone_of_process();
  earlier ? ::setenv("TZ", earlier->c_str(), 1) : ::unsetenv("TZ");
  ::tzset();
  return zone;
}

double TimeZone::offset_at(double utc_s) const {
  const auto next = std::ranges::upper_bound(changes_, utc_s, {}, &Change::utc_s);
  return next == changes_.begin() ? first_offset_s_ : (next - 1)->offset_s;
}

double TimeZone::to_utc(double local_s, double near_utc_s) const {
  if (changes_.empty()) return local_s - first_offset_s_;
  const double early = local_s - offset_at(local_s - kDayS);
  const double late = local_s - offset_at(local_s + kDayS);
  const auto holds = [&](double utc_s) { return utc_s + offset_at(utc_s) == local_s; };
  if (!holds(late)) return early;
  return holds(early) && std::abs(early - near_utc_s) <= std::abs(late - near_utc_s) ? early : late;
}

}  // namespace truewatt
