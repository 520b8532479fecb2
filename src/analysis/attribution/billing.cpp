#include "analysis/attribution/billing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/device/channel_study.hpp"
#include "core/base/statistics.hpp"
#include "estimate/identify/choose_model.hpp"
#include "estimate/requests/prices.hpp"

namespace truewatt {
namespace {

// At 95%, as shares of a request's energy. Set against the servers of benchmarks/evidence/serving.py.
constexpr double kOfOwnWork = 0.04;
constexpr double kOfSharedWork = 0.08;
constexpr double kWithoutFirstToken = 0.25;
constexpr double kOfEstimatedTokens = 0.5;

/// `read` gets the parts of the window that the device which was read longest speaks for.
PriceFit fit_devices(const Traffic& traffic, const Measurement& measurement, const Result& result,
                     std::map<std::string, double>& resting_w, std::vector<Interval>& read) {
  PriceFit sum;
  double longest_s = -1;
  for (const DeviceResult& device : result.devices) {
    const ChannelResult* channel = result.channel_of(device);
    if (!device.in_total || channel == nullptr) continue;
    const Track& track =
        *std::ranges::find(measurement.tracks, device.channel, [](auto& one) { return one.channel.id; });
    const ChannelStudy study(measurement, device.device, track);
    const Interval covered = study.covered(result.window);
    const bool has_silences = !result.complete;
    if (const double read_s = covered.length() - (has_silences ? study.silent_s(covered) : 0); read_s > longest_s) {
      longest_s = read_s;
      read = {covered};
      for (const Interval& silence : has_silences ? study.silences : std::vector<Interval>{}) {
        const Interval within = silence.within(read.back());
        read.push_back({within.end, std::exchange(read.back().end, within.start)});
      }
    }
    Witness witness{track.series.get(), study.rules, {channel->model}};
    if (!witness.rules.counter && !track.channel.model.is_trusted()) {
      std::ranges::copy(channel->alternative_models, std::back_inserter(witness.models));
      std::ranges::copy(plausible_filters(channel->model.period_s), std::back_inserter(witness.models));
    }
    if (resting_w.contains(device.device.id)) witness.resting_w = resting_w.at(device.device.id);
    const PriceFit fit = fit_prices(traffic, witness);
    if (fit.resting_w) resting_w[device.device.id] = *fit.resting_w;
    sum += fit;
  }
  return sum;
}

/// The amounts of all terms for some requests, with what else their interval needs.
struct Account {
  std::vector<double> amounts;
  double doubt_j = 0;  // of the sharing
  double guessed_j = 0;
  double unread_j = 0;  // the most that they used while no sensor was read
  double tokens = 0;
};

class Biller {
 public:
  Biller(const Measurement& measurement, const Result& result, const Energy& total,
         std::map<std::string, double>& resting_w)
      : window_(result.window),
        total_(total),
        traffic_(*measurement.requests),
        fit_(fit_devices(traffic_, measurement, result, resting_w, read_)),
        charges_(traffic_.charges(gain_of(fit_.busy, read_))),
        all_(empty_account()) {
    std::erase_if(charges_, [&](const Charge& one) {
      return one.request->time.end < window_.start || one.request->time.start >= window_.end;
    });
    std::ranges::sort(charges_, {}, &Charge::request);
    for (const Charge& charge : charges_) add(charge, all_);
    const PowerCurve gain = gain_of(fit_.at_rest, read_);
    outside_s_ = gain.energy(window_.start, window_.end);
    for (const Interval& busy : traffic_.busy) outside_s_ -= gain.energy(busy.start, busy.end);
    outside_s_ = std::max(outside_s_, 0.0);
    const double modelled_j = joules(all_, fit_.best) + outside_s_ * fit_.best[Traffic::kIdle];
    factor_ = modelled_j > 0 ? total.best_j() / modelled_j : 0;
    mismatch_ = std::abs(factor_ / result.scaling.factor() - 1);
    find_covariance();
  }

