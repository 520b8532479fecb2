#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/input.hpp"
#include "analysis/options.hpp"
#include "record/recorder.hpp"

namespace truewatt {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;
/// `run` keeps the low statuses for its command.
constexpr int kRunFailure = 125;

struct RunArguments {
  std::vector<std::string> command;
  RecordOptions record;
  AnalysisOptions analysis;
  std::string simulate;
  std::string sensor_model;
  std::string json;
};
int run_command(const RunArguments& arguments);

struct AnalyzeArguments {
  std::string file;
  InputOptions input;
  AnalysisOptions analysis;
  std::string json;
};
int analyze_command(const AnalyzeArguments& arguments);

struct ExportArguments {
  AnalyzeArguments source;
  std::string output = "-";
  std::size_t median = 1;
};
int export_command(const ExportArguments& arguments);

/// Parses the command line, runs the command and reports its errors. Returns the exit status.
int run_program(int argc, char** argv);

}  // namespace truewatt
