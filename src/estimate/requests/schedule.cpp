#include "estimate/requests/schedule.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/statistics.hpp"
#include "estimate/requests/least_squares.hpp"

namespace truewatt {

double amount_of(Cost cost, const TokenCounts& tokens) {
  const double context = tokens.decoded() * (tokens.input + tokens.output / 2);
  return std::array{0.0, tokens.prefilled(), tokens.attended(), tokens.cached, tokens.decoded(), context}.at(
      static_cast<std::size_t>(cost));
}

Schedule::Values Schedule::pile(const std::vector<Segments>& part, const auto& value) const {
  Values sums(edges_.size(), 0);
  std::vector<int> open(edges_.size(), 0);
  for (std::size_t i = 0; i < part.size(); ++i) {
    if (part[i].first == part[i].end) continue;
    const double own = value(i);
    sums[part[i].first] += own;
    sums[part[i].end] -= own;
    ++open[part[i].first];
    --open[part[i].end];
  }
  // Rounding must leave nothing where there is nothing.
  for (std::size_t j = 1; j < sums.size(); ++j) sums[j] = (open[j] += open[j - 1]) > 0 ? sums[j] + sums[j - 1] : 0;
  sums.pop_back();
  return sums;
}

Schedule::Values Schedule::gather(const auto& value) const {
  Values until(edges_.size(), 0);
  for (std::size_t j = 0; j + 1 < until.size(); ++j) until[j + 1] = until[j] + value(j);
  Values sums;
  sums.reserve(decodes_.size());
  for (const Segments& own : decodes_) sums.push_back(until[own.end] - until[own.first]);
  return sums;
}

/// The tokens that one pass reads from the cache. Each request's grow evenly with time.
Schedule::Values Schedule::context(const Values& weights) const {
  const auto growth = [&](std::size_t i) {
    return weights[i] * placements_[i].tokens.output / placements_[i].decode.length();
  };
  const Values slopes = pile(decodes_, growth);
  Values tokens = pile(decodes_, [&](std::size_t i) {
    return weights[i] * placements_[i].tokens.input - growth(i) * placements_[i].decode.start;
  });
  for (std::size_t j = 0; j < tokens.size(); ++j)
    tokens[j] = std::max(tokens[j] + slopes[j] * (edges_[j] + edges_[j + 1]) / 2, 0.0);
  return tokens;
}

/// Prefills that follow each other with no pause fill whole passes.
Schedule::Values Schedule::passes_of_prefills(double most_tokens) const {
  Values per_second(placements_.size());
  for (std::size_t first = 0, end = 0; first < placements_.size(); first = end) {
    double tokens = 0;
    double seconds = 0;
    double least_passes = 0;
    do {
      tokens += placements_[end].tokens.prefilled();
      seconds += placements_[end].prefill.length();
      least_passes += placements_[end].ends_pass ? 1 : 0;
    } while (++end < placements_.size() &&
             (!placements_[end - 1].ends_pass || prefills_[end].first <= prefills_[end - 1].end));
    for (std::size_t i = first; i < end; ++i)
      per_second[i] = std::max(std::ceil(tokens / most_tokens), least_passes) / seconds;
  }
  Values passes = pile(prefills_, [&](std::size_t i) { return per_second[i]; });
  for (std::size_t j = 0; j < passes.size(); ++j) passes[j] *= length(j);
  return passes;
}

Schedule::Pacing Schedule::pace(double most_tokens, const std::array<Values, 2>& load) const {
  constexpr int kRounds = 4;
  Pacing pacing{passes_of_prefills(most_tokens)};
  const Values& in_prefill = pacing.in_prefill;
  const auto free_s = [&](std::size_t j) { return in_prefill[j] > 0 || load[0][j] == 0 ? 0 : length(j); };
  const auto decoded = [&](std::size_t i) { return placements_[i].tokens.decoded(); };
  Values wanted = gather([&](std::size_t j) { return stalls_ ? 0 : in_prefill[j]; });
  for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] = decoded(i) - wanted[i];

  Eigen::VectorXd speeds = Eigen::Vector3d(1, 0, 0);
  const auto pass_s = [&](std::size_t j) {
    return std::max(speeds[0] + speeds[1] * load[0][j] + speeds[2] * load[1][j], 1e-6);
  };
  for (int round = 0; round < kRounds; ++round) {
    const auto slope = [&](std::size_t j) { return free_s(j) / square(pass_s(j)); };
    const std::array slopes{gather(slope), gather([&](std::size_t j) { return slope(j) * load[0][j]; }),
                            gather([&](std::size_t j) { return slope(j) * load[1][j]; })};
    LeastSquares fit(3);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const Eigen::Vector3d terms(slopes[0][i], slopes[1][i], slopes[2][i]);
      const double passes = speeds.dot(terms);
      if (wanted[i] < 1 || passes <= 0) continue;
      // A request that was put aside for a while must not slow the others down.
      const double miss = round == 0 ? 0 : std::abs(passes - wanted[i]);
      fit.add(terms.data(), square(passes) / wanted[i], square(wanted[i] / passes) / decoded(i) / (1 + miss));
    }
    speeds = fit.solve();
  }
  for (std::size_t j = 0; j < in_prefill.size(); ++j)
    pacing.decoding.push_back(free_s(j) / pass_s(j) + (stalls_ ? 0 : in_prefill[j]));
  const Values passes = gather([&](std::size_t j) { return pacing.decoding[j]; });
  for (std::size_t i = 0; i < passes.size(); ++i)
    pacing.loss += std::log1p(std::abs(passes[i] - decoded(i)) / std::sqrt(decoded(i) + 1));
  return pacing;
}

