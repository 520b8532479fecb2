#include "importers/profiles/json_traces.hpp"

#include "core/base/error.hpp"

namespace truewatt {
namespace {

class EitherProfiler final : public JsonVisitor {
 public:
  explicit EitherProfiler(ProfileTrace& trace) : pytorch_(pytorch_visitor(trace)), rocprof_(rocprof_visitor(trace)) {}
  void take(const JsonPath& path, const JsonScalar& value) override { owner_of(path).take(path, value); }
  void end_object(const JsonPath& path) override { owner_of(path).end_object(path); }
  bool finish() { return rocprof_->finish() || pytorch_->finish(); }

 private:
  TraceVisitor& owner_of(const JsonPath& path) {
    return !path.empty() && path[0].starts_with("rocprofiler-sdk") ? *rocprof_ : *pytorch_;
  }
  std::unique_ptr<TraceVisitor> pytorch_;
  std::unique_ptr<TraceVisitor> rocprof_;
};

}  // namespace

ProfileTrace read_json_trace(ByteStream& bytes, const std::string& name) {
  ProfileTrace trace;
  trace.file = name;
  EitherProfiler visitor(trace);
  walk_json(bytes, name, visitor);
  if (!visitor.finish())
    throw Error(
        name + ": this JSON is no trace of PyTorch's profiler or of rocprofv3",
        "give the file of export_chrome_trace or of rocprofv3 --output-format json, or a CSV of name,start,end");
  return trace;
}

}  // namespace truewatt
