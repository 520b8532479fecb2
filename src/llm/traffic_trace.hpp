#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace truewatt {

/// One request of a trace of real traffic.
struct TracedRequest {
  static constexpr std::size_t kBlockTokens = 512;

  double arrival_s = 0;
  std::size_t input_tokens = 0;
  std::size_t output_tokens = 0;
  std::vector<std::int64_t> blocks;  ///< requests whose first blocks have the same ids share that prefix
};

/// The most that a made-up prompt or its answer may have.
constexpr std::size_t kMostMadeUpTokens = 10'000'000;

/// Reads a table of arrivals and lengths, or JSON Lines as Mooncake's. They are in order, and the first comes at 0.
/// Throws an Error.
std::vector<TracedRequest> read_traffic_trace(const std::string& path);

}  // namespace truewatt