  Bill bill(std::shared_ptr<const Requests> requests) const {
    Bill bill{std::move(requests)};
    std::vector<std::vector<const Charge*>> of_tenant(bill.requests->tenants.size());
    bill.lines.reserve(charges_.size());
    for (const Charge& charge : charges_) {
      Account own = empty_account();
      add(charge, own);
      bill.lines.push_back({charge.request, energy_of(own).without_sources()});
      of_tenant[charge.request->tenant].push_back(&charge);
    }
    for (const auto& own : of_tenant) {
      if (!own.empty()) bill.tenants.push_back(tenant_of(own, *bill.requests));
    }
    std::ranges::stable_sort(bill.tenants, std::greater{}, [](auto& one) { return one.energy.joules; });
    bill.idle = price_of({{Traffic::kIdle, 1}}, 1).value_or(Energy{});
    bill.outside = charges_.empty() ? total_ : bill.idle.scaled(outside_s_);
    bill.outside.ceiling_j = total_.high_j();
    bill.outside.raw_j = all_.tokens > 0 ? 0 : total_.raw_j;
    for (std::size_t i = 0; i < traffic_.schedules.size(); ++i) bill.prices.push_back(prices_of(i, *bill.requests));
    return bill;
  }

  [[nodiscard]] bool has_hidden_cache() const {
    return std::ranges::any_of(traffic_.schedules, &Schedule::has_hidden_cache);
  }
  /// Whether power outside requests is well above idle, for a share of the total that matters.
  [[nodiscard]] bool has_other_work() const {
    double excess_j = 0;
    for (const auto& entry : fit_.at_rest)
      excess_j += std::max(entry.second.measured_j - entry.second.modelled_j * 1.5, 0.0);
    return excess_j > 0.01 * total_.best_j();
  }
  /// Whether the readings move much, and not with the requests.
  [[nodiscard]] bool explains_little() const {
    return fit_.misfit_w > std::max(0.7 * fit_.spread_w, 0.12 * fit_.busy_w);
  }

 private:
  using Terms = std::vector<std::pair<std::size_t, double>>;

  [[nodiscard]] Account empty_account() const { return {std::vector(traffic_.terms(), 0.0)}; }
  static double joules(const Account& account, const PriceList& prices) {
    return std::inner_product(prices.begin(), prices.end(), account.amounts.begin(), 0.0);
  }

  void add(const Charge& charge, Account& account) const {
    const Request& request = *charge.request;
    const std::size_t first = Traffic::term_of(charge.schedule, Cost::kPass);
    double own_j = 0;
    for (std::size_t i = 0; i < kCosts; ++i) {
      account.amounts[first + i] += charge.amounts.at(i);
      own_j += i > 0 ? charge.amounts.at(i) * fit_.best[first + i] : 0;
    }
    account.amounts[Traffic::kIdle] += charge.idle_s;
    const double shared_j = charge.idle_s * fit_.best[Traffic::kIdle] + charge.amounts[0] * fit_.best[first];
    const double misfit = fit_.busy_w > 0 ? fit_.misfit_w / fit_.busy_w : 1;
    const double unplaced =
        request.prefilled_at() && !traffic_.schedules[charge.schedule].has_hidden_cache() ? 0 : kWithoutFirstToken;
    account.doubt_j += std::hypot(kOfOwnWork * own_j + kOfSharedWork * shared_j,
                                  std::hypot(kZ95 * misfit, unplaced) * (own_j + shared_j));
    account.guessed_j += request.estimated || charge.has_hidden_cache ? kOfEstimatedTokens * own_j : 0;
    const double inside_s = request.time.within(window_).length();
    account.unread_j +=
        fit_.busy_w * std::max(inside_s - is_read_.energy(request.time.start, request.time.end) - 1e-6, 0.0);
    const double within = request.time.length() > 0 ? inside_s / request.time.length() : 1;
    account.tokens += within * (request.tokens.input + request.tokens.output);
  }

