#include "sensors/gpu/cuda_order.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "platform/descriptor.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

using Uuid = std::array<unsigned char, 16>;

[[noreturn]] void write_uuids(int pipe) {
  ::unsetenv("CUDA_VISIBLE_DEVICES");
  ::unsetenv("CUDA_INJECTION64_PATH");
  const SharedLibrary cuda("libcuda.so.1");
  int (*init)(unsigned) = nullptr;
  int (*count_of)(int*) = nullptr;
  int (*device_at)(int*, int) = nullptr;
  int (*uuid_of)(unsigned char*, int) = nullptr;
  int count = 0;
  if (cuda.bind(init, "cuInit") && cuda.bind(count_of, "cuDeviceGetCount") && cuda.bind(device_at, "cuDeviceGet") &&
      cuda.bind(uuid_of, "cuDeviceGetUuid") && init(0) == 0)
    count_of(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    Uuid uuid{};
    if (device_at(&device, ordinal) != 0 || uuid_of(uuid.data(), device) != 0 ||
        ::write(pipe, uuid.data(), uuid.size()) < 0)
      break;
  }
  std::_Exit(0);
}

}  // namespace

std::vector<std::string> cuda_order() {
  constexpr int kPatienceMs = 10'000;
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const Descriptor answers(ends[0]);
  const pid_t child = ::fork();
  if (child == 0) write_uuids(ends[1]);
  ::close(ends[1]);
  if (child < 0) return {};

  std::vector<std::string> uuids;
  pollfd waiting{answers.get(), POLLIN, 0};
  for (Uuid uuid{};
       ::poll(&waiting, 1, kPatienceMs) > 0 && ::read(answers.get(), uuid.data(), uuid.size()) == std::ssize(uuid);) {
    std::string text = fmt::format("GPU-{:02x}", fmt::join(uuid, ""));
    for (const std::size_t dash : {12, 17, 22, 27}) text.insert(dash, "-");
    uuids.push_back(text);
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  return uuids;
}

}  // namespace truewatt
