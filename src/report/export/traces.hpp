#pragma once

#include <ostream>
#include <string>
#include "core/results/result.hpp"

namespace truewatt {

/// Perfetto's protobuf format: regions as slices, and each device's power as counters. Needs curves and tracks.
void write_perfetto(const Result& result, std::ostream& out);
/// The same as an OTF2 archive. `path` is its anchor file, or else a folder for traces.otf2. Throws an Error.
void write_otf2(const Result& result, const std::string& path, bool replace);
/// Throws the Error now that `write_otf2` would for a name that is taken.
void check_otf2_path(const std::string& path, bool replace);
/// "outer;inner MICROJOULES" lines, as flame graph tools read them. Needs stacks.
void write_folded(const Result& result, std::ostream& out);

/// Traces count nanoseconds from the start of the total's window.
inline std::uint64_t trace_time(const Result& result, double time) {
  return static_cast<std::uint64_t>(std::clamp((time - result.window.start) * 1e9, 0.0, 9e18));
}

/// Calls `begin` and `end` with each span of the track, in the order in which those happen.
template <typename Begin, typename End>
void walk_spans(const RegionTrack& track, Begin begin, End end) {
  std::vector<const RegionTrack::Span*> open;
  const auto close_to = [&](int depth) {
    for (; std::ssize(open) > depth; open.pop_back()) end(*open.back());
  };
  for (const RegionTrack::Span& span : track.spans) {
    close_to(span.depth);
    begin(*open.emplace_back(&span));
  }
  close_to(0);
}

/// The node that each device belongs to; all 0 outside a cluster.
inline std::vector<std::size_t> nodes_of_devices(const Result& result) {
  std::vector<std::size_t> nodes(result.devices.size());
  for (std::size_t node = 0; result.cluster && node < result.cluster->nodes.size(); ++node)
    std::fill_n(&nodes[result.cluster->nodes[node].first_device], result.cluster->nodes[node].devices, node);
  return nodes;
}

inline std::vector<std::string> names_of_nodes(const Result& result) {
  if (!result.cluster) return {result.host.name.empty() ? result.file : result.host.name};
  std::vector<std::string> names;
  for (const NodeResult& node : result.cluster->nodes) names.push_back(node.name);
  return names;
}

}  // namespace truewatt
