#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/plot/power_bins.hpp"

namespace truewatt {

/// Mean power over one step of a picture.
struct PlotStep {
  Interval time;
  double watts = 0;
  Interval band_w;
  double raw_w = 0;
  Interval extremes_w;  ///< among the steps and readings that it merges
};

/// One chart. Time that no device was read in has no step.
struct PlotPanel {
  std::vector<PlotStep> steps;
  bool hides_swings = false;  ///< so its extremes must be drawn too

  /// What the axis must reach.
  [[nodiscard]] double peak_w() const;
};

/// When one region ran.
struct PlotStrip {
  std::string name;
  std::string figure;
  std::vector<Interval> spans;  ///< in order, and apart

  /// The share of the time between successive edges in which it ran.
  [[nodiscard]] std::vector<double> coverage(const std::vector<double>& edges) const;
};

/// What a picture of power over time shows, whatever it is drawn on. It points into its result.
struct PowerPlot {
  struct Subject {
    std::string label;
    DrawnDevices devices;
  };
  std::string title;  ///< empty for no heading
  std::string summary;
  std::vector<std::string> stamps;  ///< such as "SIMULATED"; they are drawn with or without a heading
  Interval time;
  std::vector<Subject> subjects;  ///< the total first
  std::vector<PlotStrip> strips;
  std::vector<std::string> notes;
};

struct PlotChoices {
  std::optional<std::string> title;  ///< by default the command or the file
  bool total_only = false;
};

/// `result` must have its curves and tracks. Throws an Error if it is a snapshot.
PowerPlot plot_of(const Result& result, const PlotChoices& choices = {});

std::vector<double> edges_across(Interval time, std::size_t steps);
PlotPanel panel_between(const DrawnDevices& devices, const std::vector<double>& edges);
/// With the curves' own steps, if there are no more than `most_steps`.
PlotPanel finest_panel(const DrawnDevices& devices, Interval time, std::size_t most_steps);

}  // namespace truewatt
