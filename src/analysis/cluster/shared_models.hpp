#pragma once

#include <map>
#include <string>
#include <vector>
#include "core/data/measurement.hpp"
#include "core/results/result.hpp"

namespace truewatt {

/// Cards of one kind under one driver have one filter. So what a few nodes' readings show of it serves all the others.
class SharedModels {
 public:
  void learn(const Result& node);
  /// Replaces presets and guesses, where every like channel seen so far was refined to one kind of filter.
  void apply(Measurement& node) const;

 private:
  std::map<std::string, std::vector<ChannelResult>> by_kind_;
};

}  // namespace truewatt
