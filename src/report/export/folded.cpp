#include <fmt/format.h>
#include "core/base/text.hpp"
#include "report/export/traces.hpp"

namespace truewatt {

void write_folded(const Result& result, std::ostream& out) {
  for (const auto& [path, joules] : result.stacks) {
    std::vector<std::string> frames;
    if (result.simulated) frames.emplace_back("(simulated)");
    if (path.empty()) frames.emplace_back("(outside regions)");
    for (const std::string& name : path)
      std::ranges::replace(frames.emplace_back(name.empty() ? "(unnamed)" : printable(name)), ';', ',');
    // The first line is always there, since the file is known by it.
    if (path.empty() || joules >= 1e-6) out << fmt::format("{} {:.0f}\n", join(frames, ";"), joules * 1e6);
  }
}

}  // namespace truewatt
