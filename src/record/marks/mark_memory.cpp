#include "record/marks/mark_memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "marks/handover.hpp"

namespace truewatt {

MarkMemory::MarkMemory() {
  // Limits on file size count this memory too, and to pass them is fatal.
  rlimit file_size{};
  ::getrlimit(RLIMIT_FSIZE, &file_size);
  unsigned halvings = 0;
  while (marks::Geometry::halved(halvings).bytes() > std::min<rlim_t>(file_size.rlim_cur, marks::affordable_bytes())) {
    if (++halvings > marks::kMostHalvings) return;
  }
  const marks::Geometry geometry = marks::Geometry::halved(halvings);
  file_ = above_standard(::memfd_create("truewatt-marks", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (::ftruncate(file_.get(), static_cast<off_t>(geometry.bytes())) != 0) return;
  ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  void* mapped = ::mmap(nullptr, geometry.bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_.get(), 0);
  if (mapped == MAP_FAILED) return;
  ::madvise(mapped, geometry.bytes(), MADV_DONTDUMP);
  memory_ = marks::Memory(mapped, geometry);
  pthread_mutexattr_t robust;
  ::pthread_mutexattr_init(&robust);
  ::pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
  for (marks::RingState& ring : memory_.header->rings) ::pthread_mutex_init(&ring.held, &robust);
  memory_.header->halvings = halvings;
  memory_.header->magic = marks::kMagic;
}

MarkMemory::~MarkMemory() {
  if (memory_.header != nullptr) ::munmap(memory_.header, memory_.size.bytes());
}

void MarkMemory::offer_to_children() {
  // A path outlives the closing of descriptors, which many programs do for their children. If there is no memory, it
  // leads nowhere, and a program that marks says so.
  ::setenv(marks::kVariable, fmt::format("/proc/{}/fd/{}", ::getpid(), file_.get()).c_str(), 1);
  server_ = std::make_unique<MarkServer>(file_.get());
  ::setenv(marks::kSocketVariable, server_->invitation().c_str(), 1);
}

void MarkMemory::serve_children() {
  if (server_) server_->start();
}

}  // namespace truewatt