  /// Of the prices, as far as they move energy between requests. Their sum is measured.
  void find_covariance() {
    const std::size_t terms = traffic_.terms();
    covariance_.assign(terms * terms, 0);
    for (PriceList draw : fit_.draws) {
      const double scale = joules(all_, draw) > 0 ? joules(all_, fit_.best) / joules(all_, draw) : 1;
      for (std::size_t i = 0; i < terms; ++i) draw[i] = scale * draw[i] - fit_.best[i];
      for (std::size_t i = 0; i < terms * terms; ++i)
        covariance_[i] += draw[i / terms] * draw[i % terms] / static_cast<double>(fit_.draws.size());
    }
  }

  /// With its share of the total's error.
  [[nodiscard]] Energy part_of_total(double modelled_j) const {
    Energy energy = total_.scaled(total_.best_j() > 0 ? std::max(factor_ * modelled_j, 0.0) / total_.best_j() : 0);
    energy.budget.add(ErrorSource::kRescaled, mismatch_ * energy.joules);
    energy.raw_j = 0;
    return energy;
  }

  [[nodiscard]] Energy energy_of(const Account& account) const {
    const std::vector<double>& amounts = account.amounts;
    double variance = 0;
    for (std::size_t i = 0; i < amounts.size(); ++i) {
      if (amounts[i] != 0)
        variance +=
            amounts[i] * std::inner_product(amounts.begin(), amounts.end(), &covariance_[i * amounts.size()], 0.0);
    }
    Energy energy = part_of_total(joules(account, fit_.best));
    // What one is charged too much, the others are charged too little. So one that has it all is sure.
    const double all_j = joules(all_, fit_.best);
    const double others = all_j > 0 ? std::max(1 - joules(account, fit_.best) / all_j, 0.0) : 0;
    energy.budget.add(ErrorSource::kPrices, factor_ * kZ95 * std::sqrt(std::max(variance, 0.0)));
    energy.budget.add(ErrorSource::kSharing, factor_ * others * account.doubt_j);
    energy.budget.add(ErrorSource::kTokenCount,
                      factor_ * (others * account.guessed_j + (1 - others) * (all_.guessed_j - account.guessed_j)));
    energy.raw_j = all_.tokens > 0 ? total_.raw_j * account.tokens / all_.tokens : 0;
    energy.budget.add_shift(ErrorSource::kUnreadTime, account.unread_j);
    energy.ceiling_j = total_.high_j() + account.unread_j;
    return energy;
  }

  [[nodiscard]] Bill::Tenant tenant_of(const std::vector<const Charge*>& charges, const Requests& requests) const {
    Bill::Tenant tenant{requests.tenants[charges.front()->request->tenant]};
    Account account = empty_account();
    for (const Charge* charge : charges) {
      add(*charge, account);
      const Request& request = *charge->request;
      if (request.time.end > window_.end) continue;
      ++tenant.requests;
      tenant.estimated += request.estimated ? 1 : 0;
      tenant.tokens += request.tokens;
    }
    tenant.energy = energy_of(account);
    return tenant;
  }

  /// Of these amounts of terms, per unit.
  [[nodiscard]] std::optional<Energy> price_of(const Terms& terms, double units) const {
    if (units <= 0) return std::nullopt;
    const auto under = [&](const PriceList& prices) {
      double sum = 0;
      for (const auto& [term, amount] : terms) sum += prices[term] * amount / units;
      return sum;
    };
    std::vector<double> draws;
    std::ranges::transform(fit_.draws, std::back_inserter(draws), under);
    Energy price = part_of_total(under(fit_.best));
    const double reach_j =
        std::max(under(fit_.best) - quantile(draws, 0.025), quantile(draws, 0.975) - under(fit_.best));
    price.budget.add(ErrorSource::kPrices, factor_ * reach_j + kOfOwnWork * price.joules);
    return price;
  }

