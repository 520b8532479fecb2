#include "platform/http.hpp"

#include <fmt/format.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "platform/host.hpp"

#ifdef TRUEWATT_WITH_CURL
#include <curl/curl.h>
#include <memory>
#include "platform/clock.hpp"
#endif

namespace truewatt {

std::string HttpClient::fetch(const HttpRequest& request) {
  constexpr std::size_t kLargest = 16U << 20U;
  std::string body;
  const HttpOutcome outcome =
      send(request, [&](long /*status*/, std::string_view piece) { return (body += piece).size() <= kLargest; });
  if (body.size() > kLargest)
    throw Error(printable(request.url) + ": the answer is larger than 16 MiB", "check the address");
  if (!outcome.failure.empty())
    throw HttpError(printable(request.url) + ": " + outcome.failure, "check the address and the network", outcome);
  if (outcome.status == 200) return body;
  throw HttpError(fmt::format("{}: HTTP {}", printable(request.url), outcome.status),
                  outcome.status == 401 || outcome.status == 403 ? "check the credentials" : "check the address",
                  outcome);
}

#ifndef TRUEWATT_WITH_CURL

HttpClient::HttpClient() {
  throw Error("this truewatt was built without libcurl, and cannot speak HTTP",
              "install libcurl's headers and build it again");
}
Url parse_url(const std::string& /*text*/, const std::string& /*what*/) { return HttpClient(), Url{}; }
HttpOutcome HttpClient::send(const HttpRequest& /*request*/,
                             const std::function<bool(long, std::string_view)>& /*take*/) {
  return {};
}

#else

namespace {

// clang-format off
#define TRUEWATT_CURL_FUNCTIONS(X) \
  X(global_init) X(easy_init) X(easy_cleanup) X(easy_setopt) X(easy_perform) X(easy_getinfo) \
  X(easy_strerror) X(slist_append) X(slist_free_all) X(url) X(url_set) X(url_get) \
  X(url_cleanup) X(free)
// clang-format on

/// Opened on first use: linking it would load some thirty libraries into every run.
struct Curl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarations
#define TRUEWATT_CURL_DECLARE(name) decltype(&curl_##name) name = nullptr;
  TRUEWATT_CURL_FUNCTIONS(TRUEWATT_CURL_DECLARE)

  Curl() {
    for (const char* file : {"libcurl.so.4", "libcurl-gnutls.so.4"}) {
      const SharedLibrary library(file);
      bool whole = true;
#define TRUEWATT_CURL_BIND(name) whole = library.bind(name, "curl_" #name) && whole;
      TRUEWATT_CURL_FUNCTIONS(TRUEWATT_CURL_BIND)
      if (whole && global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) return;
    }
    throw Error("HTTP needs libcurl 7.62 or later, and there is no such libcurl.so.4 here",
                "install the package libcurl4");
  }
};

const Curl& curl() {
  static const Curl kLoaded;
  return kLoaded;
}

struct Transfer {
  CURL* handle;
  const HttpRequest& request;
  const std::function<bool(long, std::string_view)>& take;
  std::int64_t heard_ns = now_ns();

  [[nodiscard]] long status() const {
    long code = 0;
    curl().easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }
  [[nodiscard]] bool is_overdue() const { return seconds_since(heard_ns) > request.timeout_s; }

  static std::size_t on_data(char* data, std::size_t /*one*/, std::size_t size, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    self.heard_ns = now_ns();
    return self.take(self.status(), {data, size}) ? size : 0;
  }
  static int on_tick(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    const auto& self = *static_cast<Transfer*>(context);
    return self.is_overdue() || (self.request.is_cancelled && self.request.is_cancelled()) ? 1 : 0;
  }
};

}  // namespace

Url parse_url(const std::string& text, const std::string& what) {
  const Curl& api = curl();
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(api.url(), api.url_cleanup);
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* found = nullptr;
    std::string own = api.url_get(parsed.get(), which, &found, flags) == CURLUE_OK ? found : "";
    api.free(found);
    return own;
  };
  const bool is_url = api.url_set(parsed.get(), CURLUPART_URL,
                                  (contains(text, "://") ? text : "http://" + text).c_str(), 0) == CURLUE_OK;
  const std::string scheme = part(CURLUPART_SCHEME);
  // The text is not repeated, as it may hold a secret.
  if (!is_url || (scheme != "http" && scheme != "https"))
    throw UsageError(what + " is not an HTTP address", "give one such as http://localhost:8000");
  if (!part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty())
    throw UsageError(what + " holds credentials, which every user of this machine can see in a command line",
                     "give them in the environment");
  Url url{.host = part(CURLUPART_HOST),
          .port = std::stoi(part(CURLUPART_PORT, CURLU_DEFAULT_PORT)),
          .path = part(CURLUPART_PATH),
          .is_secure = scheme == "https"};
  while (url.path.ends_with('/')) url.path.pop_back();
  url.text = fmt::format("{}://{}:{}{}", scheme, url.host, url.port, url.path);
  if (url.host.starts_with('[')) url.host = url.host.substr(1, url.host.size() - 2);
  return url;
}

HttpClient::HttpClient() : handle_(curl().easy_init(), curl().easy_cleanup) {}

HttpOutcome HttpClient::send(const HttpRequest& request, const std::function<bool(long, std::string_view)>& take) {
  const Curl& api = curl();
  Transfer transfer{handle_.get(), request, take};
  const auto set = [&](CURLoption option, auto value) { api.easy_setopt(handle_.get(), option, value); };
  curl_slist* headers = api.slist_append(nullptr, "Expect:");  // waiting for leave to send would count as latency
  for (const std::string& header : request.headers) headers = api.slist_append(headers, header.c_str());
  set(CURLOPT_HTTPHEADER, headers);
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_USERAGENT, "truewatt/" TRUEWATT_VERSION);
  set(CURLOPT_NOSIGNAL, 1L);
  const std::string direct = environment("no_proxy").value_or(environment("NO_PROXY").value_or(""));
  set(CURLOPT_NOPROXY, (direct == "*" ? direct : "localhost,127.0.0.1,::1," + direct).c_str());
  set(CURLOPT_SSL_VERIFYPEER, request.verify_certificate ? 1L : 0L);
  set(CURLOPT_SSL_VERIFYHOST, request.verify_certificate ? 2L : 0L);
  if (!request.authority_file.empty()) set(CURLOPT_CAINFO, request.authority_file.c_str());
  if (!request.user.empty()) {
    set(CURLOPT_USERNAME, request.user.c_str());
    set(CURLOPT_PASSWORD, request.password.c_str());
  }
  if (request.body.empty()) {
    set(CURLOPT_HTTPGET, 1L);
  } else {
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
  }
  set(CURLOPT_WRITEFUNCTION, &Transfer::on_data);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_XFERINFOFUNCTION, &Transfer::on_tick);
  set(CURLOPT_XFERINFODATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = api.easy_perform(handle_.get());
  api.slist_free_all(headers);
  HttpOutcome outcome{.status = transfer.status(),
                      .connected = code != CURLE_COULDNT_CONNECT,
                      .untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE};
  const char* location = nullptr;
  api.easy_getinfo(handle_.get(), CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) outcome.location = location;
  if (code != CURLE_OK)
    outcome.failure =
        transfer.is_overdue() ? fmt::format("timed out after {:g} s", request.timeout_s) : api.easy_strerror(code);
  return outcome;
}

#endif

}  // namespace truewatt
