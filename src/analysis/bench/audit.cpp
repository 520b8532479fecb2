#include "analysis/bench/audit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

class Auditor {
 public:
  Auditor(const Measurement& recording, const BenchResult& whole, const Benchmark& benchmark,
          const std::vector<TrialStudy>& studies)
      : recording_(recording), whole_(whole), benchmark_(benchmark), studies_(studies) {
    for (std::size_t i = 0; i < benchmark.devices.size(); ++i) {
      if (benchmark.devices[i].in_total) counted_.push_back(i);
    }
  }

  [[nodiscard]] AuditCheck state() const {
    constexpr double kMostClockChange = 0.05;  // boost clocks move by a few steps with temperature
    std::vector<std::string> found;
    std::vector<std::string> faults;
    const bool has_gpu =
        std::ranges::any_of(counted_, [&](std::size_t i) { return device(i).kind == DeviceKind::kGpu; });
    for (const std::size_t i : counted_) {
      if (has_gpu ? device(i).kind != DeviceKind::kGpu : device(i).kind == DeviceKind::kMemory) continue;
      const Interval limit = range_of(i, Quantity::kPowerLimit, &StatusSummary::least);
      const Interval clock = range_of(i, Quantity::kCoreClock, &StatusSummary::most);
      const std::string& driver = device(i).driver;
      const std::optional<double> usual = device(i).limits.default_w;
      if (driver.empty() || !usual || limit.length() < 0 || clock.length() < 0) {
        faults.push_back(device(i).id + " does not report its driver, clock and both limits");
      } else if (limit.length() > 0) {
        faults.push_back(fmt::format("{}'s limit moved between {:g} and {:g} W", device(i).id, limit.start, limit.end));
      } else if (has_gpu && clock.length() > kMostClockChange * clock.end) {
        faults.push_back(
            fmt::format("{}'s clock differed between trials, {:g}-{:g} MHz", device(i).id, clock.start, clock.end));
      } else {
        const std::string own =
            fmt::format("driver {}, {:g} MHz, limit {:g} W (default {:g} W)", driver, clock.end, limit.end, *usual);
        if (std::ranges::count(found, own) == 0) found.push_back(own);
      }
    }
    return {"state", faults.empty(), join(faults.empty() ? found : faults, "; ")};
  }

  [[nodiscard]] AuditCheck warm() const {
    Interval time;
    for (const event::WarmUp& event : recording_.events_of<event::WarmUp>()) {
      if (event.time.end <= benchmark_.trials.front().time.start && event.time.length() > time.length())
        time = event.time;
    }
    std::vector<std::string> ids;
    for (const std::size_t i : counted_) ids.push_back(device(i).id);
    const std::optional<bool> levelled = is_warm(recording_, ids, time);
    const std::string length = format_duration(time.length());
    constexpr double kNoTimeS = 1e-3;
    if (time.length() < kNoTimeS) return {"warm", false, "the warm-up was skipped"};
    if (!levelled) return {"warm", false, "no device reports a temperature; the warm-up took " + length};
    return {"warm", *levelled,
            *levelled ? fmt::format("level after {}; {:.0f} C in the first trial", length,
                                    benchmark_.trials.front().temperature_c.value_or(0))
                      : "not seen to level off in " + length + "; allow a longer --warm-up"};
  }

  [[nodiscard]] AuditCheck idle() const {
    const auto watts = [](const std::optional<Energy>& idle) { return idle ? format_watts(idle->best_j()) : "none"; };
    std::string detail = "bare: " + watts(whole_.bare_idle);
    if (whole_.is_server || whole_.loaded_idle) detail += ", loaded: " + watts(whole_.loaded_idle);
    const bool passed = whole_.bare_idle && (!whole_.is_server || whole_.loaded_idle);
    if (!passed) {
      detail += whole_.is_server && whole_.loaded_idle ? "; start the server with --setup to have both"
                                                       : "; a device was not at rest, or no time was given for that";
    }
    return {"idle", passed, detail};
  }

  /// A server's iterations are its decoding steps.
  [[nodiscard]] AuditCheck length() const {
    double least_s = kForever;
    double fewest = kForever;
    bool passed = true;
    for (const Trial& trial : benchmark_.trials) {
      const double iterations = whole_.is_server ? trial.output_tokens : trial.iterations;
      const bool would_fit = trial.duration_s * protocol::kIterations <= protocol::kIterationsWithinS * iterations;
      passed = passed && trial.duration_s >= protocol::kTrialS && iterations > 0 &&
               (iterations >= protocol::kIterations || !would_fit);
      least_s = std::min(least_s, trial.duration_s);
      fewest = std::min(fewest, iterations);
    }
    return {"length", passed,
            fmt::format("each trial had at least {} and {:.0f} {}{}{}", format_duration(least_s), fewest,
                        whole_.is_server ? "output token" : "iteration", fewest == 1 ? "" : "s",
                        passed ? "" : "; 5 s and 32 are needed")};
  }

