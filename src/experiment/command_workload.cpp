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
  CommandWorkload(const Stage& stage, std::vector<std::string> command, std::string region)
      : stage_(stage), command_(std::move(command)), region_(std::move(region)) {
    label = join(mask_secrets(command_), " ");
  }

  Stint work(const Goal& goal, int /*subject*/, int /*trial*/) override {
    Stint stint{{stage_.now(), 0}};
    do {
      run_quietly(command_, stage_.signals);
      stint.time.end = stage_.now();
      ++stint.repeats;
      stint.done = region_.empty() ? Done{stint.time.length(), stint.repeats} : occurrences_since(stint.time.start);
    } while (stint.repeats < goal.repeats || !goal.is_met(stint.done));
    stint.iterations = stint.done.steps;
    return stint;
  }

 private:
  [[nodiscard]] Done occurrences_since(double start) const {
    stage_.recorder.flush();
    Regions regions = stage_.recorder.read(start).regions;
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

  Stage stage_;
  std::vector<std::string> command_;
  std::string region_;
};

}  // namespace

std::unique_ptr<Workload> command_workload(const Stage& stage, std::vector<std::string> command, std::string region) {
  return std::make_unique<CommandWorkload>(stage, std::move(command), std::move(region));
}

}  // namespace truewatt
