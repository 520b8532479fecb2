#include <fmt/format.h>
#include <algorithm>
#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/data/power_curve.hpp"
#include "core/formats/facts.hpp"
#include "report/html/html_sections.hpp"
#include "report/sweep_report.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {
namespace {

using Json = nlohmann::json;

std::string audit_summary(const std::vector<const Json*>& benchmarks) {
  std::vector<std::string> failed;
  for (const Json* benchmark : benchmarks) {
    for (const Json& check : items_at(*benchmark, "/audit")) {
      const std::string name = json_string(check, "/check");
      if (json_at(check, "/passed") != true && std::ranges::count(failed, name) == 0) failed.push_back(name);
    }
  }
  return failed.empty() ? "passed" : "FAILED: " + join(failed, ", ");
}

std::vector<const Json*> benchmarks_in(const Json& result) {
  std::vector<const Json*> all;
  for (const Json& one : items_at(result, "/benchmarks")) all.push_back(&one);
  return all.empty() ? std::vector{&result} : all;
}

std::string latency_at(const Json& benchmark, const std::string& path) {
  std::vector<std::string> parts;
  for (const auto& [label, key] : {std::pair{"p50 ", "/median_s"}, {"p95 ", "/p95_s"}, {"p99 ", "/p99_s"}}) {
    if (const std::string time = time_cell(json_at(benchmark, path + key)).text; !time.empty())
      parts.push_back(label + time);
  }
  return join(parts, ", ");
}

std::string within_limits_of(const Json& benchmark) {
  const std::string share = percent_cell(json_at(benchmark, "/within_limits/request_share")).text;
  const std::string each = energy_cell(json_at(benchmark, "/within_limits/per_token")).text;
  return share.empty() ? ""
                       : share + " of the requests" + (each.empty() ? "" : "; " + each + " per output token of those");
}

HtmlPage::Lines benchmark_lines(const Json& one) {
  HtmlPage::Lines lines;
  const std::string each = json_at(one, "/requests").is_object() ? "Per request" : "Per iteration";
  for (const auto& [label, path] :
       {std::pair<std::string, std::string>{"Per token", "/per_token"}, {each, "/per_iteration"}}) {
    const std::string marginal = energy_cell(json_at(one, path + "/marginal")).text;
    lines.emplace_back(
        label, energy_cell(json_at(one, path + "/gross")).text + (marginal.empty() ? "" : "; above idle " + marginal));
  }
  lines.insert(lines.end(), {{"Time", time_cell(json_at(one, "/duration_s")).text},
                             {"Tokens a second", count_cell(json_at(one, "/tokens_per_s")).text},
                             {"First token", latency_at(one, "/time_to_first_token")},
                             {"Later tokens", latency_at(one, "/time_per_output_token")},
                             {"Within limits", within_limits_of(one)},
                             {"Audit", audit_summary({&one})}});
  return lines;
}

void add_audit_and_trials(HtmlPage& page, const Json& one, const std::string& of) {
  std::vector<HtmlPage::Row> rows;
  for (const Json& check : items_at(one, "/audit"))
    rows.push_back({json_string(check, "/check"), json_at(check, "/passed") == true ? "passed" : "FAILED",
                    json_string(check, "/detail")});
  page.section("Audit" + of);
  page.table({"Check", "Result", "Evidence"}, rows);
  rows.clear();
  for (const Json& trial : items_at(one, "/trials")) {
    rows.push_back({count_cell(rows.size() + 1), count_cell(json_at(trial, "/iterations")),
                    time_cell(json_at(trial, "/duration_s")), energy_cell(json_at(trial, "/gross")),
                    energy_cell(json_at(trial, "/marginal")), count_cell(json_at(trial, "/temperature_c")),
                    json_at(trial, "/throttled") == true ? "throttled" : ""});
  }
  page.section("Trials" + of);
  page.table({"Trial", "Iterations", "Time", "Energy", "Above idle", "\u00b0C", "Note"}, rows);
}

std::string label_of_point(const Json& point) {
  SweepPoint known;
  for (const char* key : {"power_limit_w", "sm_clock_mhz", "memory_clock_mhz", "concurrency", "request_rate"}) {
    if (const auto value = json_number(point, std::string("/") + key)) known.settings[key] = *value;
  }
  from_facts(json_texts(point, "/parameters"), known.parameters);
  return describe_point(known);
}

std::string point_with_energy(const Json& point) {
  return point.is_object() ? fmt::format("{}: {}, {} slower than the fastest", label_of_point(point),
                                         energy_cell(point).text, percent_cell(json_at(point, "/slowdown")).text)
                           : "";
}

/// A line for each choice of the other settings.
void add_load_curve(HtmlPage& page, const std::string& load, const Json& points) {
  Json drawn = Json::array();
  for (Json point : points) {
    point["x"] = json_number(point, "/" + load).value_or(0);
    point["hollow"] = json_at(point, "/within_limits") == false;
    point.erase(load);
    point["line"] = label_of_point(point);
    drawn.push_back(std::move(point));
  }
  page.section("Energy per token against load", "Bars are 95% intervals. Hollow points miss the limits on latency.");
  page.figure("curve", "energy-against-load",
              {{"points", drawn}, {"across", load == "concurrency" ? "requests at a time" : "requests per second"}});
}

void add_step_response(HtmlPage& page, const Json& channel) {
  constexpr int kSteps = 300;
  const SensorModel model = model_in(json_at(channel, "/sensor_model"));
  const Json& times = items_at(channel, "/step_response/time_s");
  const double length_s =
      std::max({1.5 * (std::max(model.delay_s, 0.0) + model.window_s + 4 * model.lag_s), 1.5 * model.period_s, 0.01});
  Json fitted;
  for (int i = 0; i <= kSteps; ++i) {
    const double time = length_s * (1.25 * i / kSteps - 0.25);
    fitted.push_back({time, unit_step_response(model, json_string(channel, "/kind") == "counter", time)});
  }
  page.figure("step", "step-response",
              {{"fitted", fitted}, {"times", times}, {"shares", items_at(channel, "/step_response/share")}});
}

}  // namespace

