#include "estimate/requests/prefill.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <utility>

#include "core/base/statistics.hpp"
#include "core/data/power_curve.hpp"
#include "estimate/requests/least_squares.hpp"

namespace truewatt {
namespace {

constexpr double kShortestPrefillS = 1e-4;
constexpr double kLowerEdge = 0.25;  // the quantile of waits that is taken to hold no queueing

/// One wait, and the work that was done in it: 1, prefilled, attended and decoded tokens.
struct Wait {
  std::array<double, 4> work{1};
  double seconds = 0;
  double weight = 1;

  void add_prefill(const TokenCounts& tokens) {
    work[1] += tokens.prefilled();
    work[2] += tokens.attended();
  }
};

/// Quantile regression, by reweighted least squares.
Eigen::VectorXd fit_quantile(const std::vector<Wait>& waits, double share) {
  constexpr int kRounds = 25;
  constexpr double kResolution = 1e-3;  // of a wait
  Eigen::VectorXd speeds = Eigen::VectorXd::Zero(4);
  for (int round = 0; round < kRounds; ++round) {
    LeastSquares fit(4);
    for (const Wait& wait : waits) {
      const double excess = wait.seconds - speeds.dot(Eigen::Vector4d(wait.work.data()));
      const double floor_s = kResolution * wait.seconds + kShortestPrefillS;
      fit.add(wait.work.data(), wait.seconds,
              wait.weight * (excess > 0 ? share : 1 - share) / std::max(std::abs(excess), floor_s));
    }
    speeds = fit.solve();
  }
  return speeds;
}

/// The time of a quick pass; 0 if hardly anything was decoded.
double quick_pass_s(const auto& items, const auto& request_of) {
  constexpr double kFewestPasses = 4;  // over which the network's jitter is small
  std::vector<double> times;
  for (const auto& item : items) {
    const Request& request = *std::invoke(request_of, item);
    if (request.tokens.decoded() >= kFewestPasses)
      times.push_back((request.time.end - request.first_token.value_or(request.time.start)) / request.tokens.decoded());
  }
  return quantile(std::move(times), 0.02);
}

/// First tokens that are less than a quarter of a pass apart come from the same one.
void find_passes(std::vector<Placement>& placements, double pass_s) {
  std::ranges::stable_sort(placements, {}, [](const Placement& one) { return one.decode.start; });
  for (std::size_t i = 0, first = 0; i + 1 < placements.size(); ++i) {
    placements[i].ends_pass = placements[i + 1].decode.start - placements[first].decode.start > pass_s / 4;
    if (placements[i].ends_pass) first = i + 1;
  }
}

std::vector<Wait> waits_for_first_tokens(const std::vector<Placement>& placements) {
  constexpr double kWeightInQueue = 0.05;  // part of such a prompt may have gone into the pass before
  std::vector<Wait> waits;
  Wait wait;
  double arrival = kForever;
  double free_since = -kForever;
  for (const Placement& one : placements) {
    wait.add_prefill(one.tokens);
    arrival = std::min(arrival, one.request->time.start);
    if (!one.ends_pass) continue;
    wait.seconds = one.decode.start - std::max(arrival, free_since);
    wait.weight = arrival >= free_since ? 1 : kWeightInQueue;
    waits.push_back(std::exchange(wait, {}));
    std::tie(arrival, free_since) = std::pair(kForever, one.decode.start);
  }
  return waits;
}

double work_s(const Eigen::VectorXd& speeds, const TokenCounts& tokens) {
  return speeds[1] * tokens.prefilled() + speeds[2] * tokens.attended();
}

/// Where a server reports no cached tokens, its cache shows in the waits: those of long prompts crowd along the line of
/// a whole prefill, and some lie far below it. The prompts of those are given as many cached tokens as it takes to fit.
void find_hidden_cache(std::vector<Placement>& placements, double pass_s) {
  constexpr double kUpperEdge = 0.75;
  constexpr double kOnLine = 0.15;
  constexpr double kLeastOnLine = 0.3;
  constexpr double kLeastFarBelow = 0.03;
  constexpr double kEnoughWaits = 20;
  if (std::ranges::any_of(placements, [](const Placement& one) { return one.tokens.cached > 0; })) return;
  const std::vector<Wait> waits = waits_for_first_tokens(placements);
  const Eigen::VectorXd speeds = fit_quantile(waits, kUpperEdge);
  const auto whole_s = [&](const Wait& wait) { return speeds.dot(Eigen::Vector4d(wait.work.data())); };
  double all = 0;
  double on_line = 0;
  double far_below = 0;
  for (const Wait& wait : waits) {
    if (wait.weight < 1 || whole_s(wait) < 2 * speeds[0] + 4 * pass_s) continue;
    ++all;
    on_line += std::abs(wait.seconds / whole_s(wait) - 1) < kOnLine ? 1 : 0;
    far_below += wait.seconds < (whole_s(wait) - speeds[0]) / 2 ? 1 : 0;
  }
  if (all < kEnoughWaits || on_line < kLeastOnLine * all || far_below < std::max(kLeastFarBelow * all, 3.0)) return;
  auto first = placements.begin();
  for (const Wait& wait : waits) {
    const auto end = std::find_if(first, placements.end(), std::mem_fn(&Placement::ends_pass)) + 1;
    const auto group = std::span(std::exchange(first, end), end);
    // One that waited in a queue may have had its start in the pass before, but was there in the end.
    double arrival = kForever;
    for (const Placement& one : group) arrival = std::min(arrival, one.request->time.start);
    const double seconds =
        wait.weight < 1 ? std::min(wait.seconds + 4 * pass_s, group.back().decode.start - arrival) : wait.seconds;
    if (seconds > (1 - 2 * kOnLine) * whole_s(wait)) continue;
    double excess_s = whole_s(wait) - std::max(seconds, speeds[0]);
    // The longest prompts are the likeliest to have been seen before.
    std::vector<TokenCounts*> longest;
    for (Placement& one : group) longest.push_back(&one.tokens);
    std::ranges::sort(longest, std::greater{}, &TokenCounts::input);
    for (TokenCounts* tokens : longest) {
      const double taken_s = std::min(excess_s, work_s(speeds, *tokens));
      excess_s -= taken_s;
      // The first c tokens of a prompt take c1 c + c2 c^2 / 2.
      if (taken_s > 0)
        tokens->cached = std::min(2 * taken_s / (speeds[1] + std::sqrt(square(speeds[1]) + 2 * speeds[2] * taken_s)),
                                  tokens->input - 1);
    }
  }
}

std::vector<Wait> whole_waits(const std::vector<const Request*>& requests) {
  std::vector<Wait> waits;
  for (const Request* request : requests) {
    Wait& wait = waits.emplace_back(Wait{{1, 0, 0, request->tokens.decoded()}, request->time.length()});
    wait.add_prefill(request->tokens);
    wait.weight = 1 / (wait.seconds + kShortestPrefillS);  // a long answer's pace varies by more than a prefill takes
  }
  return waits;
}

}  // namespace

std::vector<Placement> place_prefills(std::vector<const Request*> requests) {
  constexpr std::size_t kEnoughWaits = 20;
  const double pass_s = quick_pass_s(requests, std::identity{});
  std::vector<Placement> placements;
  for (const Request* request : requests) {
    if (const auto first = request->prefilled_at()) placements.push_back({request, {}, {*first, request->time.end}});
  }
  const std::size_t unplaced = requests.size() - placements.size();
  find_passes(placements, pass_s);
  find_hidden_cache(placements, pass_s);
  const bool has_first_tokens = placements.size() >= std::min(kEnoughWaits, unplaced);
  const Eigen::VectorXd speeds =
      fit_quantile(has_first_tokens ? waits_for_first_tokens(placements) : whole_waits(requests), kLowerEdge);
  // What a wait holds beyond one pass is spent on the way, and not on the device.
  const double fixed_s = pass_s > 0 ? std::min(speeds[0], pass_s) : speeds[0];

  // Those that were not streamed are taken to have been served in the order in which all came.
  std::ranges::stable_sort(requests, {}, [](const Request* one) { return one->time.start; });
  std::vector<double> next_known(requests.size() + 1, kForever);
  for (std::size_t i = requests.size(); i-- > 0;)
    next_known[i] = requests[i]->prefilled_at().value_or(next_known[i + 1]);
  double free_since = -kForever;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Request& request = *requests[i];
    const double alone = request.time.start + speeds[0] + work_s(speeds, request.tokens);
    const double latest = std::max(std::min(request.time.end - pass_s * request.tokens.decoded(), next_known[i]),
                                   std::min(alone, request.time.middle()));
    free_since =
        request.prefilled_at().value_or(std::min(std::max(alone, free_since + work_s(speeds, request.tokens)), latest));
    if (!request.prefilled_at()) placements.push_back({&request, {}, {free_since, request.time.end}});
  }
  if (unplaced > 0) find_passes(placements, pass_s);

