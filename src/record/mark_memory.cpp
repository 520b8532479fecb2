#include "record/mark_memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <array>
#include "record/caller.hpp"

namespace truewatt {

MarkMemory::MarkMemory() {
  // Limits on file size count this memory too, and to pass them is fatal.
  if (rlimit size{}; ::getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < sizeof(marks::Memory)) return;
  file_ = Descriptor(
      ::fcntl(Descriptor(::memfd_create("truewatt-marks", MFD_CLOEXEC | MFD_ALLOW_SEALING)).get(), F_DUPFD_CLOEXEC, 3));
  if (::ftruncate(file_.get(), sizeof(marks::Memory)) != 0) return;
  ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  void* mapped =
      ::mmap(nullptr, sizeof(marks::Memory), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_.get(), 0);
  if (mapped == MAP_FAILED) return;
  ::madvise(mapped, sizeof(marks::Memory), MADV_DONTDUMP);
  memory_ = static_cast<marks::Memory*>(mapped);
  memory_->magic = marks::kMagic;
}

MarkMemory::~MarkMemory() {
  if (memory_ != nullptr) ::munmap(memory_, sizeof(marks::Memory));
}

void MarkMemory::offer_to_children() const {
  // An outer measurement's memory must not take this one's marks.
  ::unsetenv(marks::kVariable);
  // A path outlives the closing of descriptors, which many programs do for their children, and leaves nothing behind.
  if (memory_ != nullptr) ::setenv(marks::kVariable, fmt::format("/proc/{}/fd/{}", keeper(), file_.get()).c_str(), 1);
}

/// Under sudo the command may not look into root's descriptors. So an idle process of the caller's holds this one too,
/// until its input ends.
pid_t MarkMemory::keeper() const {
  const auto caller = Caller::behind_sudo();
  std::array<int, 2> input{};
  std::array<int, 2> started{};
  if (!caller || ::pipe2(input.data(), O_CLOEXEC) != 0 || ::pipe2(started.data(), O_CLOEXEC) != 0) return ::getpid();
  to_keeper_ = Descriptor(input[1]);
  const Descriptor kept_open(input[0]);
  const Descriptor wait_for_exec(started[0]);
  const pid_t process = ::fork();
  if (process == 0) {
    std::string program = "cat";
    ::setsid();
    ::dup2(input[0], STDIN_FILENO);
    ::fcntl(file_.get(), F_SETFD, 0);
    caller->execute(std::array<char*, 2>{program.data()}.data());
    ::_exit(1);
  }
  ::close(started[1]);
  char nothing = 0;
  return process > 0 && ::read(wait_for_exec.get(), &nothing, 1) == 0 ? process : ::getpid();
}

}  // namespace truewatt
