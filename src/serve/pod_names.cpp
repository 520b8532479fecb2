#include "serve/pod_names.hpp"

#include <fmt/format.h>

#include <random>

#include "core/base/json_text.hpp"
#include "core/base/text.hpp"
#include "core/data/live_state.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

/// A Deployment names its ReplicaSets by a hash that their pods carry too, so no further right is needed to find it.
std::pair<std::string, std::string> workload_of(const nlohmann::json& pod) {
  for (const nlohmann::json& owner : json_at(pod, "/metadata/ownerReferences")) {
    const std::string kind = json_string(owner, "/kind");
    const std::string name = json_string(owner, "/name");
    if (json_at(owner, "/controller") != true || kind == "Node") continue;
    const std::string ending = "-" + json_string(pod, "/metadata/labels/pod-template-hash");
    if (kind == "ReplicaSet" && name.ends_with(ending)) return {"Deployment", name.substr(0, name.rfind(ending))};
    return {kind, name};
  }
  return {"Pod", json_string(pod, "/metadata/name")};
}

void add_containers(const nlohmann::json& pod, PodContainers& all) {
  const auto [kind, workload] = workload_of(pod);
  for (const char* list :
       {"/status/containerStatuses", "/status/initContainerStatuses", "/status/ephemeralContainerStatuses"}) {
    for (const nlohmann::json& status : json_at(pod, list)) {
      for (const char* key : {"/containerID", "/lastState/terminated/containerID"}) {
        const std::string id = json_string(status, key);  // such as containerd://3f9a...
        if (id.empty()) continue;
        all[id.substr(id.rfind('/') + 1, kContainerIdDigits)] = {json_string(pod, "/metadata/namespace"),
                                                                 json_string(pod, "/metadata/name"),
                                                                 json_string(status, "/name"), kind, workload};
      }
    }
  }
}

}  // namespace

PodNames::PodNames(const std::string& node, Say say)
    : say_(std::move(say)),
      account_(environment("TRUEWATT_SERVICE_ACCOUNT").value_or("/var/run/secrets/kubernetes.io/serviceaccount")) {
  if (node.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != std::string::npos)
    throw UsageError("--kubernetes " + quote(node) + " is no node's name", "give it as kubectl get nodes does");
  const std::string host = environment("KUBERNETES_SERVICE_HOST").value_or("");
  if (host.empty() || text_in(account_ / "token").empty())
    throw Error("--kubernetes needs KUBERNETES_SERVICE_HOST, and a token in " + printable(account_.string()),
                "run it in a pod with a service account, as the Helm chart does");
  // Version 0 is answered from the API server's cache.
  url_ = fmt::format("https://{}:{}/api/v1/pods?fieldSelector=spec.nodeName%3D{}&resourceVersion=0",
                     contains(host, ":") ? "[" + host + "]" : host,
                     environment("KUBERNETES_SERVICE_PORT").value_or("443"), node);
  asker_ = std::jthread([this](const std::stop_token& stop) { ask_when_needed(stop); });
}

PodContainers PodNames::of(const std::set<std::string>& ids) {
  const std::lock_guard lock(mutex_);
  std::erase_if(known_, [&](const auto& entry) { return !ids.contains(entry.first); });
  const std::set<std::string> before = std::exchange(unknown_, {});
  for (const std::string& id : ids) {
    if (known_.contains(id)) continue;
    unknown_.insert(id);
    has_news_ = has_news_ || !before.contains(id);
  }
  if (has_news_) changed_.notify_all();
  return known_;
}

PodContainers PodNames::ask(const std::stop_token& stop) {
  // The token is renewed while the pod runs.
  const nlohmann::json answer =
      parse_json(client_.fetch({.url = url_,
                                .headers = {"Authorization: Bearer " + text_in(account_ / "token")},
                                .authority_file = account_ / "ca.crt",
                                .is_cancelled = [&] { return stop.stop_requested(); }}));
  if (json_string(answer, "/kind") != "PodList") throw Error("its answer is no list of pods", "");
  PodContainers all;
  for (const nlohmann::json& pod : json_at(answer, "/items")) add_containers(pod, all);
  return all;
}

void PodNames::ask_when_needed(const std::stop_token& stop) {
  using Seconds = std::chrono::duration<double>;
  constexpr double kLeastWaitS = 1;
  constexpr double kLongestWaitS = 300;
  std::random_device random;
  bool was_away = false;
  double wait_s = kLeastWaitS;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !unknown_.empty(); }) && !stop.stop_requested()) {
    // A kubelet tells of a container a moment after its start. One that is not its own never gets a name.
    wait_s = std::exchange(has_news_, false) ? kLeastWaitS : std::min(1.5 * wait_s, kLongestWaitS);
    lock.unlock();
    PodContainers found;
    try {
      found = ask(stop);
      if (std::exchange(was_away, false)) say_("Kubernetes answers again");
    } catch (const Error& error) {
      if (!stop.stop_requested() && !std::exchange(was_away, true))
        say_(std::string("measuring goes on, but new containers get their pods' names only once Kubernetes answers: ") +
             error.what());
    }
    lock.lock();
    known_.merge(found);
    changed_.wait_for(lock, stop, Seconds(kLeastWaitS), [] { return false; });
    // At random, lest all nodes come back at once.
    changed_.wait_for(lock, stop, Seconds(std::uniform_real_distribution(0.0, wait_s)(random)),
                      [&] { return has_news_; });
  }
}

}  // namespace truewatt
