#include <fmt/format.h>
#include <filesystem>
#include <map>
#include <memory>
#include "core/base/text.hpp"
#include "core/formats/otf2_errors.hpp"
#include "platform/draft_file.hpp"
#include "report/export/traces.hpp"

namespace truewatt {

#ifdef TRUEWATT_WITH_OTF2
namespace {

class Otf2Writer {
 public:
  Otf2Writer(const Result& result, const std::filesystem::path& anchor)
      : result_(result),
        errors_("cannot write " + printable(anchor.string()), "check the folder, its permissions and the free space"),
        archive_(
            errors_.check(OTF2_Archive_Open(anchor.parent_path().c_str(), anchor.stem().c_str(), OTF2_FILEMODE_WRITE,
                                            OTF2_CHUNK_SIZE_EVENTS_DEFAULT, OTF2_CHUNK_SIZE_DEFINITIONS_DEFAULT,
                                            OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE)),
            OTF2_Archive_Close) {}

  void write() {
    static constexpr OTF2_FlushCallbacks kFlush{
        [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; }};
    errors_.check(OTF2_Archive_SetFlushCallbacks(archive_.get(), &kFlush, nullptr));
    errors_.check(OTF2_Archive_SetSerialCollectiveCallbacks(archive_.get()));
    errors_.check(OTF2_Archive_SetCreator(archive_.get(), "truewatt " TRUEWATT_VERSION));
    errors_.check(OTF2_Archive_OpenEvtFiles(archive_.get()));
    for (const RegionTrack& track : result_.tracks) write_regions(track);
    const std::vector<std::size_t> nodes = nodes_of_devices(result_);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (!result_.devices[i].curve.empty()) write_power(result_.devices[i], nodes[i]);
    }
    errors_.check(OTF2_Archive_CloseEvtFiles(archive_.get()));
    errors_.check(OTF2_Archive_OpenDefFiles(archive_.get()));
    for (std::size_t i = 0; i < locations_.size(); ++i)
      errors_.check(
          OTF2_Archive_CloseDefWriter(archive_.get(), errors_.check(OTF2_Archive_GetDefWriter(archive_.get(), i))));
    errors_.check(OTF2_Archive_CloseDefFiles(archive_.get()));
    write_definitions();
    errors_.check(OTF2_Archive_Close(archive_.release()));
  }

 private:
  struct Location {
    std::string name;
    std::uint32_t node = 0;
    OTF2_LocationType type = OTF2_LOCATION_TYPE_CPU_THREAD;
    std::uint64_t events = 0;
  };
  struct Member {
    const char* name;
    const char* description;
  };
  static constexpr std::array<Member, 5> kMembers{
      {{" energy", "Corrected energy so far; the total is good to a fraction of "},
       {" power", "truewatt: corrected power"},
       {" raw power", "truewatt: the readings as they were"},
       {" power low", "truewatt: lower end of the 95% interval"},
       {" power high", "truewatt: upper end of the 95% interval"}}};

  template <typename Fill>
  void add_location(Location location, Fill fill) {
    OTF2_EvtWriter* events = errors_.check(OTF2_Archive_GetEvtWriter(archive_.get(), locations_.size()));
    fill(events);
    errors_.check(OTF2_EvtWriter_GetNumberOfEvents(events, &location.events));
    errors_.check(OTF2_Archive_CloseEvtWriter(archive_.get(), events));
    locations_.push_back(std::move(location));
  }

  std::uint64_t tick(double time) {
    last_tick_ = std::max(last_tick_, trace_time(result_, time));
    return trace_time(result_, time);
  }

  void write_regions(const RegionTrack& track) {
    add_location({track.label, static_cast<std::uint32_t>(track.node)}, [&](OTF2_EvtWriter* events) {
      walk_spans(
          track,
          [&](auto& span) { errors_.check(OTF2_EvtWriter_Enter(events, nullptr, tick(span.time.start), span.region)); },
          [&](auto& span) { errors_.check(OTF2_EvtWriter_Leave(events, nullptr, tick(span.time.end), span.region)); });
    });
  }

  void write_power(const DeviceResult& device, std::size_t node) {
    // All nodes share the metric of their "gpu0".
    const std::string id = device.device.id.substr(result_.cluster ? result_.cluster->nodes[node].name.size() + 1 : 0);
    const int metric = metrics_.intern(id);
    const Energy whole = device.usage.energy.value_or(Energy{});
    uncertainties_[metric] =
        std::max(uncertainties_[metric], whole.best_j() > 0 ? whole.max_deviation_j() / whole.best_j() : 0);
    add_location({id, static_cast<std::uint32_t>(node), OTF2_LOCATION_TYPE_METRIC}, [&](OTF2_EvtWriter* events) {
      std::array<OTF2_Type, kMembers.size()> types{};
      types.fill(OTF2_TYPE_DOUBLE);
      std::array<OTF2_MetricValue, kMembers.size()> values{};
      const auto put = [&](double time) {
        errors_.check(
            OTF2_EvtWriter_Metric(events, nullptr, tick(time), metric, values.size(), types.data(), values.data()));
      };
      values[0].floating_point = 0;
      for (const CurvePoint& point : device.curve) {
        const Energy power = point.energy.scaled(1 / point.time.length());
        for (std::size_t i = 1; const double watts : {power.best_j(), power.raw_j, power.low_j(), power.high_j()})
          values.at(i++).floating_point = watts;
        put(point.time.start);
        values[0].floating_point += point.energy.best_j();
      }
      put(device.curve.back().time.end);
    });
  }

