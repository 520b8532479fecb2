#include "importers/traces/otf2_trace.hpp"
#include <algorithm>
#include <cmath>
#include <filesystem>
#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "core/formats/host_list.hpp"
#include "core/formats/kernel_name.hpp"
#include "importers/common/log_builder.hpp"
#include "importers/traces/otf2_definitions.hpp"

namespace truewatt {

std::string otf2_anchor_at(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path inside = std::filesystem::path(path) / "traces.otf2";
  return !path.empty() && std::filesystem::is_regular_file(inside, ignored) ? inside.string()
         : path.ends_with(".otf2")                                          ? path
                                                                            : "";
}

#ifdef TRUEWATT_WITH_OTF2
namespace {

class TraceReader {
 public:
  TraceReader(const std::string& anchor, LogBuilder& builder)
      : errors_("cannot read the trace " + printable(anchor),
                "keep its .def file and its folder beside it; otf2-print checks them"),
        reader_(errors_.check(OTF2_Reader_Open(anchor.c_str())), OTF2_Reader_Close),
        all_((OTF2_Reader_SetSerialCollectiveCallbacks(reader_.get()), reader_.get()), errors_),
        builder_(builder) {}

  Measurement read() && {
    builder_.log.format = "otf2";
    read_events();
    if (assumed_units_)
      builder_.warn(WarningCode::kAssumed, "its metrics carry no units, so those that PAPI uses are taken",
                    "check the mean power");
    Measurement trace = std::move(builder_).finish();
    std::ranges::sort(trace.devices, comes_before, &Device::id);
    trace.axis.wall_origin_s = all_.unix_origin_s;
    trace.inputs.back().times = "the trace's own clock";
    trace.simulated =
        std::ranges::any_of(all_.tree, [](auto& node) { return node.second.kind == "simulated machine"; });
    if (trace.simulated)
      trace.warnings.push_back({WarningCode::kSimulated, "", "the trace was made from a simulated device", ""});
    if (std::ranges::any_of(trace.tracks, [](auto& track) { return track.channel.uncertainty.stated_share > 0; })) {
      trace.warnings.push_back(
          {WarningCode::kAssumed, trace.file,
           "it holds truewatt's own estimates, without their warnings or the intervals of their regions",
           "analyze what it was exported from"});
    }
    if (has_own_events_) {
      trace.warnings.push_back({WarningCode::kAssumed, trace.file,
                                "its counters are truewatt's running totals, which can trail the work by a second; the "
                                "intervals do not allow for that",
                                "for short regions, record with truewatt run -o, and give the trace with --regions"});
    }
    place_regions(trace);
    return trace;
  }

  ProfileTrace read_ranges() && {
    ProfileTrace trace;
    trace.file = builder_.lines.name();
    std::erase_if(all_.locations, [](const auto& location) { return location.is_gpu_stream; });
    all_.members.clear();  // the power comes from elsewhere
    read_events();
    if (std::ranges::any_of(places_, [&](const Place& place) { return place.host != places_.front().host; }))
      throw Error(trace.file + " is a trace of several nodes, and --regions takes one of a single node",
                  "record power in the trace through PAPI, and analyze the trace itself");
    if (regions_.all.empty())
      throw Error(trace.file + " has no region on the host", "instrument the program, as with scorep --user");
    // Score-P's timer gettimeofday counts from 1970.
    const double origin_s = all_.unix_origin_s.value_or(static_cast<double>(all_.first_tick) / all_.ticks_per_s);
    constexpr double kYear2200S = 7258118400;
    if (origin_s < kYear2001S || origin_s > kYear2200S)
      throw Error(trace.file + " does not say at what time of day it ran", "trace with SCOREP_TIMER=gettimeofday");
    trace.origin_ns = std::llround(origin_s * 1e9);
    for (const Region& region : regions_.all)
      trace.ranges.push_back(
          {.time = region.time, .name = trace.name_for(regions_.names[region.name], RegionKind::kMark)});
    return trace;
  }

 private:
  /// Where a location's regions run.
  struct Place {
    std::string host;
    std::string gpu;
    int rank = -1;
  };
  struct Feed {
    LogColumn* column = nullptr;
    double size = 1;
  };

  template <auto Take, typename... Fields>
  static OTF2_CallbackCode on(OTF2_LocationRef /*location*/, OTF2_TimeStamp tick, std::uint64_t /*position*/,
                              void* self, OTF2_AttributeList* /*attributes*/, Fields... fields) {
    TraceReader& reader = *static_cast<TraceReader*>(self);
    try {
      reader.now_ =
          static_cast<double>(static_cast<std::int64_t>(tick - reader.all_.first_tick)) / reader.all_.ticks_per_s;
      (reader.*Take)(fields...);
      return OTF2_CALLBACK_SUCCESS;
    } catch (...) {
      reader.failure_ = std::current_exception();
      return OTF2_CALLBACK_INTERRUPT;
    }
  }

