#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/data/channel.hpp"
#include "core/data/measurement.hpp"
#include "core/data/region.hpp"
#include "core/data/warning.hpp"
#include "core/results/bill.hpp"
#include "core/results/energy.hpp"
#include "core/results/fit_summary.hpp"

namespace truewatt {

constexpr double kJoulesPerKwh = 3.6e6;

/// What was used over the total's window. A single snapshot has a mean power only; an unusable source has nothing.
struct Usage {
  std::optional<Energy> energy;
  std::optional<double> mean_w;
  std::optional<double> peak_w;
  double tolerance = kUncalibratedTolerance;
};

struct ChannelResult {
  Channel channel;
  bool in_total = false;
  std::size_t samples = 0;
  std::size_t failed_reads = 0;
  Usage usage;
  SensorModel model;
  bool model_refined = false;
  double mark_shift_s = 0;  ///< fitted on top of a given model's delay
  std::vector<SensorModel> alternative_models;
  std::optional<FitSummary> fit;
};

/// A command's energy against the bare device at rest before it.
struct AboveIdle {
  double idle_w = 0;
  Energy marginal;
  Energy after;  ///< above idle, after the command ended
};

struct StatusSummary {
  double least = 0;
  double mean = 0;
  double most = 0;
};

enum class Activity { kBareIdle, kContextIdle, kIdle, kWork };  ///< kIdle: it is not known which of the two
template <>
struct Names<Activity> {
  static constexpr std::array<std::string_view, 4> kAll{"bare_idle", "context_idle", "idle", "work"};
};

struct TimeAndEnergy {
  double duration_s = 0;
  Energy energy;
};

/// Mean power over one step of a reconstructed curve.
struct CurvePoint {
  Interval time;
  Energy energy;
  double highest_reading_w = 0;
};

struct DeviceResult {
  Device device;
  bool in_total = false;
  std::string channel;  ///< the one that its figure comes from
  Usage usage;
  std::optional<AboveIdle> above_idle;
  std::map<Quantity, StatusSummary> status;
  std::uint64_t clock_events = 0;
  std::optional<double> throttled_share;  ///< of the time, by its power limit or by heat
  std::map<Activity, TimeAndEnergy> activity;
  std::vector<CurvePoint> curve;  ///< only if asked for
  bool from_counter = false;
};

inline bool fits_in_total(double parts_j, double total_high_j) {
  constexpr double kRounding = 1.002;
  return parts_j <= kRounding * total_high_j;
}

struct RegionResult {
  std::string name;
  std::size_t count = 0;
  double duration_s = 0;  ///< of the union of its intervals
  Energy energy;          ///< children included
  Energy self;
  Timing timing = Timing::kGiven;
  RegionKind kind = RegionKind::kMark;
  std::map<std::string, double> work;  ///< the amount done in each unit
  struct OnDevice {
    int device;  ///< an index into the result's devices
    Energy energy;
  };
  std::vector<OnDevice> by_device;
  /// In a cluster: how far the node with the most lies above the mean of those that ran it, as a fraction.
  std::optional<double> energy_imbalance;
  std::optional<double> time_imbalance;

  [[nodiscard]] std::optional<double> gflops_per_w() const {
    const auto flop = work.find("flop");
    return flop != work.end() && energy.best_j() > 0 ? std::optional(flop->second * 1e-9 / energy.best_j())
                                                     : std::nullopt;
  }
  /// False if it ran only where no device was read.
  [[nodiscard]] bool measured() const { return !by_device.empty() || duration_s == 0; }
};

/// Kernels that the readings cannot tell apart, taken together.
struct KernelGroup {
  RegionResult together;
  std::vector<std::string> names;
};

struct Occurrence {
  int region = 0;  ///< an index into the result's regions
  int device = kEveryDevice;
  Interval time;
  Energy energy;
  std::string node;  ///< in a cluster

