#include "estimate/requests/traffic.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace truewatt {
namespace {

/// At each moment, only those of the highest rank that is present pay.
enum class Rank { kWaiting, kRunning, kStallingOthers };

struct Claim {
  Interval time;
  double* share;
  Rank rank;
  double weight = 1;
};

/// Adds to each claim's share its part of `cost`.
void share_equally(const PowerCurve& cost, const std::vector<Claim>& claims) {
  struct Step {
    double time;
    int claim;
    int sign;
  };
  struct Present {
    int count = 0;
    double weight = 0;
    double paid = 0;  // per unit of weight, since there was nobody
  };
  std::vector<Step> steps;
  steps.reserve(2 * claims.size());
  for (int i = 0; i < std::ssize(claims); ++i) {
    if (claims[i].time.length() > 0 && claims[i].weight > 0)
      steps.insert(steps.end(), {{claims[i].time.start, i, +1}, {claims[i].time.end, i, -1}});
  }
  std::ranges::sort(steps, {}, &Step::time);
  std::array<Present, 3> ranks;
  double before = 0;
  for (const Step& step : steps) {
    const double now = cost.energy_until(step.time);
    const auto payers = std::find_if(ranks.rbegin(), ranks.rend(), [](const Present& one) { return one.count > 0; });
    if (payers != ranks.rend()) payers->paid += (now - before) / payers->weight;
    before = now;
    const Claim& claim = claims[step.claim];
    Present& own = ranks.at(static_cast<std::size_t>(claim.rank));
    *claim.share -= step.sign * claim.weight * own.paid;
    own.weight += step.sign * claim.weight;
    if ((own.count += step.sign) == 0) own = {};
  }
}

void add_claims(const Schedule& schedule, std::size_t placement, double& share, std::vector<Claim>& claims) {
  const Placement& own = schedule.placements()[placement];
  claims.push_back({{own.joins, own.decode.start}, &share, schedule.stalls() ? Rank::kStallingOthers : Rank::kRunning});
  claims.push_back({own.decode, &share, Rank::kRunning, schedule.presence(placement)});
}

/// An answer that came all at once has no length.
double mean_over(const PowerCurve& gain, Interval time) {
  constexpr double kMomentS = 1e-4;
  time.start = std::min(time.start, time.end - kMomentS);
  return gain.energy(time.start, time.end) / time.length();
}

}  // namespace

Traffic::Traffic(const Requests& requests) {
  std::vector<std::vector<const Request*>> of_model(requests.models.size());
  for (const Request& request : requests.all) of_model[request.model].push_back(&request);
  std::erase_if(of_model, [](const auto& own) { return own.empty(); });
  std::ranges::stable_sort(of_model, std::greater{}, [](const auto& own) { return own.size(); });
  for (std::size_t i = 0; i < of_model.size(); ++i) {
    if (i < kMostSchedules) {
      models.push_back(of_model[i].front()->model);
    } else {
      std::ranges::copy(of_model[i], std::back_inserter(of_model[kMostSchedules - 1]));
      models.back() = kOtherModels;
    }
  }
  for (std::size_t i = 0; i < models.size(); ++i) schedules.emplace_back(std::move(of_model[i]));

  std::vector<Interval> times;
  for (const Request& request : requests.all) times.push_back(request.time);
  std::ranges::sort(times, {}, &Interval::start);
  for (const Interval& time : times) {
    if (busy.empty() || time.start > busy.back().end) busy.push_back(time);
    busy.back().end = std::max(busy.back().end, time.end);
  }
}

PowerCurve Traffic::rate(std::size_t term, Interval range) const {
  if (term != kIdle) return schedules[(term - 1) / kCosts].rate(static_cast<Cost>((term - 1) % kCosts), range);
  PowerCurve always;
  always.step(range.start, 1);
  return always;
}

double Traffic::total(std::size_t term) const {
  if (term != kIdle) return schedules[(term - 1) / kCosts].total(static_cast<Cost>((term - 1) % kCosts));
  return std::transform_reduce(busy.begin(), busy.end(), 0.0, std::plus{}, std::mem_fn(&Interval::length));
}

PowerCurve Traffic::in_flight(Interval range) const {
  PowerCurve curve;
  curve.step(range.start - 1, 0);
  for (auto one = std::ranges::lower_bound(busy, range.start, {}, &Interval::end);
       one != busy.end() && one->start < range.end; ++one) {
    curve.step(std::max(one->start, range.start), 1);
    curve.step(one->end, 0);
  }
  return curve;
}

std::vector<Charge> Traffic::charges(const PowerCurve& gain) const {
  std::vector<Charge> all;
  for (std::size_t number = 0; number < schedules.size(); ++number) {
    for (const Placement& placed : schedules[number].placements()) {
      Charge& charge = all.emplace_back(Charge{placed.request, number, placed.has_hidden_cache()});
      const std::array gains{mean_over(gain, placed.prefill), mean_over(gain, placed.decode)};
      for (std::size_t i = 0; i < kCosts; ++i) {
        const auto cost = static_cast<Cost>(i);
        charge.amounts.at(i) = amount_of(cost, placed.tokens) * gains.at(cost >= Cost::kDecoded ? 1 : 0);
      }
    }
  }
  std::vector<Claim> on_idle;
  auto charge = all.begin();
  for (const Schedule& schedule : schedules) {
    std::vector<Claim> on_passes;
    for (std::size_t i = 0; i < schedule.placements().size(); ++i, ++charge) {
      add_claims(schedule, i, charge->amounts[static_cast<std::size_t>(Cost::kPass)], on_passes);
      add_claims(schedule, i, charge->idle_s, on_idle);
      on_idle.push_back({charge->request->time, &charge->idle_s, Rank::kWaiting});
    }
    share_equally(schedule.rate(Cost::kPass, kAllTime, &gain), on_passes);
  }
  share_equally(gain, on_idle);
  return all;
}

}  // namespace truewatt
