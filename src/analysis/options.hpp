#pragma once

#include <string>
#include <vector>

#include <map>
#include "core/base/option.hpp"
#include "core/data/selection.hpp"
#include "estimate/options.hpp"
#include "importers/log_options.hpp"

namespace truewatt {

/// A setting for the file of this name, or without one, for a default choice of files.
template <typename Value>
using PerFile = std::map<std::string, Value>;

struct InputOptions {
  LogOptions log;
  std::string regions_file;
  std::string requests_file;
  std::vector<std::string> trace_gpus;
  std::string sensor_model;  ///< a preset, a profile file or terms; empty for none
  PerFile<double> shifts;
  PerFile<TimeZone> zones;
  PerFile<std::string> encodings;
  bool align = false;
  bool is_for_period = false;  ///< so requests may reach past the readings
};

struct AnalysisOptions {
  std::string from;  ///< spelled as the measurement spells times; empty for its start
  std::string to;
  Selection selection;
  std::vector<std::string> each;  ///< region names that get a figure per occurrence
  bool curve = false;
  double curve_step_s = 0;       ///< 0 for one that suits the sensor
  std::size_t curve_budget = 0;  ///< if set, steps get longer until all devices have about this many together
  bool is_for_picture = false;   ///< so a job, whose nodes are drawn together, gets fewer steps and even ones
  bool curve_cut_at_regions = true;
  std::size_t nodes_with_tracks = 0;  ///< the first so many
  bool stacks = false;
  bool one_thread = false;
  Effort effort = Effort::kFull;
  bool thorough = false;                    ///< never Effort::kFast, however many nodes a job has
  std::map<std::string, double> resting_w;  ///< by device, for a bill whose own readings are never at rest
  std::vector<std::string> waiting;         ///< regions in which a job's ranks wait, besides the MPI calls
};

/// All that `analyze` can be told.
struct FileOptions {
  InputOptions input;
  AnalysisOptions analysis;
  bool as_timeline = false;  ///< take an experiment's recording as any other
};

void bind_selection(Options& options, Selection& selection);
void bind_sensor_model(Options& options, std::string& spec);
void bind_log(Options& options, InputOptions& input);
void bind_analysis(Options& options, FileOptions& files);

}  // namespace truewatt