  void read_events() {
    for (const auto& location : all_.locations) errors_.check(OTF2_Reader_SelectLocation(reader_.get(), location.id));
    const bool has_local_definitions = OTF2_Reader_OpenDefFiles(reader_.get()) == OTF2_SUCCESS;
    errors_.check(OTF2_Reader_OpenEvtFiles(reader_.get()));
    for (const auto& location : all_.locations) read_location(location, has_local_definitions);
  }

  void read_location(const Otf2Definitions::Location& location, bool has_local_definitions) {
    const Otf2Definitions::Process process = all_.processes[location.process];
    const auto rank =
        static_cast<int>(process.creator != OTF2_UNDEFINED_LOCATION_GROUP ? process.creator : location.process);
    // Score-P names a stream such as "HIP[1:0]" or "CUDA[0:7]".
    const std::size_t first = location.name.find('[') + 1;
    const std::string gpu = first > 0 ? location.name.substr(first, location.name.find(':', first) - first)
                                      : all_.tree[process.tree_node].name;
    places_.push_back({all_.host_at(process.tree_node), location.is_gpu_stream ? "gpu" + gpu : "", rank});
    feeds_.clear();
    name_of_.clear();

    std::uint64_t count = 0;
    // The local definitions hold the clock's offsets, and map the events' references to the global ones.
    if (OTF2_DefReader* local =
            has_local_definitions ? OTF2_Reader_GetDefReader(reader_.get(), location.id) : nullptr) {
      errors_.check(OTF2_Reader_ReadAllLocalDefinitions(reader_.get(), local, &count));
      OTF2_Reader_CloseDefReader(reader_.get(), local);
    }
    const std::unique_ptr<OTF2_EvtReaderCallbacks, decltype(&OTF2_EvtReaderCallbacks_Delete)> calls(
        OTF2_EvtReaderCallbacks_New(), OTF2_EvtReaderCallbacks_Delete);
    OTF2_EvtReaderCallbacks_SetEnterCallback(calls.get(), on<&TraceReader::enter>);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(calls.get(), on<&TraceReader::leave>);
    OTF2_EvtReaderCallbacks_SetMetricCallback(calls.get(), on<&TraceReader::take_values>);
    OTF2_EvtReader* events = errors_.check(OTF2_Reader_GetEvtReader(reader_.get(), location.id));
    errors_.check(OTF2_Reader_RegisterEvtCallbacks(reader_.get(), events, calls.get(), this));
    const OTF2_ErrorCode status = OTF2_Reader_ReadAllLocalEvents(reader_.get(), events, &count);
    if (failure_) std::rethrow_exception(failure_);
    errors_.check(status);
    OTF2_Reader_CloseEvtReader(reader_.get(), events);
    while (!open_.empty()) leave(0);
  }

  void enter(OTF2_RegionRef region) {
    constexpr std::size_t kMostRegions = 20'000'000;
    if (regions_.all.size() == kMostRegions)
      throw Error(builder_.lines.name() + " has more than the limit of 20 million regions",
                  "leave out the short ones with a Score-P filter");
    const bool is_kernel = !places_.back().gpu.empty();
    const auto [name, is_new] = name_of_.try_emplace(region);
    if (is_new)
      name->second = regions_.names.intern(is_kernel ? kernel_name(all_.regions[region]) : all_.regions[region]);
    open_.push_back(regions_.all.size());
    // Until the devices are known, `device` is the number of its place.
    regions_.all.push_back({{now_, now_},
                            name->second,
                            static_cast<int>(places_.size()) - 1,
                            is_kernel ? Timing::kDevice : Timing::kHost});
  }

  void leave(OTF2_RegionRef /*region*/) {
    if (open_.empty()) return;
    Interval& time = regions_.all[open_.back()].time;
    time.end = std::max(now_, time.start);
    open_.pop_back();
  }

  void take_values(OTF2_MetricRef metric, std::uint8_t count, const OTF2_Type* types, const OTF2_MetricValue* values) {
    const auto [feeds, is_new] = feeds_.try_emplace(metric);
    if (is_new) {
      const Otf2Definitions::Metric& defined = all_.metrics[metric];
      const std::string host = defined.tree_node ? all_.host_at(*defined.tree_node) : places_.back().host;
      for (const std::uint32_t member : defined.members) feeds->second.push_back(feed_for(all_.members[member], host));
    }
    for (std::size_t i = 0; i < std::min<std::size_t>(count, feeds->second.size()); ++i) {
      const Feed& feed = feeds->second[i];
      const double value = types[i] == OTF2_TYPE_DOUBLE  ? values[i].floating_point
                           : types[i] == OTF2_TYPE_INT64 ? static_cast<double>(values[i].signed_int)
                                                         : static_cast<double>(values[i].unsigned_int);
      if (feed.column != nullptr && now_ > feed.column->last_time)
        feed.column->add(now_, std::isfinite(value * feed.size) ? std::optional(value * feed.size) : std::nullopt);
    }
  }

