#pragma once

#include <string>
#include "core/results/result.hpp"
#include "report/html/html_page.hpp"
#include "report/html/html_report.hpp"

namespace truewatt {

// One for each schema.
void add_result(HtmlPage& page, const HtmlReport& report, const nlohmann::json& result);
void add_bench(HtmlPage& page, const HtmlReport& report, const nlohmann::json& bench);
void add_sweep(HtmlPage& page, const std::string& source, const nlohmann::json& sweep);
void add_profile(HtmlPage& page, const std::string& source, const nlohmann::json& profile);

/// The part of a result that is about requests, if it has one.
void add_bill(HtmlPage& page, const nlohmann::json& result);

/// The part of a job's result that is about its ranks, if it has several.
void add_ranks(HtmlPage& page, const nlohmann::json& result);

/// Nothing if the report has no baseline.
void add_versus(HtmlPage& page, const HtmlReport& report, const nlohmann::json& result);
/// Nothing if the figure has no account of its sources.
void add_budget(HtmlPage& page, const std::string& subject, const nlohmann::json& figure);
void add_conditions(HtmlPage& page, const nlohmann::json& result);
/// Of the host and the devices in the total. The labels are always the same, and in the same order.
HtmlPage::Lines conditions_in(const nlohmann::json& result);

HtmlPage::Grid region_grid(const nlohmann::json& result);
HtmlPage::Grid device_grid(const nlohmann::json& result);
/// Whether they overlap, or reach past its time or its devices. Then none has a share of it.
bool regions_exceed_total(const nlohmann::json& result);

/// From the six terms as JSON has them.
SensorModel model_in(const nlohmann::json& terms);

}  // namespace truewatt
