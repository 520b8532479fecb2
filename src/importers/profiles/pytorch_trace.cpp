#include <algorithm>
#include <cmath>
#include <optional>

#include "core/base/text.hpp"
#include "importers/profiles/json_traces.hpp"

namespace truewatt {
namespace {

enum class Category { kOther, kKernel, kCopy, kLaunch, kOperator, kAnnotation, kPython };

/// The second name of each is that of PyTorch 1.x.
Category category_named(std::string_view name) {
  if (name == "cpu_op" || name == "Operator") return Category::kOperator;
  if (name == "python_function") return Category::kPython;
  if (name == "kernel" || name == "Kernel") return Category::kKernel;
  if (name == "gpu_memcpy" || name == "Memcpy" || name == "gpu_memset" || name == "Memset") return Category::kCopy;
  if (name.ends_with("_runtime") || name == "Runtime" || name.ends_with("_driver")) return Category::kLaunch;
  return name == "user_annotation" ? Category::kAnnotation : Category::kOther;
}

/// Times are in microseconds, after baseTimeNanoseconds if that is there.
class PytorchTrace final : public TraceVisitor {
 public:
  explicit PytorchTrace(ProfileTrace& trace) : trace_(trace) {}

  void take(const JsonPath& path, const JsonScalar& value) override {
    if (path.size() == 1 && path[0] == "baseTimeNanoseconds") base_ns_ = value.whole;
    const std::size_t depth = depth_of_event(path);
    if (depth == 0 || path.size() <= depth) return;
    const std::string_view key = path.back();
    if (path.size() == depth + 2 && path[depth] == "args") {
      if (key == "correlation") event_.correlation = static_cast<std::uint64_t>(value.whole) + 1;
      if ((key == "External id" || key == "external id") && value.whole != 0)
        event_.external = static_cast<std::uint64_t>(value.whole);
      if (key == "device" && value.is_number) event_.gpu = static_cast<int>(value.whole);
    } else if (path.size() == depth + 1) {
      if (key == "ph") event_.is_span = value.text == "X";
      if (key == "cat") event_.category = category_named(value.text);
      if (key == "name") name_ = value.text;
      if (key == "pid") event_.thread.process = static_cast<std::int32_t>(value.whole);
      if (key == "tid") event_.thread.id = static_cast<std::int32_t>(value.whole);
      if (key == "ts" && value.is_number) event_.start_us = value.number;
      if (key == "dur" && value.is_number) event_.length_us = value.number;
    }
  }

  void end_object(const JsonPath& path) override {
    if (path.empty() || path.size() != depth_of_event(path)) return;
    const Event event = std::exchange(event_, {});
    const bool is_timed =
        event.start_us >= 0 && event.start_us < 4e15 && event.length_us >= 0 && event.length_us < 1e13;
    if (event.is_span && is_timed && event.category != Category::kOther) add(event);
    name_.clear();
  }

  bool finish() override {
    trace_.origin_ns = std::clamp<std::int64_t>(base_ns_, 0, 4'000'000'000'000'000'000) +
                       1000 * static_cast<std::int64_t>(origin_us_.value_or(0));
    return origin_us_.has_value();
  }

 private:
  struct Event {
    bool is_span = false;
    Category category = Category::kOther;
    ProfileTrace::Thread thread;
    double start_us = -1;
    double length_us = -1;
    std::uint64_t correlation = ProfileTrace::kNoLink;
    std::uint64_t external = ProfileTrace::kNoLink;
    std::optional<int> gpu;
  };

  /// They are under "traceEvents", or the document is their list.
  static std::size_t depth_of_event(const JsonPath& path) {
    return path.empty() ? 0 : path[0].empty() ? 1 : path[0] == "traceEvents" ? 2 : 0;
  }

  void add(const Event& event) {
    if (!origin_us_) origin_us_ = std::floor(event.start_us);
    // Of the Python stack, only the layers are of use.
    if (event.category == Category::kPython && !name_.starts_with("nn.Module: ")) return;
    trace_.count_event();
    const double start = (event.start_us - origin_us_.value_or(0)) * 1e-6;
    const Interval time{start, start + event.length_us * 1e-6};
    if (event.category == Category::kLaunch) {
      trace_.launches.push_back({start, event.correlation, event.thread});
    } else if (event.category == Category::kKernel || event.category == Category::kCopy) {
      const int name =
          trace_.name_for(name_, event.category == Category::kKernel ? RegionKind::kKernel : RegionKind::kCopy);
      trace_.work.push_back({time, event.correlation, event.external, name, event.gpu.value_or(event.thread.process)});
    } else {
      trace_.ranges.push_back(
          {time, event.external, event.thread,
           trace_.name_for(name_, event.category == Category::kOperator ? RegionKind::kOperator : RegionKind::kMark)});
    }
  }

  ProfileTrace& trace_;
  Event event_;
  std::string name_;
  std::int64_t base_ns_ = 0;
  std::optional<double> origin_us_;
};

}  // namespace

std::unique_ptr<TraceVisitor> pytorch_visitor(ProfileTrace& trace) { return std::make_unique<PytorchTrace>(trace); }

}  // namespace truewatt