  Feed feed_for(const TraceMetric& metric, const std::string& host) {
    std::optional<MetricMeaning> meaning = meaning_of_trace_metric(metric, builder_.options, assumed_units_);
    if (!meaning) return {};
    has_own_events_ = has_own_events_ || metric.name.starts_with(kOwnPapiEvents);
    Device& device = meaning->device;
    // The trace describes only the GPUs that were used. The others on their node are taken to be alike.
    for (const auto& entry : all_.tree) {
      const Facts& properties = entry.second.properties;
      if (device.kind != DeviceKind::kGpu || !properties.contains("Device name") || all_.host_at(entry.first) != host)
        continue;
      const bool is_it = device.id == "gpu" + entry.second.name;
      if (is_it || device.name.empty()) device.name = properties.at("Device name");
      if (is_it && properties.contains("UUID")) from_facts({{"uuid", properties.at("UUID")}}, device);
    }
    device.topology.includes_cpu = contains(device.name, "MI300A");
    meaning->spec.stated_share = metric.stated_share;
    device.identity.host = host;
    device.id.insert(0, host + ":");
    LogColumn* column = builder_.column(device, meaning->spec);
    // Every process of a node may have recorded the same sensor.
    return {column != nullptr && column->rows == 0 ? column : nullptr, meaning->size};
  }

  void place_regions(Measurement& trace) {
    const bool has_ranks =
        std::ranges::any_of(places_, [&](const Place& place) { return place.rank != places_.front().rank; });
    std::vector<int> device_of;
    for (const Place& place : places_) {
      std::vector<bool> elsewhere;
      for (const Device& device : trace.devices) {
        const bool is_its_gpu = device.id == place.gpu || device.id == place.host + ":" + place.gpu;
        elsewhere.push_back(device.identity.host != place.host || (!place.gpu.empty() && !is_its_gpu));
      }
      const auto own = std::find(elsewhere.begin(), elsewhere.end(), false);
      device_of.push_back(!place.gpu.empty() && own != elsewhere.end() ? static_cast<int>(own - elsewhere.begin())
                          : std::ranges::count(elsewhere, true) == 0   ? kEveryDevice
                                                                       : regions_.all_but(elsewhere));
    }
    // With its kernels in the trace, a region of the host stands for its own time, and for no work that it queues.
    const bool has_kernels = std::ranges::count(regions_.all, Timing::kDevice, &Region::timing) > 0;
    const Interval span = trace.span();
    for (Region& region : regions_.all) {
      region.time = region.time.within(span);
      if (has_kernels && region.timing == Timing::kHost) region.timing = Timing::kGiven;
      if (has_ranks) region.rank = places_[region.device].rank;
      region.device = device_of[region.device];
    }
    trace.regions = std::move(regions_);
  }

  Otf2Errors errors_;
  std::unique_ptr<OTF2_Reader, decltype(&OTF2_Reader_Close)> reader_;
  Otf2Definitions all_;
  LogBuilder& builder_;
  Regions regions_;
  std::vector<Place> places_;
  bool assumed_units_ = false;
  bool has_own_events_ = false;
  std::exception_ptr failure_;
  // Of the location that is being read.
  double now_ = 0;
  std::vector<std::size_t> open_;
  std::map<OTF2_RegionRef, int> name_of_;
  std::map<OTF2_MetricRef, std::vector<Feed>> feeds_;
};

}  // namespace

Measurement read_otf2(const std::string& anchor, const LogOptions& options) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(anchor, ignored))
    throw Error(printable(anchor) + " is not there, or is no file", "give a trace's anchor file, such as traces.otf2");
  LineReader only_a_name(printable(anchor), memory_bytes("OTF2\n"));
  LogBuilder builder(only_a_name, options);
  return TraceReader(anchor, builder).read();
}

ProfileTrace read_otf2_ranges(const std::string& anchor) {
  LineReader only_a_name(printable(anchor), memory_bytes("OTF2\n"));
  const LogOptions options;
  LogBuilder builder(only_a_name, options);
  return TraceReader(anchor, builder).read_ranges();
}
#else
ProfileTrace read_otf2_ranges(const std::string& /*anchor*/) { lack_otf2(); }
Measurement read_otf2(const std::string& /*anchor*/, const LogOptions& /*options*/) { lack_otf2(); }
#endif

}  // namespace truewatt
