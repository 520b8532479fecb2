#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace truewatt {

/// Anything that stops a job: what went wrong, and what the user can do about it.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, std::string remedy) : std::runtime_error(cause), remedy_(std::move(remedy)) {}
  [[nodiscard]] const std::string& remedy() const { return remedy_; }
  [[nodiscard]] std::string with_remedy() const { return what() + ("\nto fix: " + remedy_); }

 private:
  std::string remedy_;
};

/// An error in the command line itself, rather than in what it points to.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace truewatt
