#pragma once

#include <array>
#include <string>
#include <thread>

#include "platform/descriptor.hpp"

namespace truewatt {

/// Hands the marks' memory to processes that know the key, whatever their user or namespaces. See marks/handover.hpp.
class MarkServer {
 public:
  explicit MarkServer(int memory);
  ~MarkServer();
  MarkServer(const MarkServer&) = delete;
  MarkServer& operator=(const MarkServer&) = delete;

  [[nodiscard]] std::string invitation() const { return name_ + ":" + key_; }
  void start();

 private:
  void serve() const;

  int memory_;
  std::string name_;  // anybody can list it
  std::string key_;
  std::array<Descriptor, 2> sockets_;
  std::thread thread_;
};

}  // namespace truewatt
