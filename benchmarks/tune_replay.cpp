// Tunes simulated jobs. Each line of input is a job as JSON, and each line of output its receipt.
#include <iostream>
#include <nlohmann/json.hpp>

#include "tune/simulation.hpp"

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    const nlohmann::json asked = nlohmann::json::parse(line);
    truewatt::SimulatedJob job{{},
                               asked.value("idle_w", 0.0),
                               {0.1, asked.value("window_s", 0.1)},
                               asked["noise"],
                               asked.value("drift", 0.0),
                               asked["seed"],
                               asked.value("unevenness", 0.0)};
    for (const nlohmann::json& part : asked["parts"]) {
      auto& own = job.parts.emplace_back(truewatt::SimulatedJob::Part{{}, part["steps"], part.value("name", 0)});
      for (const nlohmann::json& points : part["cards"]) {
        own.cards.emplace_back();
        for (const nlohmann::json& point : points) own.cards.back().points.push_back({point[0], point[1], point[2]});
      }
    }
    const truewatt::Receipt receipt = tune_simulated(job, asked.value("limit", 0.05));
    const auto truth = receipt.truth.value_or(truewatt::Receipt::Truth{});
    nlohmann::json out{{"saved", truth.saved},
                       {"slowdown", truth.slowdown},
                       {"told", {receipt.saved.low, receipt.saved.fraction, receipt.saved.high}},
                       {"told_slowdown", {receipt.slowdown.low, receipt.slowdown.fraction, receipt.slowdown.high}},
                       {"settings", nlohmann::json::array()}};
    for (const auto& phase : receipt.phases) out["settings"].push_back(phase.setting);
    std::cout << out << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
