#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "core/base/error.hpp"

namespace truewatt {

/// The command could not be executed. `status` is 126 or 127, as from env(1).
class ExecError : public Error {
 public:
  ExecError(const std::string& cause, std::string remedy, int its_status)
      : Error(cause, std::move(remedy)), status(its_status) {}
  int status;
};

struct Ending {
  int status = 0;       ///< as a shell would give it
  int stop_signal = 0;  ///< the last that asked the command to stop early, or 0
};

/// The measured command, with the arguments, descriptors, signal mask and dispositions that this process was given.
///
/// It is forked at once and held just short of exec. So create it before any thread or driver: it inherits nothing
/// of theirs, and every later thread inherits the mask that leaves signals to `wait`.
class Child {
 public:
  explicit Child(std::vector<std::string> arguments);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  [[nodiscard]] pid_t process() const { return process_; }
  /// A signal that asks to stop and that came before the command was started, or 0.
  [[nodiscard]] static int pending_stop();
  /// For what is known only after the fork. Call it before `start`.
  void set_variable(const std::string& name, const std::string& value);
  /// Throws an ExecError.
  void start();
  /// Passes signals on until the command ends. The process stays until `reap`.
  Ending wait();
  /// Also lets signals act on this process again.
  void reap();
  /// In a fork of its parent, which can start it but not wait for it.
  void disown();
  /// Drops the signals that came for the command.
  static void forget_signals();

 private:
  void pass_on(const siginfo_t& signal) const;

  std::vector<std::string> arguments_;
  sigset_t original_mask_{};
  pid_t process_ = -1;
  pid_t witness_ = -1;
  bool is_ours_ = true;
  Descriptor to_child_;
  Descriptor to_witness_;
};

/// Neither is a standard descriptor, any of which may be closed.
struct SocketPair {
  Descriptor near;
  Descriptor far;
};

/// Both throw an Error.
SocketPair socket_pair(int type);
pid_t fork_or_throw();

}  // namespace truewatt
