#pragma once

#include <vector>

#include "core/data/power_curve.hpp"
#include "estimate/inference/posterior.hpp"
#include "estimate/model/estimate.hpp"
#include "estimate/sampling/polls.hpp"

namespace truewatt {

/// The queries that touch one stretch of time, numbered from 0, each with balanced edges in time order.
struct BlockQueries {
  std::vector<Edge> edges;
  int count = 0;
  Interval peak_range;
};

struct Estimates {
  std::vector<Estimate> of_query;
  double peak_w = 0;  ///< the highest power over a tenth of a second or more that the readings vouch for
};

/// What is added up over the same queries beside the fit.
struct SideSums {
  NaiveIntegral& raw;
  const PowerCurve& missed;
  double edge_lag_s = 0;
};

/// E is the integral of the smoothed p over a query, and var E the mean square of that integral over the draws.
Estimates integrate(const Problem& problem, const Posterior& posterior, const BlockQueries& queries, SideSums sides);

}  // namespace truewatt