void add_bench(HtmlPage& page, const HtmlReport& report, const Json& bench) {
  const bool has_tokens = json_at(bench, "/per_token").is_object();
  const std::string figure = energy_cell(json_at(bench, has_tokens ? "/per_token/gross" : "/per_iteration/gross")).text;
  const std::string label = json_string(bench, "/label");
  page.headline(label.empty() ? report.source : label, figure.empty() ? "No figure" : figure,
                fmt::format("Per {}, with its 95% interval", has_tokens ? "output token" : "iteration"), bench);
  HtmlPage::Lines lines = coverage_in(bench, items_at(bench, "/devices"), json_at(bench, "/tolerance"));
  std::ranges::move(benchmark_lines(bench), std::back_inserter(lines));
  for (const Json& pair : items_at(bench, "/comparisons")) {
    const auto percent = [&](const char* key) { return 100 * (json_number(pair, key).value_or(1) - 1); };
    lines.emplace_back(
        "Compared", fmt::format("{}: {:+.1f}% ({:+.1f}% to {:+.1f}%); {}", json_string(pair, "/b/label"),
                                percent("/ratio"), percent("/low"), percent("/high"), json_string(pair, "/verdict")));
  }
  page.facts(lines);
  page.warnings(bench);
  add_versus(page, report, bench);
  const std::vector<const Json*> all = benchmarks_in(bench);
  for (const Json* one : all) {
    const std::string name = shortened(json_string(*one, "/label"), 80);
    if (one != all.front()) {
      page.section(name);
      page.facts(benchmark_lines(*one));
    }
    add_audit_and_trials(page, *one, all.size() > 1 ? " of " + name : "");
  }
  add_budget(page, "the figure", json_at(bench, has_tokens ? "/per_token/gross" : "/per_iteration/gross"));
  add_conditions(page, bench);
}

