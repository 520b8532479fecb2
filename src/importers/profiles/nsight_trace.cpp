#include <fmt/format.h>

#include <unordered_map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "importers/profiles/profile_trace.hpp"
#include "store/sqlite.hpp"

namespace truewatt {
namespace {

/// An export has only the tables for which there were events. Times are in nanoseconds after the session's start.
class NsightTrace {
 public:
  NsightTrace(const std::string& path, const std::string& name) : database_(path, Database::Use::kRead, name) {
    trace_.file = name;
  }

  ProfileTrace read() && {
    if (!has("TARGET_INFO_SESSION_START_TIME") || !has("StringIds"))
      throw Error(trace_.file + ": this database is no export of Nsight Systems",
                  "make one with nsys export --type sqlite; for rocprofv3, give --output-format json");
    trace_.origin_ns =
        std::max<std::int64_t>(database_.number("SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME"), 0);
    for (Statement rows(database_, "SELECT id, value FROM StringIds"); rows.step();)
      strings_[rows.integer(0)] = rows.bytes(1);
    read_work("CUPTI_ACTIVITY_KIND_KERNEL", RegionKind::kKernel, "");
    read_work("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", RegionKind::kKernel, "CUDA graph");
    read_work("CUPTI_ACTIVITY_KIND_MEMCPY", RegionKind::kCopy, "Memcpy");
    read_work("CUPTI_ACTIVITY_KIND_MEMSET", RegionKind::kCopy, "Memset");
    if (has("CUPTI_ACTIVITY_KIND_RUNTIME")) read_launches();
    if (has("NVTX_EVENTS")) read_ranges();
    return std::move(trace_);
  }

 private:
  [[nodiscard]] bool has(std::string_view table) const {
    return Statement(database_, "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?").with(table).step();
  }

  /// A global id holds the process in the 24 bits above those of the thread.
  static ProfileTrace::Thread thread_of(std::int64_t global) {
    const auto bits = static_cast<std::uint64_t>(global);
    return {static_cast<std::int32_t>(bits >> 24U & 0xFFFFFFU), static_cast<std::int32_t>(bits & 0xFFFFFFU)};
  }
  /// Each process counts its own launches.
  static std::uint64_t link_of(std::int64_t global, std::int64_t correlation) {
    return (static_cast<std::uint64_t>(thread_of(global).process) << 40U) + static_cast<std::uint64_t>(correlation) + 1;
  }
  Interval time_in(const Statement& row) {
    trace_.count_event();
    return {static_cast<double>(row.integer(0)) * 1e-9, static_cast<double>(row.integer(1)) * 1e-9};
  }

  void read_work(std::string_view table, RegionKind kind, std::string_view name_of_all) {
    if (!has(table)) return;
    const std::string sql =
        fmt::format("SELECT start, end, deviceId, globalPid, correlationId, {} FROM {} WHERE end >= start",
                    name_of_all.empty() ? "demangledName, shortName" : "0, 0", table);
    std::unordered_map<std::int64_t, int> name_of;
    for (Statement rows(database_, sql.c_str()); rows.step();) {
      const std::int64_t text = rows.integer(strings_.contains(rows.integer(5)) ? 5 : 6);
      const auto [name, is_new] = name_of.try_emplace(text);
      if (is_new) name->second = trace_.name_for(name_of_all.empty() ? strings_[text] : name_of_all, kind);
      trace_.work.push_back({time_in(rows), link_of(rows.integer(3), rows.integer(4)), ProfileTrace::kNoLink,
                             name->second, static_cast<int>(rows.integer(2))});
    }
  }

  void read_launches() {
    for (Statement rows(database_, "SELECT start, end, globalTid, correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME");
         rows.step();)
      trace_.launches.push_back(
          {time_in(rows).start, link_of(rows.integer(2), rows.integer(3)), thread_of(rows.integer(2))});
  }

  void read_ranges() {
    for (Statement rows(database_, "SELECT start, end, globalTid, text, textId FROM NVTX_EVENTS WHERE end >= start");
         rows.step();) {
      const std::string_view text = rows.bytes(3).empty() ? strings_[rows.integer(4)] : rows.bytes(3);
      // PyTorch's emit_nvtx makes ranges of its operators.
      const bool is_operator = contains(text, "::") || contains(text, ", op_id = ");
      trace_.ranges.push_back({time_in(rows), ProfileTrace::kNoLink, thread_of(rows.integer(2)),
                               trace_.name_for(text, is_operator ? RegionKind::kOperator : RegionKind::kMark)});
    }
  }

  Database database_;
  ProfileTrace trace_;
  std::unordered_map<std::int64_t, std::string> strings_;
};

}  // namespace

ProfileTrace read_nsight_trace(const std::string& path, const std::string& name) {
  return NsightTrace(path, name).read();
}

}  // namespace truewatt
