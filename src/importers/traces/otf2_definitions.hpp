#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "core/formats/facts.hpp"
#include "core/formats/otf2_errors.hpp"
#include "importers/traces/trace_metrics.hpp"

#ifdef TRUEWATT_WITH_OTF2
namespace truewatt {

/// What a trace's global definitions say, as far as energy needs it. An unknown reference gives an empty entry.
struct Otf2Definitions {
  struct TreeNode {
    std::string name;
    std::string kind;
    std::uint32_t parent = OTF2_UNDEFINED_SYSTEM_TREE_NODE;
    Facts properties;
  };
  struct Process {
    std::uint32_t tree_node = OTF2_UNDEFINED_SYSTEM_TREE_NODE;
    std::uint32_t creator = OTF2_UNDEFINED_LOCATION_GROUP;
  };
  struct Location {
    std::uint64_t id = 0;
    std::string name;
    bool is_gpu_stream = false;
    std::uint32_t process = 0;
  };
  struct Metric {
    std::vector<std::uint32_t> members;
    std::optional<std::uint32_t> tree_node;  ///< that it speaks of, if not its recorder's
  };

  Otf2Definitions(OTF2_Reader* reader, const Otf2Errors& errors);
  /// The name of the machine that this node of the system tree is, or lies in.
  std::string host_at(std::uint32_t tree_node);

  double ticks_per_s = 0;
  std::uint64_t first_tick = 0;
  std::optional<double> unix_origin_s;
  std::map<std::uint32_t, std::string> strings;
  std::map<std::uint32_t, TreeNode> tree;
  std::map<std::uint32_t, Process> processes;
  std::vector<Location> locations;
  std::map<std::uint32_t, std::string> regions;
  std::map<std::uint32_t, TraceMetric> members;
  std::map<std::uint32_t, Metric> metrics;
};

}  // namespace truewatt
#endif
