#include "tune/live/steering.hpp"

#include "core/base/text.hpp"

namespace truewatt {
namespace {

constexpr double kScrapeEveryS = 0.25;
constexpr double kServerStretchS = 2;
/// With only a limit on latency, a server may take this much longer per token.
constexpr double kAnySlowdown = 1;

}  // namespace

Steering::Steering(const TuneGoal& goal, Plant& plant, MarkCollector& marks,
                   std::function<double(std::int64_t)> seconds_of, Say say)
    : goal_(goal),
      marks_(marks),
      seconds_of_(std::move(seconds_of)),
      say_(std::move(say)),
      tuner_(plant, goal.most_slowdown.value_or(kAnySlowdown),
             goal.tokens_from.empty() ? Tuner::kShortestStretchS : kServerStretchS),
      finder_(goal.region, std::max(1.3 * (plant.settling_s() + plant.response_s()), 8 * plant.settling_s())),
      server_(goal.latency) {
  if (!goal.tokens_from.empty()) {
    parse_url(goal.tokens_from, "--tokens-from");
    return;
  }
  marks_.on_region = [this](const std::string& name, std::int64_t start_ns, std::int64_t end_ns) {
    if (const auto step = finder_.take(name, {seconds_of_(start_ns), seconds_of_(end_ns)})) steps_.push_back(*step);
  };
}

Tuner::News Steering::from_marks() {
  return {seconds_of_(now_ns()), std::exchange(steps_, {}), finder_.running(marks_.open_names())};
}

/// The command may well be the server, which has yet to start.
Tuner::News Steering::from_server() {
  constexpr double kPatienceS = 2;
  const std::int64_t asked_ns = now_ns();
  try {
    if (!counters_) counters_.emplace(goal_.tokens_from);
    const TokenCounters::Rise rise = counters_->read([&] { return seconds_since(asked_ns) > kPatienceS; });
    server_failure_.clear();
    return server_.news_of(rise, seconds_of_(now_ns()));
  } catch (const Error& error) {
    server_failure_ = error.what();
    return {.now = seconds_of_(now_ns()), .is_late = goal_.latency.any()};
  }
}

Warning Steering::no_progress() const {
  if (!goal_.tokens_from.empty())
    return {WarningCode::kNoProgress, "", "the server has counted no tokens, so nothing is changed",
            server_failure_.empty() ? "send it requests" : server_failure_};
  return {WarningCode::kNoProgress, "",
          (goal_.region.empty() ? "no region" : "no region " + quote(goal_.region)) +
              " has repeated, so there is no sign of progress and nothing is changed",
          "mark each step as a region or an NVTX range, or give --torch for PyTorch, or --tokens-from for a server"};
}

double Steering::steer() {
  constexpr double kLookEveryS = 0.01;
  constexpr double kSayAfterS = 60;
  marks_.collect();
  const Tuner::News news = goal_.tokens_from.empty() ? from_marks() : from_server();
  has_progress_ = has_progress_ || !news.steps.empty();
  if (!has_progress_ && news.now > kSayAfterS && !std::exchange(has_said_none_, true)) say_(no_progress().message());
  try {
    if (!failure_) tuner_.advance(news);
  } catch (const Error& error) {
    failure_ = {WarningCode::kTuningStopped, "", std::string(error.what()) + ", so tuning stopped there",
                error.remedy()};
    tuner_.give_up(news.now);
    say_(failure_->message());
  }
  return goal_.tokens_from.empty() ? kLookEveryS : kScrapeEveryS;
}

Receipt Steering::finish(double used_j) {
  marks_.on_region = {};
  Receipt receipt = tuner_.finish(seconds_of_(now_ns()), used_j, [&](int name) {
    return goal_.tokens_from.empty() ? finder_.name_of(name) : "token";
  });
  if (!goal_.most_slowdown) receipt.most_slowdown.reset();
  if (!has_progress_) {
    receipt.warnings.push_back(no_progress());
  } else if (receipt.phases.empty() && !failure_) {
    receipt.warnings.push_back({WarningCode::kNoProgress, "",
                                "the steps never kept one pace for long enough to be measured, so nothing was changed",
                                "tune a longer run, or name a steadier step with --region"});
  }
  if (const auto complaint = server_.complaint()) receipt.warnings.push_back(*complaint);
  if (failure_) receipt.warnings.push_back(*failure_);
  return receipt;
}

}  // namespace truewatt
