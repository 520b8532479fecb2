// The C interface of libtruewatt-measure.so.
#include <cmath>
#include <sstream>

#include "core/base/error.hpp"
#include "measure/window.hpp"
#include "report/json/result_json.hpp"
#include "report/text/result_text.hpp"
#include "truewatt/measure.h"

struct truewatt_measurement {  // NOLINT(readability-identifier-naming): a C name
  explicit truewatt_measurement(const std::vector<std::string>& settings)
      : window(settings, truewatt::Window::Edges::kAtRest) {}

  truewatt::Window window;
  truewatt_total total{};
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

void fill(truewatt_measurement& measurement) {
  const truewatt::Result& result = measurement.window.result();
  const auto& energy = result.total.energy;
  measurement.total = {energy ? energy->best_j() : NAN,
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
  std::ostringstream json;
  truewatt::write_result_json(result, json);
  measurement.text = truewatt::render_result(result, {});
  measurement.json = json.str();
}

}  // namespace

truewatt_measurement* truewatt_start(const char* const* options) {
  return or_null([&] {
    std::vector<std::string> settings;
    for (; options != nullptr && *options != nullptr; ++options) settings.emplace_back(*options);
    return new truewatt_measurement(settings);
  });
}

const truewatt_total* truewatt_stop(truewatt_measurement* measurement) {
  if (measurement == nullptr) return nullptr;  // the error of truewatt_start stands
  return or_null([&] {
    if (measurement->json.empty()) fill(*measurement);
    return &measurement->total;
  });
}

const char* truewatt_json(truewatt_measurement* measurement) {
  return truewatt_stop(measurement) == nullptr ? nullptr : measurement->json.c_str();
}

const char* truewatt_text(truewatt_measurement* measurement) {
  return truewatt_stop(measurement) == nullptr ? nullptr : measurement->text.c_str();
}

void truewatt_free(truewatt_measurement* measurement) { delete measurement; }

const char* truewatt_error() { return last_error.c_str(); }
