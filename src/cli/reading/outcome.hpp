#pragma once

#include <ostream>
#include <string>
#include <variant>
#include <vector>
#include "analysis/options.hpp"
#include "core/results/sweep_result.hpp"
#include "report/text/terminal.hpp"

namespace truewatt {

/// Whatever a set of files turns out to hold.
struct Outcome {
  /// Throws an Error.
  static Outcome of(const std::vector<std::string>& files, const InputOptions& input, const AnalysisOptions& options);
  [[nodiscard]] std::string text(const Style& style) const;
  void write_json(std::ostream& out) const;

  std::variant<Result, BenchResult, SweepResult> result;
};

}  // namespace truewatt
