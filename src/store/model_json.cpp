#include "store/model_json.hpp"

#include <nlohmann/json.hpp>

#include "core/base/error.hpp"

namespace truewatt {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SensorModel, period_s, window_s, lag_s, delay_s, gain, offset_w, fall_s)

std::string prior_to_json(const ModelPrior& prior) {
  const nlohmann::json json{{"source", name_of(prior.source)}, {"name", prior.name},
                            {"ranked", prior.ranked},          {"candidates", prior.candidates},
                            {"tolerance", prior.tolerance},    {"width_sd", prior.width_sd},
                            {"delay_sd_s", prior.delay_sd_s}};
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

ModelPrior prior_from_json(std::string_view text, const std::string& file) {
  try {
    const auto json = nlohmann::json::parse(text);
    ModelPrior prior{from_name<ModelSource>(json.at("source").get<std::string>()).value_or(ModelSource::kGuess),
                     json.at("name"),
                     json.at("candidates"),
                     json.at("ranked"),
                     json.at("tolerance"),
                     json.at("width_sd"),
                     json.at("delay_sd_s")};
    for (const SensorModel& model : prior.candidates) check_model(model, file);
    return prior;
  } catch (const nlohmann::json::exception&) {
    throw Error(file + ": a sensor model in it is damaged", "copy the file again");
  }
}

}  // namespace truewatt
