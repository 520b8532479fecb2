#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data/request.hpp"
#include "core/results/energy.hpp"

namespace truewatt {

/// A measured total, shared out among requests by a fitted model. Their `raw_j` is the share by token count.
struct Bill {
  /// A request's energy within the total's window.
  struct Line {
    const Request* request;
    Energy energy;
  };
  /// Requests and their tokens count in the window in which they end, so that periods add up.
  struct Tenant {
    std::string name;
    std::size_t requests = 0;
    std::size_t estimated = 0;
    TokenCounts tokens;
    Energy energy;
  };
  /// Means over the traffic. One is absent if there was nothing of its kind.
  struct Prices {
    std::string model;
    std::optional<Energy> input;  ///< per token that was not cached
    std::optional<Energy> cached;
    std::optional<Energy> output;
    std::optional<Energy> pass;  ///< which the requests in it share
  };
  /// Whole requests whose length lies between two powers of two.
  struct LengthClass {
    double least_tokens = 0;
    double mean_tokens = 0;
    std::size_t requests = 0;
    Energy mean;
    double p10_j = 0;
    double p90_j = 0;
  };

  std::shared_ptr<const Requests> requests;
  std::vector<Line> lines;
  std::vector<Tenant> tenants;  ///< the largest first
  Energy outside;
  Energy idle;                              ///< over one second
  std::map<std::string, double> resting_w;  ///< of the devices that were seen at rest
  std::vector<Prices> prices;
  std::vector<LengthClass> by_input;
  std::vector<LengthClass> by_output;
};

}  // namespace truewatt
