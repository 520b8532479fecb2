#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/input.hpp"
#include "analysis/options.hpp"
#include "experiment/load.hpp"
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

struct CharacterizeArguments {
  std::string log;  ///< empty for a live sensor
  InputOptions input;
  std::string reference;
  std::string trust;
  RecordOptions record;
  std::string simulate;
  LoadChoice load;
  double duration_s = 55;
  bool no_save = false;
  std::string json;
};
int characterize_command(const CharacterizeArguments& arguments);

struct LoadArguments {
  LoadChoice load;
  double busy_s = 1;
  double rest_s = 0;
  double lead_s = 0;
  std::size_t count = 1;
  bool irregular = false;
  std::string regions;
};
int load_command(const LoadArguments& arguments);

struct MarkArguments {
  std::string edge;  ///< "begin" or "end"
  std::string name;
};
int mark_command(const MarkArguments& arguments);

/// Parses the command line, runs the command and reports its errors. Returns the exit status.
int run_program(int argc, char** argv);

}  // namespace truewatt
