#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "importers/csv/csv_reader.hpp"
#include "importers/profiles/json_traces.hpp"

namespace truewatt {
namespace {

/// Nothing if it is no stretch of time. The first sets the trace's origin.
std::optional<Interval> rocprof_time(ProfileTrace& trace, std::int64_t start_ns, std::int64_t end_ns) {
  if (start_ns <= 0 || end_ns < start_ns) return std::nullopt;
  if (trace.origin_ns == 0) trace.origin_ns = start_ns;
  trace.count_event();
  return Interval{static_cast<double>(start_ns - trace.origin_ns) * 1e-9,
                  static_cast<double>(end_ns - trace.origin_ns) * 1e-9};
}

/// Records name their kernels, GPUs and ranges by numbers, which other lists explain, before or after them.
class RocprofTrace final : public TraceVisitor {
 public:
  explicit RocprofTrace(ProfileTrace& trace) : trace_(trace) {}

  void take(const JsonPath& path, const JsonScalar& value) override {
    const std::size_t depth = depth_of_record(path);
    if (path.size() <= depth) return;
    const std::string_view key = path.back();
    const std::string_view outer = path[path.size() - 2];
    if (key == "start_timestamp") record_.start_ns = value.whole;
    if (key == "end_timestamp") record_.end_ns = value.whole;
    if (key == "thread_id") record_.thread = static_cast<std::int32_t>(value.whole);
    if ((key == "internal" && outer == "correlation_id") || key == "key")
      record_.link = static_cast<std::uint64_t>(value.whole) + 1;
    if (key == "handle" && (outer == "id" || outer == "agent_id" || outer == "dst_agent_id"))
      record_.agent = value.whole;
    if (key == "handle" && outer == "src_agent_id") record_.source_agent = value.whole;
    if (key == "kernel_id") record_.kernel = value.whole;
    if (key == "gpu_index") record_.gpu = static_cast<int>(value.whole);
    if (key == "location_id") record_.location = static_cast<unsigned>(value.whole);
    if (key == "domain") record_.domain = static_cast<unsigned>(value.whole);
    if (key == "kernel_name" || (key == "value" && path.size() == depth + 1)) record_.name = value.text;
  }

  void end_object(const JsonPath& path) override {
    if (path.size() == 2) return end_process();
    if (path.size() != depth_of_record(path)) return;
    Record record = std::exchange(record_, {});
    const std::string& list = path[path.size() - 2];
    if (list == "agents" && record.gpu >= 0) {
      gpu_of_[record.agent] = record.gpu;
      trace_.pci_addresses[record.gpu] = fmt::format("{:04x}:{:02x}:{:02x}.{}", record.domain, record.location >> 8U,
                                                     record.location >> 3U & 31U, record.location & 7U);
    } else if (list == "kernel_symbols") {
      symbols_[record.kernel] = std::move(record.name);
    } else if (list == "marker_api" && path[2] == "strings") {
      messages_[record.link] = std::move(record.name);
    } else if (path[2] == "buffer_records") {
      add(list, record);
    }
  }

  bool finish() override { return process_ > 0; }

 private:
  struct Record {
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
    std::int64_t agent = -1;
    std::int64_t source_agent = -1;
    std::int64_t kernel = -1;
    std::uint64_t link = ProfileTrace::kNoLink;
    std::int32_t thread = 0;
    int gpu = -1;
    unsigned location = 0;
    unsigned domain = 0;
    std::string name;
  };
  struct Pending {
    Interval time;
    std::uint64_t link;
    std::int64_t kernel;  // -1 for a copy
    std::array<std::int64_t, 2> agents;
  };

  /// A process has lists, some of them in groups.
  static std::size_t depth_of_record(const JsonPath& path) {
    return path.size() > 2 && (path[2] == "buffer_records" || path[2] == "strings") ? 5 : 4;
  }
  [[nodiscard]] std::uint64_t own(std::uint64_t link) const {
    return link ^ (static_cast<std::uint64_t>(process_) << 48U);
  }

