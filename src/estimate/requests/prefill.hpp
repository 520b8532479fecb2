#pragma once

#include <vector>

#include "core/data/request.hpp"

namespace truewatt {

/// When a server worked on one request.
struct Placement {
  const Request* request = nullptr;
  Interval prefill;
  Interval decode;
  TokenCounts tokens = request->tokens;  ///< with more cached ones, if its times show them
  double joins = 0;                      ///< the start of its first pass, which others may fill at first
  bool ends_pass = true;                 ///< false if the next one's first token came from the same pass

  [[nodiscard]] bool has_hidden_cache() const { return tokens.cached != request->tokens.cached; }
};

/// Places each prefill of one model just before its first token, and one after the other. It takes
///
///   length = c0 + c1 prefilled + c2 attended
///
/// which is fitted to the lower edge of the waits for a first token: the longer waits hold time in a queue.
/// The result is in the order of the first tokens.
std::vector<Placement> place_prefills(std::vector<const Request*> requests);

/// Whether decoding stops while a prompt is prefilled, as in SGLang, or goes on in the same passes, as in vLLM. If it
/// stops, no request ends meanwhile.
bool prefill_stalls_decoding(const std::vector<Placement>& placements);

}  // namespace truewatt
