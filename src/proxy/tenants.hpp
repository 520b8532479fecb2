#pragma once

#include <functional>
#include <string>

namespace truewatt {

/// Tells whose a request is, by a header or else by a salted hash of its key.
class TenantNames {
 public:
  /// The salt is made once and kept, so that names stay the same. `say` hears if it cannot be.
  TenantNames(std::string header, const std::function<void(const std::string&)>& say);

  /// `value_of` gives one of the request's headers. Empty if it has neither.
  [[nodiscard]] std::string of(const std::function<std::string_view(const std::string&)>& value_of) const;

 private:
  [[nodiscard]] std::string hashed(std::string_view credentials) const;

  std::string header_;
  std::string salt_;
};

}  // namespace truewatt
