#pragma once

#include <memory>

#include "importers/profiles/json_walker.hpp"
#include "importers/profiles/profile_trace.hpp"

namespace truewatt {

/// Fills a trace from one profiler's JSON. Which profiler's it is shows only as the document streams by.
class TraceVisitor : public JsonVisitor {
 public:
  /// Whether the document was its profiler's.
  virtual bool finish() = 0;
};

std::unique_ptr<TraceVisitor> pytorch_visitor(ProfileTrace& trace);
std::unique_ptr<TraceVisitor> rocprof_visitor(ProfileTrace& trace);

}  // namespace truewatt
