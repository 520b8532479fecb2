#include "tune/live/server_pace.hpp"

#include <fmt/format.h>
#include <utility>

namespace truewatt {
namespace {

constexpr double kMayBeLate = 0.01;

}  // namespace

Tuner::News ServerPace::news_of(const TokenCounters::Rise& rise, double now) {
  Tuner::News news{now};
  const TokenCounters::Latencies& pace = rise.per_token;
  if (rise.counted.tokens.output > 0 && (pace.seconds > 0 || pace.within.empty()))
    news.steps.push_back(
        {0, now, rise.counted.tokens.output,
         pace.seconds > 0 && pace.count > 0 ? std::optional(pace.seconds / pace.count) : std::nullopt});
  if (!limits_.any()) return news;
  // A queue that grows shows a rise in load before any latency does.
  rises_of_queue_ = rise.waiting > std::exchange(waiting_, rise.waiting) ? rises_of_queue_ + 1 : 0;
  news.is_late = rises_of_queue_ >= 2;
  lacks_histogram_ = false;
  for (const auto& [limit_s, times, so_far] : {std::tie(limits_.first_token_s, rise.first_token, so_far_[0]),
                                               std::tie(limits_.per_token_s, pace, so_far_[1])}) {
    if (!limit_s) continue;
    const double late = times.later_than(*limit_s);
    so_far = {so_far.late + late, so_far.all + times.count};
    lacks_histogram_ = lacks_histogram_ || times.within.empty();
    news.is_late = news.is_late || late > kMayBeLate * times.count;
    // A trial may make a moment's requests late, so there must be room for that.
    news.must_wait = news.must_wait || lacks_histogram_ || so_far.late + times.count / 4 > kMayBeLate * so_far.all;
  }
  return news;
}

std::optional<Warning> ServerPace::complaint() const {
  if (lacks_histogram_)
    return Warning{WarningCode::kNoProgress, "", "the server has no histogram of that latency, so nothing was changed",
                   "give --max-slowdown alone, or use vLLM or SGLang"};
  for (const Lateness& one : so_far_) {
    if (one.late > kMayBeLate * one.all)
      return Warning{
          WarningCode::kOverloaded, "",
          fmt::format("{:.1f}% may have been later than the limit", 100 * one.late / one.all),
          "settings stay as they were found while that is over 1%; put the limit on an edge of the server's histogram"};
  }
  return std::nullopt;
}

}  // namespace truewatt