  double next_start = kForever;
  for (std::size_t i = placements.size(); i-- > 0;) {
    Placement& one = placements[i];
    const double arrival = one.request->time.start;
    const double length = work_s(speeds, one.tokens) + (one.ends_pass ? fixed_s : 0);
    // Its last tokens went into the pass that gave its first token, which began after the pass before.
    const double earliest_end = i > 0 && placements[i - 1].ends_pass ? placements[i - 1].decode.start : -kForever;
    const double end = std::min(std::max({next_start, earliest_end, arrival + length}), one.decode.start);
    one.prefill = {std::min(std::max(end - length, arrival), end - kShortestPrefillS), end};
    next_start = one.prefill.start;
  }
  return placements;
}

bool prefill_stalls_decoding(const std::vector<Placement>& placements) {
  // Of the requests that end with a prefill's pass, jitter may move half to just after it.
  constexpr double kFoundIfMixed = 0.5;
  constexpr double kFoundIfStalled = 0.05;
  constexpr double kLogBayesFactor = 3;
  const double pass_s = quick_pass_s(placements, &Placement::request);
  std::vector<Interval> late;  // the second halves of prefills that are too long to be missed
  for (const Placement& one : placements) {
    if (one.request->first_token && one.ends_pass && one.prefill.length() > 4 * pass_s)
      late.push_back({one.prefill.middle(), one.decode.start + pass_s / 4});
  }
  double expected = 0;
  double found = 0;
  for (const Placement& one : placements) {
    if (!one.request->first_token || one.request->tokens.decoded() == 0) continue;
    const auto after = [&](double time) { return std::ranges::upper_bound(late, time, {}, &Interval::end); };
    const auto first = after(one.decode.start + pass_s / 2);
    const auto last = std::max(after(one.decode.end), first);
    const int ends_within = last != late.end() && last->contains(one.decode.end) ? 1 : 0;
    // Any of its passes is as likely as another to be its last.
    expected += std::min(static_cast<double>(last - first + ends_within) / one.request->tokens.decoded(), 1.0);
    found += ends_within;
  }
  return (kFoundIfMixed - kFoundIfStalled) * expected - found * std::log(kFoundIfMixed / kFoundIfStalled) >
         kLogBayesFactor;
}

}  // namespace truewatt