  [[nodiscard]] AuditCheck trials() const {
    bool passed = studies_.size() >= protocol::kTrials;
    std::string detail =
        fmt::format("{}, with random pauses between them{}", studies_.size(), passed ? "" : ", where 4 are needed");
    if (std::ranges::any_of(studies_, &TrialStudy::part_time)) {
      const int shifts = std::ranges::min(benchmark_.trials, {}, &Trial::phase_shifts).phase_shifts;
      passed = passed && shifts >= static_cast<int>(protocol::kPhaseShifts);
      detail += fmt::format(", each with {} of 8 phase shifts for a part-time sensor", shifts);
    }
    if (benchmark_.server && !benchmark_.server->failures.empty()) {
      passed = false;
      detail += "; some requests failed, and their energy is counted but not their tokens";
    }
    return {"trials", passed, detail};
  }

  [[nodiscard]] AuditCheck source() const {
    std::set<std::string> notes;
    bool passed = true;
    for (const TrialStudy& study : studies_) {
      passed = passed && study.result.complete;
      if (!study.result.complete) notes.insert("a device was not read throughout");
      for (const std::size_t i : counted_) {
        const Track* counter = recording_.find(device(i).id, Quantity::kEnergy);
        const auto warned = [&](WarningCode code) {
          return std::ranges::any_of(study.result.warnings,
                                     [&](auto& w) { return w.code == code && w.subject == counter->channel.id; });
        };
        if (counter == nullptr) {
          notes.insert("power readings, where there is no counter");
        } else if (warned(WarningCode::kCounterRestart)) {
          passed = false;
          notes.insert(counter->channel.id + " restarted");
        } else if (study.result.devices[i].channel == counter->channel.id) {
          notes.insert("energy counter");
        } else {
          passed = passed && (warned(WarningCode::kChannelsDisagree) || warned(WarningCode::kDeadCounter));
          notes.insert("power readings, as " + counter->channel.id + " was unsound or too coarse");
        }
      }
    }
    return {"source", passed, join({notes.begin(), notes.end()}, "; ")};
  }

  [[nodiscard]] AuditCheck spread() const {
    if (studies_.size() < 2 || !benchmark_.per_iteration)
      return {"spread", false, "an interval needs two trials with work done"};
    const Energy& gross = (benchmark_.per_token ? *benchmark_.per_token : *benchmark_.per_iteration).gross;
    const auto percent = [&](double joules) { return significant(100 * joules / std::max(gross.best_j(), 1e-300), 2); };
    return {"spread", true,
            fmt::format("\u00b1{}% at 95%; the trials' spread alone gives \u00b1{}%", percent(gross.max_deviation_j()),
                        percent(gross.independent_j()))};
  }

  [[nodiscard]] AuditCheck boundary() const {
    if (std::ranges::count(whole_.warnings, WarningCode::kRemoteServer, &Warning::code) > 0)
      return {"boundary", false, "the server is not on the measured machine"};
    std::vector<std::string> ids;
    for (const std::size_t i : counted_) ids.push_back(device(i).id);
    const Result& setting = whole_.setting;
    return {"boundary", true,
            fmt::format("{}, {} {}", name_of(setting.boundary),
                        setting.scaling.is_scaled() ? "scaled from"
                        : setting.simulated         ? "simulated on"
                                                    : "measured on",
                        join(ids, ", "))};
  }

 private:
  [[nodiscard]] const Device& device(std::size_t i) const { return benchmark_.devices[i].device; }

  /// From the least `lower` of any trial to the highest value; of negative length if it was not read.
  [[nodiscard]] Interval range_of(std::size_t device, Quantity quantity, double StatusSummary::*lower) const {
    Interval range{kForever, -kForever};
    for (const TrialStudy& study : studies_) {
      const auto& status = study.result.devices[device].status;
      if (status.contains(quantity))
        range = {std::min(range.start, status.at(quantity).*lower), std::max(range.end, status.at(quantity).most)};
    }
    return range;
  }

  const Measurement& recording_;
  const BenchResult& whole_;
  const Benchmark& benchmark_;
  const std::vector<TrialStudy>& studies_;
  std::vector<std::size_t> counted_;
};

}  // namespace

std::vector<AuditCheck> audit(const Measurement& recording, const BenchResult& whole, const Benchmark& benchmark,
                              const std::vector<TrialStudy>& studies) {
  const Auditor a(recording, whole, benchmark, studies);
  return {a.state(), a.warm(), a.idle(), a.length(), a.trials(), a.source(), a.spread(), a.boundary()};
}

}  // namespace truewatt
