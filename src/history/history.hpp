#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "history/run_file.hpp"

namespace truewatt {

/// A user's earlier runs. It takes no locks, which network file systems often lack: each run adds a file of its own,
/// and those are packed together before they are removed.
class History {
 public:
  struct Contents {
    std::vector<PastRun> runs;  ///< the oldest first
    std::vector<std::string> unreadable;
  };

  /// Does something with the user's history: under sudo, that of its caller, and with their rights.
  static void of_user(const std::function<void(const History&)>& use);
  explicit History(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Gives the run an id. `result` is its JSON on one line, or empty. Throws std::system_error.
  void add(PastRun run, const std::string& result) const;
  /// Throws an Error.
  [[nodiscard]] Contents read() const;
  /// Of the run named "last", "last~N" or by the start of its id. Throws an Error.
  [[nodiscard]] std::string result_of(const std::string& name) const;

 private:
  void pack() const;
  void forget_oldest() const;
  void each_file(const std::function<void(const std::filesystem::path&, const RunFile&)>& visit) const;

  std::filesystem::path folder_;
};

}  // namespace truewatt
