#include "cli/commands.hpp"
#include "marks/marks.hpp"

namespace truewatt {
namespace {

class Mark final : public Command {
 public:
  Mark() : Command("mark", "Begin or end a region from a script that is being measured") {
    options
        .choice("EDGE", "", "Which end of the region this is", {"begin", "end"},
                [this](std::size_t i) { kind_ = i == 0 ? marks::Kind::kBegin : marks::Kind::kEnd; })
        .required = true;
    options.text("NAME", "", "The region's name", region_).required = true;
    options.flag("--synced", "No GPU work is waiting, as between two programs", synced_);
  }

  int act(const Words& /*tail_words*/) override {
    marks::mark(kind_, region_.c_str(), synced_ ? marks::Sync::kWaited : marks::Sync::kNone);
    return 0;
  }

 private:
  marks::Kind kind_ = marks::Kind::kBegin;
  std::string region_;
  bool synced_ = false;
};

}  // namespace

std::unique_ptr<Command> mark_command() { return std::make_unique<Mark>(); }

}  // namespace truewatt