/// Iterative proportional fitting, of the segments' passes to the requests' tokens.
void Schedule::balance(Values& decoding) {
  constexpr int kRounds = 8;
  constexpr double kFewestPasses = 1e-6;
  const auto weight = [&](std::size_t i) { return placements_[i].tokens.decoded() > 0 ? 1 : 0; };
  const Values counts = pile(decodes_, weight);
  for (std::size_t j = 0; j < decoding.size(); ++j) decoding[j] = counts[j] > 0 ? decoding[j] + kFewestPasses : 0;
  for (int round = 0;; ++round) {
    presence_ = gather([&](std::size_t j) { return decoding[j]; });
    for (std::size_t i = 0; i < presence_.size(); ++i)
      presence_[i] = presence_[i] > 0 ? placements_[i].tokens.decoded() / presence_[i] : 0;
    if (round == kRounds) return;
    const Values sums = pile(decodes_, [&](std::size_t i) { return presence_[i] > 0 ? std::log(presence_[i]) : 0; });
    for (std::size_t j = 0; j < decoding.size(); ++j) decoding[j] *= counts[j] > 0 ? std::exp(sums[j] / counts[j]) : 0;
  }
}

Schedule::Schedule(std::vector<const Request*> requests)
    : placements_(place_prefills(std::move(requests))),
      stalls_(prefill_stalls_decoding(placements_)),
      has_hidden_cache_(std::ranges::any_of(placements_, &Placement::has_hidden_cache)) {
  for (std::size_t i = 0; i < placements_.size(); ++i) {
    const bool joins_earlier = stalls_ && i > 0 && !placements_[i - 1].ends_pass;
    placements_[i].joins = joins_earlier ? placements_[i - 1].joins : placements_[i].prefill.start;
  }
  for (const Placement& one : placements_)
    edges_.insert(edges_.end(), {one.prefill.start, one.prefill.end, one.decode.start, one.decode.end});
  std::ranges::sort(edges_);
  edges_.erase(std::unique(edges_.begin(), edges_.end()), edges_.end());
  const auto at = [&](double time) {
    return static_cast<int>(std::ranges::lower_bound(edges_, time) - edges_.begin());
  };
  for (const Placement& one : placements_) {
    prefills_.push_back({at(one.prefill.start), at(one.prefill.end)});
    decodes_.push_back({at(one.decode.start), at(one.decode.end)});
  }

  // Servers limit the tokens in a pass to a power of two.
  const std::array load{pile(decodes_, [](std::size_t) { return 1.0; }), context(Values(placements_.size(), 1))};
  Pacing best = pace(8192, load);
  for (const double most_tokens : {4096, 2048, 1024, 512, 256}) {
    if (stalls_) break;
    if (Pacing other = pace(most_tokens, load); other.loss < best.loss) best = std::move(other);
  }
  balance(best.decoding);

  const auto of = [&](Cost cost) -> Values& { return amounts_.at(static_cast<std::size_t>(cost)); };
  for (const Cost cost : {Cost::kPrefilled, Cost::kAttended, Cost::kCached}) {
    of(cost) = pile(prefills_, [&](std::size_t i) {
      return amount_of(cost, placements_[i].tokens) / placements_[i].prefill.length();
    });
    for (std::size_t j = 0; j < of(cost).size(); ++j) of(cost)[j] *= length(j);
  }
  of(Cost::kDecoded) = pile(decodes_, [&](std::size_t i) { return presence_[i]; });
  of(Cost::kContext) = context(presence_);
  for (std::size_t j = 0; j < best.decoding.size(); ++j) {
    of(Cost::kDecoded)[j] *= best.decoding[j];
    of(Cost::kContext)[j] *= best.decoding[j];
    of(Cost::kPass).push_back(std::max(best.decoding[j], stalls_ || load[0][j] == 0 ? best.in_prefill[j] : 0));
  }
}

PowerCurve Schedule::rate(Cost cost, Interval range, const PowerCurve* gain) const {
  const Values& amounts = amounts_.at(static_cast<std::size_t>(cost));
  std::size_t j = std::max<std::ptrdiff_t>(std::ranges::upper_bound(edges_, range.start) - edges_.begin() - 1, 0);
  PowerCurve curve;
  curve.step(edges_[j] - 1, 0);
  for (; j < amounts.size() && edges_[j] < range.end; ++j) {
    const double factor = gain != nullptr ? gain->energy(edges_[j], edges_[j + 1]) / length(j) : 1;
    curve.step(edges_[j], factor * amounts[j] / length(j));
  }
  curve.step(edges_[j], 0);
  return curve;
}

double Schedule::total(Cost cost) const {
  const Values& amounts = amounts_.at(static_cast<std::size_t>(cost));
  return std::accumulate(amounts.begin(), amounts.end(), 0.0);
}

}  // namespace truewatt
