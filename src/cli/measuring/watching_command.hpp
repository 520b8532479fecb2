#pragma once

#include "cli/command.hpp"
#include "record/recorder.hpp"

namespace truewatt {

/// A command that measures work which it has not started.
class WatchingCommand : public Command {
 protected:
  using Command::Command;
  /// Completes the recording, and prints and writes its result. Returns the exit status.
  int conclude(Recorder& recorder);
};

}  // namespace truewatt
