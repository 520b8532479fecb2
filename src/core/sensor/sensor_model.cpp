#include "core/sensor/sensor_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace truewatt {
namespace {

constexpr std::string_view kExample = "write terms like period=100ms,window=25ms,delay=-1ms,gain=0.95,offset=-1.3W";

double parse_ratio(std::string_view text, std::string_view what) {
  const auto parsed = leading_number(text);
  if (!parsed || !(parsed->rest.empty() || parsed->rest == "%")) {
    throw UsageError(fmt::format("{}: {} is not a number", what, quote(text)), std::string(kExample));
  }
  return parsed->rest.empty() ? parsed->number : parsed->number / 100;
}

void set_term(const std::string& key, std::string_view value, SensorModel& model, double& tolerance) {
  const std::string what = "sensor model term " + quote(key);
  if (key == "period") {
    model.period_s = parse_duration(value, what);
  } else if (key == "window") {
    model.window_s = parse_duration(value, what);
  } else if (key == "lag") {
    model.lag_s = parse_duration(value, what);
  } else if (key == "fall") {
    model.fall_s = parse_duration(value, what);
  } else if (key == "delay") {
    model.delay_s = parse_duration(value, what);
  } else if (key == "gain") {
    model.gain = parse_ratio(value, what);
  } else if (key == "offset") {
    model.offset_w = parse_watts(value, what);
  } else if (key == "tolerance") {
    tolerance = parse_ratio(value, what);
  } else {
    throw UsageError("unknown " + what, "use period, window, lag, fall, delay, gain, offset or tolerance");
  }
}

}  // namespace

SensorModel SensorModel::stretched(double factor) const {
  SensorModel result = *this;
  result.window_s *= factor;
  result.lag_s *= factor;
  result.fall_s *= factor;
  return result;
}

double SensorModel::unobserved_fraction(double spacing_s) const {
  // A lag averages noise as well as a window of twice its length does.
  return spacing_s > 0 ? std::max(0.0, 1 - (window_s + 2 * lag_s) / spacing_s) : 0;
}

double SensorModel::catch_up_s() const {
  return std::max(delay_s, 0.0) + period_s + window_s + std::max(lag_s, fall_s);
}

ModelPrior parse_model_terms(std::string_view terms) {
  ModelPrior prior{.source = ModelSource::kGiven};
  SensorModel model;
  std::set<std::string> seen;
  for (const std::string& term : split(terms, ',')) {
    const std::size_t equals = term.find('=');
    if (equals == std::string::npos) {
      throw UsageError(fmt::format("sensor model term {} has no value", quote(term)),
                       std::string(kExample) + "; a preset cannot be mixed with terms");
    }
    const std::string key = lower(trim(std::string_view(term).substr(0, equals)));
    if (!seen.insert(key).second) {
      throw UsageError(fmt::format("sensor model term {} is given twice", quote(key)), "give each term once");
    }
    set_term(key, std::string_view(term).substr(equals + 1), model, prior.tolerance);
  }
  check_model(model, "sensor model");
  if (prior.tolerance < 0 || prior.tolerance > 1) {
    throw UsageError("sensor model: tolerance must lie between 0 and 100%", "write it like tolerance=1%");
  }
  prior.candidates = {model};
  return prior;
}

std::string format_model_terms(const SensorModel& model) {
  std::vector<std::string> terms;
  const auto add_time = [&](std::string_view name, double seconds) {
    if (seconds != 0) terms.push_back(fmt::format("{}={:.4g}ms", name, seconds * 1e3));
  };
  add_time("period", model.period_s);
  add_time("window", model.window_s);
  add_time("lag", model.lag_s);
  add_time("fall", model.fall_s);
  add_time("delay", std::round(model.delay_s * 1e4) / 1e4);
  if (model.gain != 1) terms.push_back(fmt::format("gain={:.4g}", model.gain));
  if (model.offset_w != 0) terms.push_back(fmt::format("offset={:.3g}W", model.offset_w));
  return terms.empty() ? "delay=0ms" : join(terms, ",");
}

void check_model(const SensorModel& model, std::string_view origin) {
  constexpr double kLongest = 3600;
  constexpr double kShortest = 1e-6;
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw UsageError(fmt::format("{}: {}", origin, rule), std::string(kExample));
  };
  for (const double time : {model.period_s, model.window_s, model.lag_s, model.fall_s}) {
    require(time == 0 || (time >= kShortest && time <= kLongest),
            "period, window, lag and fall must be 0 or lie between 1 us and an hour");
  }
  require(model.fall_s == 0 || (model.lag_s > 0 && model.window_s == 0), "fall needs a lag, and no window");
  require(std::abs(model.delay_s) <= kLongest, "delay must be under an hour");
  require(model.gain >= 0.01 && model.gain <= 100, "gain must lie between 0.01 and 100");
  require(std::abs(model.offset_w) <= 1e6, "offset must be under 1 MW");
}

}  // namespace truewatt
