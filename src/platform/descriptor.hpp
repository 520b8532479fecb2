#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <utility>

namespace truewatt {

/// Closes its file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

/// Takes a new descriptor over, and moves it clear of the standard ones, any of which may be closed.
inline Descriptor above_standard(int number) {
  return Descriptor(::fcntl(Descriptor(number).get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

}  // namespace truewatt
