#include "core/time/time_zone.hpp"
#include <absl/time/time.h>
#include <algorithm>
#include <cmath>
#include <ctime>
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/time/stamp.hpp"

namespace truewatt {
namespace {

constexpr std::time_t kWeekS = 7 * 86400;
constexpr std::time_t kYear2100 = 4'102'444'800;

/// Finds the changes in `offset`, a function of Unix time.
TimeZone tabulated(const auto& offset) {
  TimeZone zone(static_cast<double>(offset(0)));
  for (std::time_t week = 0; week < kYear2100; week += kWeekS) {
    std::time_t before = week;
    std::time_t after = week + kWeekS;
    const auto later = offset(after);
    if (offset(before) == later) continue;
    while (after - before > 1) (offset((before + after) / 2) == later ? after : before) = (before + after) / 2;
    zone.change_at(static_cast<double>(after), static_cast<double>(later));
  }
  return zone;
}

}  // namespace

TimeZone TimeZone::named(std::string_view name) {
  if (const auto offset = read_zone_offset(name)) return TimeZone(*offset);
  if (name == "local") {
    ::tzset();  // the C library also knows rules that are spelled out in TZ
    return tabulated([](std::time_t utc) {
      std::tm parts{};
      return ::localtime_r(&utc, &parts) == nullptr ? 0 : parts.tm_gmtoff;
    });
  }
  absl::TimeZone zone;
  if (!absl::LoadTimeZone(std::string(name), &zone)) {
    throw UsageError("there is no time zone " + quote(name),
                     "give UTC, local, an offset such as +02:00, or a name such as Europe/Berlin, which needs tzdata");
  }
  return tabulated([&](std::time_t utc) { return zone.At(absl::FromTimeT(utc)).offset; });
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
