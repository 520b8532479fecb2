#include "llm/endpoint.hpp"

#include "core/base/text.hpp"
#include "platform/host.hpp"

namespace truewatt {

std::string root_of(const Url& url) {
  return url.text.substr(0, url.text.size() - url.path.size()) + url.path.substr(0, url.path.rfind("/v1"));
}

std::string api_of(const Url& url) {
  constexpr std::string_view kChat = "/chat/completions";
  if (url.path.ends_with(kChat)) return url.text.substr(0, url.text.size() - kChat.size());
  return url.text + (contains(url.path, "/v1") ? "" : "/v1");
}

std::string api_key() {
  std::string key(trim(environment("OPENAI_API_KEY").value_or("")));
  if (printable(key) != key)
    throw UsageError("OPENAI_API_KEY holds a line break or another control character", "set it to the key alone");
  return key;
}

std::vector<std::string> key_headers() {
  const std::string key = api_key();
  return key.empty() ? std::vector<std::string>{} : std::vector{"Authorization: Bearer " + key};
}

}  // namespace truewatt
