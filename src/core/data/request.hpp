#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/data/region.hpp"
#include "core/time/interval.hpp"

namespace truewatt {

struct TokenCounts {
  double input = 0;
  double cached = 0;  ///< those of the input that the server had computed before
  double output = 0;

  [[nodiscard]] double prefilled() const { return input - cached; }
  /// The pairs of tokens that attention compares in the prefill.
  [[nodiscard]] double attended() const { return prefilled() * (cached + prefilled() / 2); }
  /// The first token comes from the prefill.
  [[nodiscard]] double decoded() const { return std::max(output - 1, 0.0); }

  TokenCounts& operator+=(const TokenCounts& other) {
    return *this = {input + other.input, cached + other.cached, output + other.output};
  }
};

/// Above any model's context, so that a larger count is a mistake.
constexpr double kMostTokens = 1e9;

/// One call of an inference server.
struct Request {
  std::string id;
  Interval time;
  std::optional<double> first_token;  ///< when it came; unknown for an answer that was not streamed
  TokenCounts tokens;
  int tenant = 0;
  int model = 0;
  bool estimated = false;  ///< the server did not count its tokens

  /// When its prefill was over, if that is known. An embedding has nothing after it.
  [[nodiscard]] std::optional<double> prefilled_at() const {
    return first_token || tokens.decoded() > 0 ? first_token : time.end;
  }
};

/// A request that is not yet among others, and so has its names with it.
struct NamedRequest {
  Request request;
  std::string tenant;
  std::string model;
};

struct Requests {
  NameTable tenants;
  NameTable models;
  std::vector<Request> all;

  void add(Request request, std::string_view tenant, std::string_view model) {
    request.tenant = tenants.intern(tenant);
    request.model = models.intern(model);
    all.push_back(std::move(request));
  }
};

}  // namespace truewatt