  void add(const std::string& list, const Record& record) {
    const auto time = rocprof_time(trace_, record.start_ns, record.end_ns);
    if (!time) return;
    const ProfileTrace::Thread thread{process_, record.thread};
    if (list == "kernel_dispatch" || list == "memory_copy")
      pending_.push_back(
          {*time, own(record.link), list == "memory_copy" ? -1 : record.kernel, {record.agent, record.source_agent}});
    if (list == "hip_api") trace_.launches.push_back({time->start, own(record.link), thread});
    if (list == "marker_api") markers_.push_back({*time, record.link, thread});
  }

  void end_process() {
    std::unordered_map<std::int64_t, int> name_of;
    for (const Pending& one : pending_) {
      const auto gpu = gpu_of_.find(one.agents[gpu_of_.contains(one.agents[0]) ? 0 : 1]);
      if (gpu == gpu_of_.end() && one.kernel >= 0)
        throw Error(trace_.file + ": a kernel ran on a GPU that the trace does not list",
                    "give a trace as its profiler wrote it");
      if (gpu == gpu_of_.end()) continue;
      const auto [name, is_new] = name_of.try_emplace(one.kernel);
      if (is_new)
        name->second = one.kernel < 0 ? trace_.name_for("Memcpy", RegionKind::kCopy)
                                      : trace_.name_for(symbols_[one.kernel], RegionKind::kKernel);
      trace_.work.push_back({one.time, one.link, ProfileTrace::kNoLink, name->second, gpu->second});
    }
    for (const ProfileTrace::Range& range : markers_) {
      if (const auto message = messages_.find(range.link); message != messages_.end())
        trace_.ranges.push_back(
            {range.time, ProfileTrace::kNoLink, range.thread,
             trace_.name_for(message->second,
                             contains(message->second, "::") ? RegionKind::kOperator : RegionKind::kMark)});
    }
    pending_ = {};
    markers_.clear();
    ++process_;
  }

  ProfileTrace& trace_;
  Record record_;
  std::int32_t process_ = 0;
  std::vector<Pending> pending_;
  std::vector<ProfileTrace::Range> markers_;
  std::unordered_map<std::int64_t, int> gpu_of_;
  std::unordered_map<std::int64_t, std::string> symbols_;
  std::unordered_map<std::uint64_t, std::string> messages_;
};

/// That which ends a cell such as "Agent 2"; -1 if there is none.
std::int64_t last_number_in(std::string_view cell) {
  std::int64_t number = -1;
  cell.remove_prefix(cell.rfind(' ') + 1);
  std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return number;
}

}  // namespace

std::unique_ptr<TraceVisitor> rocprof_visitor(ProfileTrace& trace) { return std::make_unique<RocprofTrace>(trace); }

ProfileTrace read_rocprof_csv(LineReader& lines) {
  ProfileTrace trace;
  trace.file = lines.name();
  CsvReader reader(lines);
  std::map<std::string, std::size_t> column;
  if (reader.next()) {
    for (std::size_t i = 0; i < reader.cells().size(); ++i) column[lower(reader.cell(i))] = i;
  }
  const std::size_t width = reader.cells().size();
  const auto cell = [&](const std::string& name) { return column.contains(name) ? reader.cell(column[name]) : ""; };
  std::map<std::int64_t, int> gpu_of;
  while (reader.next()) {
    const auto time =
        rocprof_time(trace, last_number_in(cell("start_timestamp")), last_number_in(cell("end_timestamp")));
    if (!time || reader.cells().size() < width)
      throw Error(lines.place() + ": the row is cut off, or its times are no whole nanoseconds",
                  "give a trace as its profiler wrote it");
    const auto agent = static_cast<int>(last_number_in(cell("agent_id")));
    trace.work.push_back({*time, ProfileTrace::kNoLink, ProfileTrace::kNoLink,
                          trace.name_for(cell("kernel_name"), RegionKind::kKernel), agent});
    gpu_of[agent] = 0;
  }
  // Agents are numbered together with the CPUs, so only their order is of use.
  int next = 0;
  for (auto& entry : gpu_of) entry.second = next++;
  for (ProfileTrace::Work& work : trace.work) work.gpu = gpu_of[work.gpu];
  return trace;
}

}  // namespace truewatt
