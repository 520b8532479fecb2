#pragma once

#include <string>
#include "core/results/result.hpp"
#include "report/html/html_page.hpp"

namespace truewatt {

// One for each schema.
void add_result(HtmlPage& page, const std::string& source, const nlohmann::json& result, const Result* detail);
void add_bench(HtmlPage& page, const std::string& source, const nlohmann::json& bench);
void add_sweep(HtmlPage& page, const std::string& source, const nlohmann::json& sweep);
void add_profile(HtmlPage& page, const std::string& source, const nlohmann::json& profile);

/// The part of a result that is about requests, if it has one.
void add_bill(HtmlPage& page, const nlohmann::json& result);

/// The part of a job's result that is about its ranks, if it has several.
void add_ranks(HtmlPage& page, const nlohmann::json& result);

/// From the six terms as JSON has them.
SensorModel model_in(const nlohmann::json& terms);

}  // namespace truewatt
