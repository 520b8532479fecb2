#pragma once

#include <optional>
#include <string>
#include <vector>
#include "core/results/bench_result.hpp"

namespace truewatt {

/// What a page is made from.
struct HtmlReport {
  /// An earlier result, to show beside this one.
  struct Baseline {
    std::string json;
    const Result* detail = nullptr;
    Comparison comparison;  ///< in which it is A
  };
  std::string source;
  std::string json;                   ///< of a result, benchmark, sweep or profile
  const Result* detail = nullptr;     ///< the same result with its curves, tracks and stacks
  std::vector<std::string> findings;  ///< a few sentences, which stand right below the figure
  std::optional<Baseline> baseline;
};

/// One self-contained page. Throws an Error.
std::string render_html(const HtmlReport& report);

}  // namespace truewatt
