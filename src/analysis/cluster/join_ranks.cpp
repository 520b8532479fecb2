#include "analysis/cluster/join_ranks.hpp"
#include <algorithm>
#include <set>
#include "core/base/text.hpp"
#include "core/formats/host_list.hpp"
#include "store/recording_reader.hpp"

namespace truewatt {
namespace {

/// Of two views at the same time, the longer is kept.
void extend(Track& known, const Track& later) {
  if (later.series->size() == 0) return;
  if (known.series->size() > 0 && later.series->span().start > known.series->span().end) {
    known.series = chained(known.series, later.series);
    known.failed_reads += later.failed_reads;
  } else if (known.series->size() == 0 || later.series->span().length() > known.series->span().length()) {
    known = later;
  }
}

/// Within its cgroup, each rank's GPU may be "gpu0".
std::string unused_id(const std::string& id, const std::vector<Device>& devices) {
  const std::size_t first = std::min(id.find_first_of("0123456789"), id.size());
  const std::size_t end = std::min(id.find_first_not_of("0123456789", first), id.size());
  std::string tried = id;
  for (int number = 0; std::ranges::count(devices, tried, &Device::id) > 0; ++number)
    tried = id.substr(0, first) + std::to_string(number) + id.substr(end);
  return tried;
}

NodeClock clock_of(const ClockSync& sync, double start_since_boot_s) {
  const auto at_init = sync.at_init.offset_s;
  if (!at_init) return {.error_s = sync.kernel_error_s};
  NodeClock clock{at_init, std::nullopt, std::max(sync.at_init.error_s, sync.at_finalize.error_s)};
  const double init_s = sync.at_init.at_s.value_or(0);
  const double length_s = sync.at_finalize.at_s.value_or(0) - init_s;
  // Over a short job, the error of the two offsets would pass for a drift.
  constexpr double kCoarsestDrift = 1e-3;
  if (const auto at_end = sync.at_finalize.offset_s; at_end && length_s * kCoarsestDrift > clock.error_s.value_or(0)) {
    clock.drift = (*at_end - *at_init) / length_s;
    clock.offset_s = *at_init + *clock.drift * (start_since_boot_s - init_s);
  }
  return clock;
}

class RankJoiner {
 public:
  explicit RankJoiner(const NodeFiles& files) : files_(files) {
    for (const auto& [path, checksums] : files.paths) ranks_.push_back(open_recording(path, -kForever, checksums));
  }

  JoinedNode run() && {
    const Measurement& first =
        *std::ranges::min_element(ranks_, {}, [](auto& rank) { return command_of(rank).since_boot_s; });
    whole_ = {.file = printable(files_.name), .format = "recording", .axis = first.axis, .host = first.host};
    whole_.selection = first.selection;
    command_ = command_of(first);
    for (const Measurement& rank : ranks_) add_devices(rank);
    std::ranges::stable_sort(
        whole_.devices, [](auto& a, auto& b) { return a.kind != b.kind ? a.kind < b.kind : comes_before(a.id, b.id); });
    settle_shares();
    for (const Device& device : whole_.devices) add_tracks(device);
    JoinedNode node;
    for (const Measurement& rank : ranks_) {
      node.ranks.push_back(add_rank(rank, node.parts.emplace_back()));
      const NodeClock clock = clock_of(rank.host.clock, command_.since_boot_s);
      if (!node.clock.offset_s) node.clock = clock;
    }
    if (!command_.exit_status) command_.time.end = std::max(command_.time.end, whole_.span().end);
    whole_.command = command_;
    node.measurement = std::move(whole_);
    return node;
  }

 private:
  static CommandRun command_of(const Measurement& rank) { return rank.command.value_or(CommandRun{}); }
  [[nodiscard]] double shift_of(const Measurement& rank) const {
    return command_of(rank).since_boot_s - command_.since_boot_s;
  }

  Device* find(const Device& of_rank) {
    const auto found = std::ranges::find(whole_.devices, of_rank.key(), &Device::key);
    return found == whole_.devices.end() ? nullptr : &*found;
  }

  void add_devices(const Measurement& rank) {
    const std::size_t known = whole_.devices.size();
    for (const Device& device : rank.devices) {
      if (Device* same = find(device)) {
        if (!device.left_out) same->left_out.reset();
        if (!same->apart) same->apart = device.apart;
        same->labels.insert(device.labels.begin(), device.labels.end());
      } else {
        const std::string id = unused_id(device.id, whole_.devices);
        whole_.devices.emplace_back(device).id = id;
        if (device.identity.key().empty()) whole_.devices.back().identity.local_key = device.id;
      }
    }
    for (Device& added : std::span(whole_.devices).subspan(known)) {
      const auto parent = std::ranges::find(rank.devices, added.parent, &Device::id);
      if (parent != rank.devices.end()) added.parent = find(*parent)->id;
    }
  }

