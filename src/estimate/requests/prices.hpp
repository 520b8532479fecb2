#pragma once

#include <map>
#include <vector>

#include "estimate/requests/observations.hpp"

namespace truewatt {

/// Joules per unit of each of the traffic's terms.
using PriceList = std::vector<double>;

/// power(t) = gain(t) sum_k price[k] rate[k](t), with no price below zero, as the sensor shows it.
///
/// The gain is near 1, and takes up what the prices leave over in each ten seconds, such as a card that warms up.
/// The fits of several devices add up.
struct PriceFit {
  struct Tally {
    double measured_j = 0;
    double modelled_j = 0;
  };
  using Tallies = std::map<long, Tally>;

  PriceList best;
  std::vector<PriceList> draws;  ///< others that the readings allow
  double busy_w = 0;             ///< the mean reading with a request in flight
  double spread_w = 0;           ///< the standard deviation of those readings
  double misfit_w = 0;           ///< and of what the prices leave of them
  Tallies busy;
  Tallies at_rest;
  std::optional<double> resting_w;  ///< of one device, if it was seen at rest

  PriceFit& operator+=(const PriceFit& other);
};

PriceFit fit_prices(const Traffic& traffic, const Witness& witness);

/// The gain within `parts`, which are in order, and 0 outside them.
PowerCurve gain_of(const PriceFit::Tallies& tallies, const std::vector<Interval>& parts);

}  // namespace truewatt
