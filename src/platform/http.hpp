#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.hpp"

namespace truewatt {

struct Url {
  std::string text;  ///< without user, password and query, so that it may be shown and stored
  std::string host;
  int port = 0;
  std::string path;
  bool is_secure = false;
};

/// Takes "host:8000" for plain HTTP. Throws a UsageError that names `what`, or an Error if libcurl is missing.
Url parse_url(const std::string& text, const std::string& what);

struct HttpRequest {
  std::string url;
  std::string body;  ///< if there is one, the request is a POST
  std::vector<std::string> headers;
  std::string user;
  std::string password;
  double timeout_s = 10;  ///< for connecting, and between pieces of the answer
  bool verify_certificate = true;
  std::string authority_file;
  std::function<bool()> is_cancelled;
};

struct HttpOutcome {
  long status = 0;
  std::string failure;   ///< why no whole answer came; empty if one did
  std::string location;  ///< of a redirect, in full
  bool connected = false;
  bool untrusted = false;  ///< the server's certificate could not be verified
};

class HttpError : public Error {
 public:
  HttpError(const std::string& cause, std::string remedy, HttpOutcome its_outcome)
      : Error(cause, std::move(remedy)), outcome(std::move(its_outcome)) {}
  HttpOutcome outcome;
};

/// Keeps its connection between requests. Follows no redirect, so credentials go only where the user sent them.
class HttpClient {
 public:
  /// Throws an Error if libcurl is missing.
  HttpClient();
  /// `take` gets the status and each piece of the body as it comes, and ends the request by returning false.
  HttpOutcome send(const HttpRequest& request, const std::function<bool(long, std::string_view)>& take);
  /// The body of an answer with status 200. Throws an Error.
  std::string fetch(const HttpRequest& request);

 private:
  std::shared_ptr<void> handle_;
};

}  // namespace truewatt