  [[nodiscard]] Bill::Prices prices_of(std::size_t number, const Requests& requests) const {
    const Schedule& schedule = traffic_.schedules[number];
    const auto all_of = [&](Cost cost) { return std::pair(Traffic::term_of(number, cost), schedule.total(cost)); };
    double on_cached = 0;  // pairs of a new token and a cached one
    for (const Placement& one : schedule.placements()) on_cached += one.tokens.prefilled() * one.tokens.cached;
    const auto [attention, pairs] = all_of(Cost::kAttended);
    const int model = traffic_.models[number];
    return {model == Traffic::kOtherModels ? "(others)" : requests.models[model],
            price_of({all_of(Cost::kPrefilled), {attention, pairs - on_cached}}, schedule.total(Cost::kPrefilled)),
            price_of({all_of(Cost::kCached), {attention, on_cached}}, schedule.total(Cost::kCached)),
            price_of({all_of(Cost::kDecoded), all_of(Cost::kContext)}, schedule.total(Cost::kDecoded)),
            price_of({all_of(Cost::kPass)}, schedule.total(Cost::kPass))};
  }

  Interval window_;
  Energy total_;
  Traffic traffic_;
  std::vector<Interval> read_;
  PriceFit fit_;
  PowerCurve is_read_ = gain_of({}, read_);
  std::vector<Charge> charges_;
  Account all_;
  double outside_s_ = 0;
  double factor_ = 1;  // that makes the model's sum the measured one
  double mismatch_ = 0;
  std::vector<double> covariance_;
};

std::vector<Bill::LengthClass> by_length(const Bill& bill, Interval window, double TokenCounts::*length) {
  std::map<double, std::vector<const Bill::Line*>> classes;
  for (const Bill::Line& line : bill.lines) {
    const Request& request = *line.request;
    if (window.contains(request.time.start) && window.contains(request.time.end))
      classes[std::exp2(std::floor(std::log2(request.tokens.*length)))].push_back(&line);
  }
  std::vector<Bill::LengthClass> found;
  for (const auto& [least, lines] : classes) {
    Bill::LengthClass& one = found.emplace_back(Bill::LengthClass{least, 0, lines.size()});
    const double share = 1 / static_cast<double>(lines.size());
    std::vector<double> joules;
    for (const Bill::Line* line : lines) {
      one.mean_tokens += share * (line->request->tokens.*length);
      one.mean += line->energy.scaled(share);
      joules.push_back(line->energy.best_j());
    }
    std::tie(one.p10_j, one.p90_j) = std::pair(quantile(joules, 0.1), quantile(joules, 0.9));
  }
  return found;
}

}  // namespace

void add_bill(const Measurement& measurement, std::map<std::string, double> resting_w, Result& result) {
  if (!result.total.energy) return;
  const Biller biller(measurement, result, *result.total.energy, resting_w);
  Bill& bill = result.bill.emplace(biller.bill(measurement.requests));
  bill.resting_w = std::move(resting_w);
  bill.by_input = by_length(bill, result.window, &TokenCounts::input);
  bill.by_output = by_length(bill, result.window, &TokenCounts::output);
  if (const auto count = std::ranges::count_if(bill.lines, [](auto& line) { return line.request->estimated; })) {
    result.warnings.push_back(
        {WarningCode::kEstimatedTokens, "",
         fmt::format("the server gave no usage figures for {} of {} requests, so their tokens are estimated", count,
                     bill.lines.size()),
         "let streaming clients set stream_options.include_usage; for vLLM, give --enable-force-include-usage"});
  }
  if (biller.has_hidden_cache()) {
    result.warnings.push_back(
        {WarningCode::kCachedPrompts, "",
         "some prompts were answered too quickly for their length, so their cached tokens are estimated from that",
         "give cached_tokens; vLLM reports them with --enable-prompt-tokens-details, and SGLang with "
         "--enable-cache-report"});
  }
  if (biller.has_other_work()) {
    result.warnings.push_back({WarningCode::kNotAtRest, "", "the devices were at work while no request was in flight",
                               "give all requests, also those that cross the log's edges, with --from or --to"});
  }
  if (biller.explains_little()) {
    result.warnings.push_back({WarningCode::kModelMismatch, "",
                               "the requests explain little of how power moves, so their shares are rough",
                               "check that they and the readings have one clock, that none are missing, that "
                               "cached_tokens are given, and that "
                               "nothing else used the devices"});
  }
}

}  // namespace truewatt
