#pragma once

#include <optional>
#include <string>

namespace truewatt {

/// What a command can write. The first twelve are JSON.
enum class OutputKind {
  kResult,
  kBench,
  kSweep,
  kProfile,
  kComparison,
  kNodes,
  kSensors,
  kTop,
  kLimit,
  kRestore,
  kTune,
  kRuns,
  kHtml,
  kMarkdown,
  kCurve,
  kRegionTable,
  kTenantTable,
  kRequestTable,
  kRunTable,
  kFolded,
  kPerfetto,
  kLoadTimes,
  kPlot,
};

/// From how the file starts. Nothing if truewatt did not write it.
std::optional<OutputKind> kind_of_output(const std::string& path);

}  // namespace truewatt
