#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/event.hpp"
#include "core/data/host_info.hpp"
#include "core/data/log_account.hpp"
#include "core/data/region.hpp"
#include "core/data/request.hpp"
#include "core/data/selection.hpp"
#include "core/data/series.hpp"
#include "core/data/warning.hpp"
#include "core/time/clock_text.hpp"

namespace truewatt {

struct Track {
  Channel channel;
  std::shared_ptr<const Series> series;
  std::size_t failed_reads = 0;
  std::shared_ptr<const Series>
      as_written;  ///< the power that a plain tool would add up, where `series` is made from it
};

/// The command that a recording measured.
struct CommandRun {
  std::vector<std::string> arguments;
  Interval time;
  std::optional<int> exit_status;  ///< absent if the recording stops before the command does
  bool from_rest = true;           ///< false for part of a program, which may have been at work just before and after
  double since_boot_s = 0;         ///< at time zero; the recordings of one node share this clock
  int stop_signal = 0;             ///< that asked it to stop early, whatever status it then gave

  /// Several commands have succeeded only if each has, and one unknown status leaves theirs unknown.
  void merge_exit_status(const CommandRun& other) {
    if (!other.exit_status || exit_status == 0) exit_status = other.exit_status;
  }
};

/// Raw readings and what is known about them, whether from a recording or from another tool's log.
struct Measurement {
  std::string file;
  std::string format;
  bool simulated = false;
  bool complete = true;  ///< false if its file is known to lack something, or to have been changed
  TimeAxis axis;
  HostInfo host;
  std::vector<Device> devices;
  std::vector<Track> tracks;
  std::optional<CommandRun> command;
  Regions regions;
  std::shared_ptr<const Requests> requests;  ///< null unless it is of a server whose requests are known
  std::optional<Plan> plan;                  ///< if it is of an experiment
  std::vector<Event> events;
  Selection selection;  ///< as it was given for the recording
  std::vector<Warning> warnings;
  std::vector<LogAccount> inputs;
  std::vector<ProcessActivity> processes;
  std::optional<GapRule> gaps;     ///< if the user has said
  std::optional<Interval> window;  ///< what a total covers by default, if not the command or the whole span

  [[nodiscard]] std::optional<Interval> command_time() const {
    return command ? std::optional(command->time) : std::nullopt;
  }
  /// When the command ran, if there was rest on both sides.
  [[nodiscard]] std::optional<Interval> lone_command() const {
    return command && command->from_rest ? std::optional(command->time) : std::nullopt;
  }

  /// From the first energy or power sample to the last.
  [[nodiscard]] Interval span() const {
    Interval all{kForever, -kForever};
    for (const Track& track : tracks) {
      if (is_status(track.channel.quantity) || track.series->size() == 0) continue;
      all = {std::min(all.start, track.series->span().start), std::max(all.end, track.series->span().end)};
    }
    return all.length() >= 0 ? all : Interval{};
  }

  /// The events of one kind, and if they are given, of one subject and trial.
  template <typename Kind>
  [[nodiscard]] std::vector<Kind> events_of(int subject = -1, int trial = -1) const {
    std::vector<Kind> found;
    for (const Event& event : events) {
      const Kind* one = std::get_if<Kind>(&event);
      if (one != nullptr && (subject < 0 || one->subject == subject) && (trial < 0 || one->trial == trial))
        found.push_back(*one);
    }
    return found;
  }

  /// Null if the device has no such samples.
  [[nodiscard]] const Track* find(const std::string& device, Quantity quantity) const {
    for (const Track& track : tracks) {
      if (track.channel.device == device && track.channel.quantity == quantity && track.series->size() > 0)
        return &track;
    }
    return nullptr;
  }
};

}  // namespace truewatt