  /// A rank cannot tell whether the job holds all of the node.
  void settle_shares() {
    std::size_t gpus = 0;
    std::size_t held = 0;
    for (const Device& device : whole_.devices) {
      if (device.kind != DeviceKind::kGpu || device.apart) continue;
      ++gpus;
      held += device.left_out ? 0 : 1;
    }
    const bool holds_part = held > 0 && (held < gpus || whole_.host.launch.job_cpus > 0);
    for (Device& device : whole_.devices) {
      if (device.left_out && device.left_out->reason == Exclusion::Reason::kSharedNode) device.left_out.reset();
      if (device.kind != DeviceKind::kGpu && holds_part) device.left_out = Exclusion{Exclusion::Reason::kSharedNode};
      const auto elsewhere = files_.counted_on.find(device.key());
      if (elsewhere != files_.counted_on.end())
        device.apart = Exclusion{Exclusion::Reason::kCountedElsewhere, elsewhere->second};
    }
  }

  /// Ranks in containers of their own cannot agree on who samples, and neither can those that run one after another.
  void add_tracks(const Device& device) {
    std::vector<Track> views;
    for (const Measurement& rank : ranks_) {
      const auto own = std::ranges::find(rank.devices, device.key(), &Device::key);
      for (const Track& track : rank.tracks) {
        if (own == rank.devices.end() || track.channel.device != own->id) continue;
        Track& view = views.emplace_back(track);
        view.channel.id.replace(0, own->id.size(), device.id);
        view.channel.device = device.id;
        view.series = moved(track.series, shift_of(rank));
      }
    }
    std::vector<Track>& tracks = whole_.tracks;
    const auto track_for = [&](const Track& view) {
      return std::ranges::find(tracks, view.channel.id, [](auto& t) { return t.channel.id; });
    };
    for (const Track& view : views) {
      if (track_for(view) == tracks.end())
        tracks.push_back({view.channel, std::make_shared<MemorySeries>(Samples{}), view.failed_reads});
    }
    std::ranges::stable_sort(views, {}, [](const Track& view) { return view.series->span().start; });
    for (const Track& view : views) extend(*track_for(view), view);
  }

  RankResult add_rank(const Measurement& rank, RankPart& part) {
    const CommandRun command = command_of(rank);
    RankResult result{rank.host.launch.rank, command.time.length(), command.exit_status};
    command_.merge_exit_status(command);
    command_.stop_signal = std::max(command_.stop_signal, command.stop_signal);
    command_.time.end = std::max(command_.time.end, command.time.end + shift_of(rank));
    whole_.simulated = whole_.simulated || rank.simulated;
    whole_.complete = whole_.complete && rank.complete;
    for (const Warning& warning : rank.warnings) {
      if (told_.insert(warning.message()).second) whole_.warnings.push_back(warning);
    }
    std::vector<bool> unseen;
    for (const Device& device : whole_.devices) {
      const auto own = std::ranges::find(rank.devices, device.key(), &Device::key);
      unseen.push_back(device.kind == DeviceKind::kGpu && (own == rank.devices.end() || own->left_out));
      if (device.kind == DeviceKind::kGpu && !unseen.back()) result.gpus.push_back(device.id);
    }
    part = {command.time.moved(shift_of(rank)), whole_.regions.all.size(), rank.regions.all.size(), unseen};
    if (!command.exit_status) part.time.end = kForever;  // for all that is known, it worked on
    add_regions(rank, result.rank.value_or(-1), unseen);
    return result;
  }

  void add_regions(const Measurement& rank, int number, const std::vector<bool>& unseen) {
    std::vector<int> position_of;
    for (const Device& device : rank.devices)
      position_of.push_back(static_cast<int>(find(device) - whole_.devices.data()));
    Regions& all = whole_.regions;
    const Interval span{0, std::max(whole_.span().end, command_of(rank).exit_status ? command_.time.end : 0)};
    std::map<int, int> place_of;
    for (const Region& region : rank.regions.all) {
      const auto [place, is_new] = place_of.try_emplace(region.device);
      if (is_new) place->second = all.carry_over(rank.regions, region.device, position_of, unseen);
      all.all.push_back({region.time.moved(shift_of(rank)).within(span),
                         all.names.intern(rank.regions.names[region.name]), place->second, region.timing, number});
    }
    all.add_work_of(rank.regions);
  }

  const NodeFiles& files_;
  std::vector<Measurement> ranks_;
  Measurement whole_;
  CommandRun command_;
  std::set<std::string> told_;
};

}  // namespace

JoinedNode join_ranks(const NodeFiles& files) { return RankJoiner(files).run(); }

}  // namespace truewatt
