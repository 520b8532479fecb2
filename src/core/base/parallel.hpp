#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace truewatt {

/// Calls `job` with each number below `count`, on as many threads as there are cores, up to `most_threads`.
template <typename Job>
void in_parallel(std::size_t count, std::size_t most_threads, Job job) {
  const std::size_t threads = std::min({count, most_threads, std::size_t{std::thread::hardware_concurrency()}});
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < count; i = next++) job(i);
  };
  std::vector<std::future<void>> helpers;
  // Where no thread can be had, a helper is deferred, and finds the work done.
  for (std::size_t i = 1; i < threads; ++i) helpers.push_back(std::async(work));
  work();
  for (auto& helper : helpers) helper.get();
}

}  // namespace truewatt