  [[nodiscard]] bool measured() const { return energy.high_j() > 0 || time.length() == 0; }
};

/// An estimate of a process's part of a device's energy above idle.
struct ProcessShare {
  std::string device;
  int process = 0;
  std::string name;
  Whose owner = Whose::kOther;
  Energy energy;
};

/// Who used the total, if devices were shared. The parts are estimates, and add up to it.
struct Sharing {
  Energy own;
  Energy others;
  Energy unattributed;
  Energy idle;
  bool is_idle_known = true;  ///< false if a device was never at rest, so that its idle power lies in the other parts
  std::vector<ProcessShare> processes;
};

/// Occurrences that nest properly, as viewers of traces need them: in order of their starts, parents first.
struct RegionTrack {
  struct Span {
    Interval time;
    int region = 0;
    int depth = 0;
  };
  std::string label;
  std::size_t node = 0;
  std::vector<Span> spans;
};

/// Joules of self energy, by the names of a region's ancestors and then its own. The empty path is outside all regions.
using Stacks = std::map<std::vector<std::string>, double>;

struct RankResult {
  struct InRegion {
    int region = 0;
    double duration_s = 0;
  };
  std::optional<int> rank;
  double duration_s = 0;
  std::optional<int> exit_status;
  std::vector<std::string> gpus;
  // The rest covers only the total's window, and is scaled as the total is.
  double working_s = 0;             ///< its time, less any that it is known to have waited
  std::optional<double> waiting_s;  ///< absent if it marked no waiting
  std::optional<Energy> waiting;    ///< its equal share of its devices' energy while all their ranks waited
  std::optional<Energy> own_gpus;   ///< absent if it shares any with another rank
  std::vector<InRegion> regions;
  bool straggler = false;
};

/// A node's wall clock, against that of rank 0 if MPI has compared them.
struct NodeClock {
  std::optional<double> offset_s;  ///< how far it is ahead as the node's work starts
  std::optional<double> drift;     ///< seconds gained per second
  std::optional<double> error_s;   ///< of the offset; without one, the kernel's bound, if it keeps its clock in step
};

struct NodeResult {
  struct InRegion {
    int region = 0;
    double duration_s = 0;
    Energy energy;
  };
  std::string name;
  bool complete = true;
  bool cut_off = false;  ///< a rank's recording stops before its command did
  bool outlier = false;
  double start_s = 0;  ///< after the job's first start
  double duration_s = 0;
  Usage usage;
  NodeClock clock;
  std::size_t first_device = 0;  ///< among the result's
  std::size_t devices = 0;
  std::vector<RankResult> ranks;
  std::vector<InRegion> regions;
  std::optional<Energy> waiting;  ///< of each device while all its ranks waited
};

/// Over the ranks that marked any waiting.
struct JobWaiting {
  std::size_t ranks = 0;
  double share = 0;         ///< of their time
  double wasted_share = 0;  ///< the part of that beyond the waiting of the rank that waits least
  Energy energy;
};

struct Cluster {
  std::vector<NodeResult> nodes;
  std::vector<std::string> missing_nodes;
  std::vector<int> missing_ranks;
  std::optional<double> energy_imbalance;  ///< as for a region
  std::optional<double> time_imbalance;
  std::optional<JobWaiting> waiting;
};

/// From a server's own counters.
struct TokenEnergy {
  Interval time;  ///< the part of the total's window over which they were counted
  TokenCounts tokens;
  std::optional<Energy> per_output_token;
};

/// Everything that `run` and `analyze` report. Printers render it and add nothing.
struct Result {
  std::string file;
  std::string format;
  bool simulated = false;
  bool complete = true;  ///< false if a device in the total was not read throughout
  Boundary boundary = Boundary::kGpu;
  TimeAxis axis;
  Interval window;
  HostInfo host;
  std::optional<CommandRun> command;
  bool is_of_experiment = false;
  Usage total;
  std::optional<AboveIdle> above_idle;
  std::vector<DeviceResult> devices;
  std::vector<ChannelResult> channels;
  std::vector<RegionResult> regions;
  std::optional<Energy> outside_regions;
  std::optional<KernelGroup> kernel_group;
  std::optional<Bill> bill;
  std::optional<TokenEnergy> token_energy;
  std::vector<Occurrence> occurrences;
  std::vector<Warning> warnings;
  std::vector<LogAccount> inputs;
  std::optional<Sharing> sharing;
  Scaling scaling;  ///< applied to the total and the regions; devices and channels stay as measured
  Boundary measured_boundary = Boundary::kGpu;
  std::optional<double> tdp_w;  ///< the default power limits of all devices in the total, if each has one
  std::optional<Cluster> cluster;
  std::vector<RegionTrack> tracks;  ///< these two only if asked for
  Stacks stacks;

  /// Null if the device has no figure.
  [[nodiscard]] const ChannelResult* channel_of(const DeviceResult& device) const {
    const auto found = std::ranges::find(channels, device.channel, [](auto& c) { return c.channel.id; });
    return found == channels.end() ? nullptr : &*found;
  }
  /// False if the regions overlap, or reach past the time or the devices of the total, and so have no shares of it.
  [[nodiscard]] bool regions_split_total() const {
    double parts_j = outside_regions.value_or(Energy{}).best_j();
    for (const RegionResult& region : regions) parts_j += region.self.best_j();
    return fits_in_total(parts_j, total.energy.value_or(Energy{}).high_j());
  }
};

}  // namespace truewatt
