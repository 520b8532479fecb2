// This runs inside the user's program. It uses the C library alone, and never blocks or fails.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "marks/layout.hpp"
#include "truewatt/truewatt.h"

namespace truewatt::marks {
namespace {

Memory* memory = nullptr;  // never unmapped, so that exit handlers can still mark

constexpr std::size_t kRecentNames = 16;

struct ThreadState {
  RingState* ring;
  Mark* marks;
  std::uint64_t room_until;            // as of the last look at the reader
  std::uint32_t recent[kRecentNames];  // by the address that the name was given at
  bool marking;
};
// Small enough for the static kind of thread storage, which needs no call to reach.
[[gnu::tls_model("initial-exec")]] thread_local ThreadState thread{};

/// The text's place in the shared memory, or 0 if there is no room for it.
std::uint32_t intern(const char* text, std::size_t length) {
  constexpr std::size_t kMostProbes = 128;
  std::uint64_t hash = 0xCBF29CE484222325ULL;
  for (std::size_t i = 0; i < length; ++i) hash = (hash ^ static_cast<unsigned char>(text[i])) * 0x100000001B3ULL;
  hash ^= hash >> 29U;
  std::uint32_t own = 0;
  for (std::size_t probe = 0; probe < kMostProbes; ++probe) {
    std::atomic<std::uint32_t>& slot = memory->names[(hash + probe * probe) % kNameSlots];
    std::uint32_t place = slot.load(std::memory_order_acquire);
    if (place == 0 && own == 0) {
      if (memory->text_used.load(std::memory_order_relaxed) > kTextBytes) return 0;
      own = memory->text_used.fetch_add(static_cast<std::uint32_t>(length + 1), std::memory_order_relaxed) + 1;
      if (own + length >= kTextBytes) return 0;
      std::memcpy(memory->text + own, text, length);
    }
    if (place == 0 && slot.compare_exchange_strong(place, own, std::memory_order_acq_rel)) return own;
    if (std::strncmp(memory->text + place, text, length) == 0 && memory->text[place + length] == 0) return place;
  }
  return 0;
}

/// The address only suggests the name: the buffer may hold another by now.
std::uint32_t place_of(const char* name) {
  std::uint32_t& recent = thread.recent[(reinterpret_cast<std::uintptr_t>(name) * 0x9E3779B97F4A7C15ULL) >> 60U];
  if (recent == 0 || std::strncmp(memory->text + recent, name, kLongestName) != 0)
    recent = intern(name, strnlen(name, kLongestName));
  return recent;
}

/// Once per thread. The reader frees a ring when its thread is gone.
bool claim_ring() {
  for (std::uint32_t i = 0; i < kRings; ++i) {
    RingState& ring = memory->rings[i];
    std::int32_t owner = ring.owner.load(std::memory_order_relaxed);
    if (owner != 0 || !ring.owner.compare_exchange_strong(owner, static_cast<std::int32_t>(syscall(SYS_gettid))))
      continue;
    std::uint32_t used = memory->rings_used.load();
    while (used <= i && !memory->rings_used.compare_exchange_weak(used, i + 1)) continue;
    thread.ring = &ring;
    thread.marks = memory->marks[i];
    thread.room_until = 0;
    return true;
  }
  return false;
}

bool append(const Mark& mark) {
  if (mark.name == 0 || (thread.ring == nullptr && !claim_ring())) return false;
  const std::uint64_t at = thread.ring->written.load(std::memory_order_relaxed);
  if (at >= thread.room_until) thread.room_until = thread.ring->read.load(std::memory_order_acquire) + kRingSize;
  if (at >= thread.room_until) return false;
  thread.marks[at % kRingSize] = mark;
  thread.ring->written.store(at + 1, std::memory_order_release);
  return true;
}

/// A signal handler that marks while its thread is in the middle of a mark must leave the ring alone.
void write_mark(const Mark& mark) {
  bool written = false;
  if (!thread.marking) {
    thread.marking = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    written = append(mark);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread.marking = false;
  }
  if (!written) memory->lost.fetch_add(1, std::memory_order_relaxed);
}

void mark_now(Kind kind, const char* name) {
  if (memory == nullptr || name == nullptr) return;
  timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  write_mark({now.tv_sec * 1'000'000'000 + now.tv_nsec, place_of(name), kind});
}

[[gnu::constructor(101)]] void attach() {
  const int saved_errno = errno;
  const char* path = secure_getenv(kVariable);
  const int file = path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (struct stat status{}; file >= 0 && fstat(file, &status) == 0 && status.st_size == sizeof(Memory)) {
    void* mapped = mmap(nullptr, sizeof(Memory), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    if (mapped != MAP_FAILED && static_cast<Memory*>(mapped)->magic == kMagic) {
      madvise(mapped, sizeof(Memory), MADV_DONTDUMP);
      pthread_atfork(nullptr, nullptr, [] { thread.ring = nullptr; });
      memory = static_cast<Memory*>(mapped);
    }
  }
  if (file >= 0) close(file);
  errno = saved_errno;
}

void count(const char* name, const char* unit, double amount) {
  if (memory == nullptr || name == nullptr || unit == nullptr) return;
  char key[2 * kLongestName + 1];
  const std::size_t name_length = strnlen(name, kLongestName);
  const std::size_t unit_length = strnlen(unit, kLongestName);
  std::memcpy(key, name, name_length);
  key[name_length] = kUnitSeparator;
  std::memcpy(key + name_length + 1, unit, unit_length);
  write_mark({std::bit_cast<std::int64_t>(amount), intern(key, name_length + 1 + unit_length), Kind::kCount});
}

}  // namespace
}  // namespace truewatt::marks

using truewatt::marks::Kind;

[[gnu::visibility("default")]] void truewatt_begin(const char* name) { truewatt::marks::mark_now(Kind::kBegin, name); }
[[gnu::visibility("default")]] void truewatt_end(const char* name) { truewatt::marks::mark_now(Kind::kEnd, name); }
[[gnu::visibility("default")]] void truewatt_count(const char* name, const char* unit, double amount) {
  truewatt::marks::count(name, unit, amount);
}
