#include "record/mark_memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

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
  if (memory_ != nullptr) ::setenv(marks::kVariable, fmt::format("/proc/{}/fd/{}", ::getpid(), file_.get()).c_str(), 1);
}

}  // namespace truewatt
