#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/base/names.hpp"

namespace truewatt {

enum class WarningCode {
  kSimulated,
  kIncomplete,
  kNotCovered,
  kSkippedRows,
  kFailedReads,
  kImpossibleReadings,
  kGap,
  kLatePolls,
  kSlowPolling,
  kStuck,
  kSpikes,
  kDeadCounter,
  kCounterRestart,
  kChannelsDisagree,
  kGuessedModel,
  kModelMismatch,
  kPartTime,
  kAliasing,
  kUnresolved,
  kNotAtRest,
  kPowerBound,
  kThermalThrottle,
  kAmbiguousDevices,
  kFewEdges,
  kSnapshot,
  kCounterLosesEnergy,
  kHostTiming,
  kUnbalancedMarks,
  kLostMarks,
  kHookUnavailable,
  kFailedRequests,
  kEstimatedTokens,
  kCachedPrompts,
  kRemoteServer,
  kOverloaded,
  kImprecise,
  kNotAlike,
  kSingleRun,
  kAsleep,
  kSharedDevice,
  kFilteredRapl,
  kClockChange,
  kCoarseTimes,
  kAssumed,
  kAlignment,
  kEdgeOfRange,
  kMissingNodes,
  kOutlierNode,
  kClockError,
  kEditedRecording,
  kMovedRecording,
  kLeftRunning,
  kFailedCommand,
  kUnreadColumn,
  kNoProgress,
  kTuningStopped,
};
template <>
struct Names<WarningCode> {
  static constexpr auto kAll = std::to_array<std::string_view>({
      "simulated",
      "incomplete",
      "not_covered",
      "skipped_rows",
      "failed_reads",
      "impossible_readings",
      "gap",
      "late_polls",
      "slow_polling",
      "stuck",
      "spikes",
      "dead_counter",
      "counter_restart",
      "channels_disagree",
      "guessed_model",
      "model_mismatch",
      "part_time",
      "aliasing",
      "unresolved",
      "not_at_rest",
      "power_bound",
      "thermal_throttle",
      "ambiguous_devices",
      "few_edges",
      "snapshot",
      "counter_loses_energy",
      "host_timing",
      "unbalanced_marks",
      "lost_marks",
      "hook_unavailable",
      "failed_requests",
      "estimated_tokens",
      "cached_prompts",
      "remote_server",
      "overloaded",
      "imprecise",
      "not_alike",
      "single_run",
      "asleep",
      "shared_device",
      "filtered_rapl",
      "clock_change",
      "coarse_times",
      "assumed",
      "alignment",
      "edge_of_range",
      "missing_nodes",
      "outlier_node",
      "clock_error",
      "edited_recording",
      "moved_recording",
      "left_running",
      "failed_command",
      "unread_column",
      "no_progress",
      "tuning_stopped",
  });
};

/// What was seen, and what to try.
struct Warning {
  WarningCode code = WarningCode::kIncomplete;
  std::string subject;  ///< a device, channel or file; may be empty
  std::string observation;
  std::string advice;

  [[nodiscard]] std::string message() const {
    return (subject.empty() ? "" : subject + ": ") + observation + (advice.empty() ? "" : "; " + advice);
  }
};

}  // namespace truewatt
