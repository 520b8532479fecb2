#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "control/journal.hpp"
#include "platform/http.hpp"

namespace truewatt {

struct PodContainer {
  std::string name_space;
  std::string pod;
  std::string container;
  std::string workload_kind;
  std::string workload;

  auto operator<=>(const PodContainer&) const = default;
};

/// By the first digits of their ids, as their cgroups are named.
using PodContainers = std::map<std::string, PodContainer>;

/// Asks Kubernetes whose containers run on a node. It does so on a thread of its own, and only while it knows of one
/// that has no name, so the API server is neither waited for nor kept busy.
class PodNames {
 public:
  /// Finds the API server as any pod does. Throws an Error.
  PodNames(const std::string& node, Say say);

  /// Those of them that are known by now.
  PodContainers of(const std::set<std::string>& ids);

 private:
  void ask_when_needed(const std::stop_token& stop);
  PodContainers ask(const std::stop_token& stop);

  Say say_;
  HttpClient client_;
  std::string url_;
  std::filesystem::path account_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  PodContainers known_;
  std::set<std::string> unknown_;
  bool has_news_ = false;
  std::jthread asker_;
};

}  // namespace truewatt