void add_sweep(HtmlPage& page, const std::string& source, const Json& sweep) {
  const Json& best = json_at(sweep, "/best");
  page.headline(source,
                best.is_object() ? energy_cell(best).text + " at " + label_of_point(best) : "No point meets the limits",
                fmt::format("Per {}, with its 95% interval; the goal is {}", json_string(sweep, "/per"),
                            json_string(sweep, "/goal")),
                sweep);
  HtmlPage::Lines lines = coverage_in(sweep, items_at(sweep, "/benchmarks/0/devices"), json_at(sweep, "/tolerance"));
  lines.insert(lines.end(), {{"Best", point_with_energy(best)},
                             {"Within 5%", point_with_energy(json_at(sweep, "/best_within_5_percent"))}});
  for (const Json& phase : items_at(sweep, "/phases"))
    lines.emplace_back("Phase", json_string(phase, "/name") + " at " + point_with_energy(json_at(phase, "/best")));
  lines.insert(lines.end(),
               {{"Audit", audit_summary(benchmarks_in(sweep))}, {"To apply", json_string(sweep, "/apply")}});
  page.facts(lines);
  page.warnings(sweep);

  Json points = Json::array();
  std::vector<HtmlPage::Row> rows;
  for (const Json& point : items_at(sweep, "/points")) {
    std::vector<std::string> roles;
    for (const auto& [path, role] :
         {std::pair{"/best", "best"}, {"/best_within_5_percent", "best within 5%"}, {"/knee", "knee"}}) {
      if (point == json_at(sweep, path)) roles.emplace_back(role);
    }
    if (!energy_in(point) || !json_number(point, "/duration_s")) continue;
    points.push_back(point);
    points.back()["label"] = label_of_point(point);
    points.back()["roles"] = roles;
    rows.push_back({label_of_point(point), energy_cell(point, json_number(sweep, "/points/0/high_j")),
                    time_cell(json_at(point, "/duration_s")), percent_cell(json_at(point, "/slowdown")),
                    join(roles, ", ")});
  }
  if (points.empty()) return;
  if (const std::string load = json_string(sweep, "/load"); load == "request_rate" || load == "concurrency")
    add_load_curve(page, load, points);
  page.section("Energy against slowdown",
               "The line joins the points that no other beats on both counts. Bars are 95% intervals.");
  page.figure("pareto", "pareto", {{"points", points}});
  page.table({"Point", "Energy", "Time", "Slowdown", "Role"}, rows);
  rows.clear();
  for (const Json* one : benchmarks_in(sweep)) {
    for (const Json& check : items_at(*one, "/audit")) {
      if (json_at(check, "/passed") != true)
        rows.push_back({label_of_point(*one), json_string(check, "/check"), json_string(check, "/detail")});
    }
  }
  page.section("Audit", rows.empty() ? "Every check passed at every point." : "These checks failed.");
  if (!rows.empty()) page.table({"Point", "Check", "Evidence"}, rows);
}

void add_profile(HtmlPage& page, const std::string& source, const Json& profile) {
  const std::string device = json_string(profile, "/devices/0/name");
  page.headline(device.empty() ? source : device,
                describe_model(model_in(json_at(profile, "/channels/0/sensor_model"))),
                "The fitted model of " + json_string(profile, "/channels/0/id"), profile);
  page.warnings(profile);
  for (const Json& channel : items_at(profile, "/channels")) {
    const auto time = [&](const char* path) { return time_cell(json_at(channel, path)).text; };
    const std::string delay_sd = time("/delay_sd_s");
    page.section(json_string(channel, "/id"), json_at(channel, "/precise") == true ? "" : "This fit is only rough.");
    page.facts({{"Read from", json_string(channel, "/column")},
                {"Model", describe_model(model_in(json_at(channel, "/sensor_model")))},
                {"Delay", time("/sensor_model/delay_s") +
                              (delay_sd.empty() ? "" : ", with a standard deviation of " + delay_sd)},
                {"Gain, offset", fmt::format("{:.4g}, {:.3g} W", json_number(channel, "/sensor_model/gain").value_or(1),
                                             json_number(channel, "/sensor_model/offset_w").value_or(0))},
                {"Rise time", time("/response_s")},
                {"Blind for", percent_cell(json_at(channel, "/blind_share")).text},
                {"Shortest region that plain readings show", time("/shortest_raw_region_s")},
                {"Noise", power_cell(json_at(channel, "/noise_w")).text}});
    add_step_response(page, channel);
  }
}

}  // namespace truewatt
