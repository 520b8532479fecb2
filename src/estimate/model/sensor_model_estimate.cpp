#include "estimate/model/sensor_model_estimate.hpp"

#include <cmath>

#include "core/base/statistics.hpp"

namespace truewatt {

std::array<SensorModel, 4> SensorModelEstimate::sensitivity_points() const {
  const double log_width = kZ95 * width_sd;
  std::array<SensorModel, 4> models{model, model, model.stretched(std::exp(log_width)),
                                    model.stretched(std::exp(-log_width))};
  models[0].delay_s += kZ95 * delay_sd_s;
  models[1].delay_s -= kZ95 * delay_sd_s;
  return models;
}

}  // namespace truewatt
