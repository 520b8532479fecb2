#include "report/outcome_report.hpp"

#include <sstream>

#include "report/bench_report.hpp"
#include "report/json/result_json.hpp"
#include "report/sweep_report.hpp"
#include "report/text/result_text.hpp"

namespace truewatt {

std::string render_outcome(const Outcome& outcome, const Style& style) {
  if (const auto* sweep = std::get_if<SweepResult>(&outcome)) return render_sweep(*sweep, style);
  if (const auto* bench = std::get_if<BenchResult>(&outcome)) return render_bench(*bench, style);
  return render_result(std::get<Result>(outcome), style);
}

void write_outcome_json(const Outcome& outcome, std::ostream& out) {
  if (const auto* sweep = std::get_if<SweepResult>(&outcome)) return write_sweep_json(*sweep, out);
  if (const auto* bench = std::get_if<BenchResult>(&outcome)) return write_bench_json(*bench, out);
  write_result_json(std::get<Result>(outcome), out);
}

std::string json_of(const Outcome& outcome) {
  std::ostringstream json;
  write_outcome_json(outcome, json);
  return std::move(json).str();
}

}  // namespace truewatt
