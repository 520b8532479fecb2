#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/secrets.hpp"
#include "core/base/text.hpp"
#include "experiment/workload.hpp"
#include "platform/process/spawn.hpp"

namespace truewatt {
namespace {

class CommandWorkload final : public Workload {
 public:
  CommandWorkload(const WorkloadContext& context, std::vector<std::string> command, std::string region)
      : context_(context), command_(std::move(command)), region_(std::move(region)) {
    label = join(mask_secrets(command_), " ");
  }

  WorkInterval work(const Goal& goal, int /*subject*/, int /*trial*/) override {
    WorkInterval stretch{{context_.now(), 0}};
    do {
      run_quietly(command_, context_.signals);
      stretch.time.end = context_.now();
      ++stretch.repeats;
      stretch.done =
          region_.empty() ? Done{stretch.time.length(), stretch.repeats} : occurrences_since(stretch.time.start);
    } while (stretch.repeats < goal.repeats || !goal.is_met(stretch.done));
    stretch.iterations = stretch.done.steps;
    return stretch;
  }

 private:
  [[nodiscard]] Done occurrences_since(double start) const {
    context_.recorder.flush();
    Regions regions = context_.recorder.read(start).regions;
    std::ranges::sort(regions.all, {}, [](const Region& region) { return region.time.start; });
    const int wanted = regions.names.find(region_);
    Done done;
    double covered_until = start;
    for (const Region& region : regions.all) {
      if (region.name != wanted || region.time.start < start) continue;
      ++done.steps;
      done.seconds += std::max(region.time.end - std::max(region.time.start, covered_until), 0.0);
      covered_until = std::max(covered_until, region.time.end);
    }
    if (done.steps > 0) return done;
    std::vector<std::string> names;
    for (int name = 0; name < std::min(static_cast<int>(regions.names.size()), 8); ++name)
      names.push_back(quote(regions.names[name]));
    throw Error(quote(label) + " marked no region named " + quote(region_),
                names.empty() ? "mark one with truewatt_begin and truewatt_end, or leave out --region"
                              : "give --region one of " + join(names, ", "));
  }

  WorkloadContext context_;
  std::vector<std::string> command_;
  std::string region_;
};

}  // namespace

std::unique_ptr<Workload> command_workload(const WorkloadContext& context, std::vector<std::string> command,
                                           std::string region) {
  return std::make_unique<CommandWorkload>(context, std::move(command), std::move(region));
}

}  // namespace truewatt