  OTF2_StringRef text(const std::string& value) {
    const int known = strings_.size();
    const int number = strings_.intern(value);
    if (number == known) errors_.check(OTF2_GlobalDefWriter_WriteString(global_, number, as_utf8(value).c_str()));
    return number;
  }

  void write_definitions() {
    global_ = errors_.check(OTF2_Archive_GetGlobalDefWriter(archive_.get()));
    const auto origin_s = result_.axis.unix_origin_s();
    errors_.check(OTF2_GlobalDefWriter_WriteClockProperties(
        global_, 1'000'000'000, 0, last_tick_ + 1,
        origin_s ? static_cast<std::uint64_t>((*origin_s + result_.window.start) * 1e9) : OTF2_UNDEFINED_TIMESTAMP));
    const OTF2_StringRef nothing = text("");
    const OTF2_StringRef machine = text(result_.simulated ? "simulated machine" : "machine");
    errors_.check(
        OTF2_GlobalDefWriter_WriteSystemTreeNode(global_, 0, machine, machine, OTF2_UNDEFINED_SYSTEM_TREE_NODE));
    for (std::uint32_t node = 0; const std::string& name : names_of_nodes(result_)) {
      errors_.check(OTF2_GlobalDefWriter_WriteSystemTreeNode(global_, node + 1, text(name), text("node"), 0));
      errors_.check(OTF2_GlobalDefWriter_WriteLocationGroup(global_, node, text(name), OTF2_LOCATION_GROUP_TYPE_PROCESS,
                                                            node + 1, OTF2_UNDEFINED_LOCATION_GROUP));
      ++node;
    }
    for (std::uint64_t id = 0; const Location& one : locations_)
      errors_.check(OTF2_GlobalDefWriter_WriteLocation(global_, id++, text(one.name), one.type, one.events, one.node));
    for (std::uint32_t id = 0; const RegionResult& region : result_.regions) {
      const OTF2_StringRef name = text(region.name);
      errors_.check(OTF2_GlobalDefWriter_WriteRegion(global_, id++, name, name, nothing, OTF2_REGION_ROLE_CODE,
                                                     OTF2_PARADIGM_USER, OTF2_REGION_FLAG_NONE, OTF2_UNDEFINED_STRING,
                                                     0, 0));
    }
    for (int metric = 0; metric < metrics_.size(); ++metric) {
      std::array<OTF2_MetricMemberRef, kMembers.size()> members{};
      for (std::size_t i = 0; i < members.size(); ++i) {
        members[i] = static_cast<OTF2_MetricMemberRef>(metric * members.size() + i);
        errors_.check(OTF2_GlobalDefWriter_WriteMetricMember(
            global_, members[i], text(metrics_[metric] + kMembers[i].name),
            text(kMembers[i].description + (i == 0 ? fmt::format("{:.3g}", uncertainties_[metric]) : "")),
            OTF2_METRIC_TYPE_USER, i == 0 ? OTF2_METRIC_ACCUMULATED_START : OTF2_METRIC_ABSOLUTE_NEXT, OTF2_TYPE_DOUBLE,
            OTF2_BASE_DECIMAL, 0, text(i == 0 ? "J" : "W")));
      }
      errors_.check(OTF2_GlobalDefWriter_WriteMetricClass(global_, metric, members.size(), members.data(),
                                                          OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_ABSTRACT));
    }
  }

  const Result& result_;
  Otf2Errors errors_;
  std::unique_ptr<OTF2_Archive, decltype(&OTF2_Archive_Close)> archive_;
  OTF2_GlobalDefWriter* global_ = nullptr;
  std::vector<Location> locations_;
  NameTable metrics_;
  std::map<int, double> uncertainties_;
  NameTable strings_;
  std::uint64_t last_tick_ = 0;
};

namespace fs = std::filesystem;

/// An archive is a folder of events, its definitions, and the anchor that readers open.
constexpr std::array kArchiveEndings{"", ".def", ".otf2"};

fs::path anchor_for(const std::string& path) {
  return fs::absolute(path.ends_with(".otf2") ? fs::path(path) : fs::path(path) / "traces.otf2");
}

}  // namespace

void check_otf2_path(const std::string& path, bool replace) {
  const auto is_of_archive = [](const fs::directory_entry& file) {
    return file.path().extension() == ".evt" || file.path().extension() == ".def";
  };
  for (const char* ending : kArchiveEndings) {
    const fs::path part = anchor_for(path).replace_extension(ending);
    std::error_code ignored;
    if (!fs::exists(fs::symlink_status(part, ignored))) continue;
    const bool holds_more =
        !std::all_of(fs::directory_iterator(part, ignored), fs::directory_iterator(), is_of_archive);
    if (!replace || holds_more)
      throw Error(
          printable(part.string()) + " already exists, and an OTF2 archive would take that name",
          holds_more ? "choose another name with -o" : "choose another name with -o, or replace it with --force");
  }
}

void write_otf2(const Result& result, const std::string& path, bool replace) try {
  const fs::path anchor = anchor_for(path);
  const DraftFolder draft(anchor);
  Otf2Writer(result, draft.path() / anchor.filename()).write();
  check_otf2_path(path, replace);
  for (const char* ending : kArchiveEndings) {
    const fs::path part = fs::path(anchor).replace_extension(ending);
    fs::remove_all(part);
    fs::rename(draft.path() / part.filename(), part);
  }
} catch (const std::system_error& error) {
  throw Error("cannot write " + printable(path) + ": " + error.code().message(),
              "check the folder, its permissions and the free space");
}
#else
void check_otf2_path(const std::string& /*path*/, bool /*replace*/) { lack_otf2(); }
void write_otf2(const Result& /*result*/, const std::string& /*path*/, bool /*replace*/) { lack_otf2(); }
#endif

}  // namespace truewatt
