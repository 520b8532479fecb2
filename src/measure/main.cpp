// The C interface of libtruewatt-measure.so.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "analysis/analyze.hpp"
#include "core/base/error.hpp"
#include "measure/window.hpp"
#include "report/outcome_report.hpp"
#include "truewatt/measure.h"

struct truewatt_measurement {              // NOLINT(readability-identifier-naming): a C name
  std::optional<truewatt::Window> window;  // nothing for one that was read from files
  std::vector<std::string> devices;
  truewatt_running running{};
  std::optional<truewatt_total> total;
  std::string json;
  std::string text;
};

namespace {

thread_local std::string last_error;

/// No exception may reach C.
template <typename Work>
auto or_null(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const truewatt::Error& error) {
    last_error = error.with_remedy();
  } catch (const std::exception& error) {
    last_error = error.what();
  }
  return nullptr;
}

truewatt_total total_of(const truewatt::Result& result) {
  const auto& energy = result.total.energy;
  return {energy ? energy->best_j() : NAN,
          energy ? energy->low_j() : NAN,
          energy ? energy->high_j() : NAN,
          energy ? energy->raw_j : NAN,
          result.total.mean_w.value_or(NAN),
          result.window.length(),
          result.total.tolerance,
          energy && energy->resolved(),
          result.complete,
          result.simulated,
          static_cast<int>(result.warnings.size())};
}

void fill(truewatt_measurement& measurement, const truewatt::Outcome& outcome) {
  if (const auto* result = std::get_if<truewatt::Result>(&outcome)) measurement.total = total_of(*result);
  measurement.text = truewatt::render_outcome(outcome, {});
  measurement.json = truewatt::json_of(outcome);
}

bool has_result(truewatt_measurement* measurement) {
  return measurement != nullptr && (!measurement->json.empty() || truewatt_stop(measurement) != nullptr);
}

std::vector<std::string> strings_in(const char* const* list) {
  std::vector<std::string> strings;
  for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

}  // namespace

truewatt_measurement* truewatt_start(const char* const* options) {
  return or_null([&] {
    auto measurement = std::make_unique<truewatt_measurement>();
    measurement->window.emplace(strings_in(options), truewatt::Window::Edges::kAtRest);
    measurement->devices = measurement->window->counted_devices();
    return measurement.release();
  });
}

truewatt_measurement* truewatt_analyze(const char* const* paths, const char* const* options) {
  return or_null([&] {
    auto measurement = std::make_unique<truewatt_measurement>();
    fill(*measurement, truewatt::analyze(strings_in(paths), strings_in(options)));
    return measurement.release();
  });
}

const truewatt_total* truewatt_stop(truewatt_measurement* measurement) {
  if (measurement == nullptr) return nullptr;  // the error of truewatt_start stands
  return or_null([&] {
    if (measurement->window && measurement->json.empty()) fill(*measurement, measurement->window->result());
    if (!measurement->total) throw truewatt::Error("a benchmark or a sweep has no total", "read its JSON");
    return &*measurement->total;
  });
}

const char* truewatt_json(truewatt_measurement* measurement) {
  return has_result(measurement) ? measurement->json.c_str() : nullptr;
}

const char* truewatt_text(truewatt_measurement* measurement) {
  return has_result(measurement) ? measurement->text.c_str() : nullptr;
}

const truewatt_running* truewatt_so_far(truewatt_measurement* measurement, const char* device) {
  if (measurement == nullptr) return nullptr;
  return or_null([&] {
    if (!measurement->window) throw truewatt::Error("this measurement was read from files", "read its result");
    const auto& ids = measurement->devices;
    if (device != nullptr && std::find(ids.begin(), ids.end(), device) == ids.end()) {
      throw truewatt::Error(fmt::format("there is no device '{}' in the total", device),
                            fmt::format("use one of {}", fmt::join(ids, ", ")));
    }
    const auto now = device != nullptr ? measurement->window->so_far(device) : measurement->window->so_far();
    const truewatt::Energy& energy = now.energy;
    measurement->running = {energy.best_j(), energy.low_j(), energy.high_j(), now.watts, now.duration_s, now.simulated};
    return &measurement->running;
  });
}

const char* truewatt_device(const truewatt_measurement* measurement, int index) {
  if (measurement == nullptr || index < 0 || index >= std::ssize(measurement->devices)) return nullptr;
  return measurement->devices[index].c_str();
}

void truewatt_free(truewatt_measurement* measurement) { delete measurement; }

const char* truewatt_error() { return last_error.c_str(); }
