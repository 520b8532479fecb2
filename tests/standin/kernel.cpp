// Preloaded, it stands in for parts of the kernel. STANDIN_IPMI holds the watts that a BMC behind any file answers
// with. STANDIN_CLOCK_STEP holds seconds by which the wall clock jumps, half a second after the program starts.
// STANDIN_TORN names one of Cray's counter files: every fifth read of it falls into an update, and gives nonsense.
#include <dlfcn.h>
#include <linux/ipmi.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <string>
#include <utility>

namespace {

long message = 0;
bool is_dcmi = false;
bool owes_a_late_answer = true;

int answer(ipmi_recv& reply) {
  const char* setting = std::getenv("STANDIN_IPMI");
  const int watts = setting == nullptr ? 0 : std::atoi(setting);
  const bool is_late = owes_a_late_answer;
  owes_a_late_answer = !is_late;
  const auto low = static_cast<unsigned char>(is_late ? 1 : watts % 256);
  const auto high = static_cast<unsigned char>(is_late ? 0 : watts / 256);
  const std::array<unsigned char, 19> data{
      static_cast<unsigned char>(is_dcmi ? 0 : 0xC1),  0xDC, low, high, 1, 0, 0xFF, 0x7F, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0,
      static_cast<unsigned char>(watts > 0 ? 0x40 : 0)};
  reply.msgid = is_late ? message - 1 : message;
  reply.msg.data_len = data.size();
  std::ranges::copy(data, reply.msg.data);
  usleep(50'000);  // BMCs are slow
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" int ioctl(int file, unsigned long command, ...) noexcept {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (command == IPMICTL_RECEIVE_MSG_TRUNC) return answer(*static_cast<ipmi_recv*>(argument));
  if (command != IPMICTL_SEND_COMMAND) return static_cast<int>(syscall(SYS_ioctl, file, command, argument));
  const auto& request = *static_cast<ipmi_req*>(argument);
  const auto& address = *reinterpret_cast<ipmi_addr*>(request.addr);
  message = request.msgid;
  is_dcmi = address.addr_type == 0x0C && address.channel == 0x0F && request.msg.netfn == 0x2C && request.msg.cmd == 2 &&
            request.msg.data_len == 4 && request.msg.data[0] == 0xDC && request.msg.data[1] == 1;
  return 0;
}

extern "C" ssize_t pread(int file, void* buffer, size_t size, off_t offset) {
  static const char* const kTorn = std::getenv("STANDIN_TORN");
  static int reads = 0;
  static bool is_updating = false;
  std::error_code ignored;
  const auto path =
      kTorn == nullptr ? "" : std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored);
  if (kTorn != nullptr && path == kTorn && ++reads % 5 == 0) {
    is_updating = true;
    return std::snprintf(static_cast<char*>(buffer), size, "7 J");
  }
  if (path.filename() == "freshness" && std::exchange(is_updating, false))
    return std::snprintf(static_cast<char*>(buffer), size, "999999");
  return syscall(SYS_pread64, file, buffer, size, offset);
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto kReal = reinterpret_cast<int (*)(clockid_t, timespec*)>(dlsym(RTLD_NEXT, "clock_gettime"));
  const auto seconds = [] {
    timespec now{};
    kReal(CLOCK_MONOTONIC, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
  };
  static const double kStart = seconds();
  static const char* const kStep = std::getenv("STANDIN_CLOCK_STEP");
  const int status = kReal(clock, time);
  if (clock == CLOCK_REALTIME && kStep != nullptr && seconds() > kStart + 0.5) time->tv_sec += std::atol(kStep);
  return status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
