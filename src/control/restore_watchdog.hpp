#pragma once

namespace truewatt {

/// A process in a session of its own that restores abandoned settings once this one has ended, however that happens.
///
/// Create it before any thread or driver, and after any child that is held short of exec.
class RestoreWatchdog {
 public:
  RestoreWatchdog();
  /// Lets it go without a word, since all has been put back.
  void dismiss();

 private:
  Descriptor lifeline_;
};

}  // namespace truewatt
