#include "marks/marks.hpp"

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
#include <initializer_list>

namespace truewatt::marks {
namespace {

// A program can be measured by `truewatt run` and by itself at once. Neither memory is ever unmapped, so that exit
// handlers can still mark.
Memory* outer = nullptr;
std::atomic<Memory*> inner = nullptr;

std::uint32_t intern(Memory& memory, const char* text, std::size_t length) {
  constexpr std::size_t kMostProbes = 128;
  std::uint64_t hash = 0xCBF29CE484222325ULL;
  for (std::size_t i = 0; i < length; ++i) hash = (hash ^ static_cast<unsigned char>(text[i])) * 0x100000001B3ULL;
  hash ^= hash >> 29U;
  std::uint32_t own = 0;
  for (std::size_t probe = 0; probe < kMostProbes; ++probe) {
    std::atomic<std::uint32_t>& slot = memory.names[(hash + probe * probe) % kNameSlots];
    std::uint32_t place = slot.load(std::memory_order_acquire);
    if (place == 0 && own == 0) {
      if (memory.text_used.load(std::memory_order_relaxed) > kTextBytes) return 0;
      own = memory.text_used.fetch_add(static_cast<std::uint32_t>(length + 1), std::memory_order_relaxed) + 1;
      if (own + length >= kTextBytes) return 0;
      std::memcpy(memory.text + own, text, length);
    }
    if (place == 0 && slot.compare_exchange_strong(place, own, std::memory_order_acq_rel)) return own;
    if (std::strncmp(memory.text + place, text, length) == 0 && memory.text[place + length] == 0) return place;
  }
  return 0;
}

std::uint32_t visible_gpus(Memory& memory) {
  for (const char* prefix : {"CUDA_VISIBLE_DEVICES=", "ROCR_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES="}) {
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      if (std::strncmp(*entry, prefix, std::strlen(prefix)) == 0)
        return intern(memory, *entry, strnlen(*entry, kLongestText));
    }
  }
  return 0;
}

/// One thread's way into one memory.
class Writer {
 public:
  void mark(Memory& memory, Kind kind, const char* name, Sync sync, std::int64_t time_ns) {
    if (memory_ != &memory) *this = Writer(memory);
    // The address only suggests the name: the buffer may hold another by now.
    std::uint32_t& recent = recent_[(reinterpret_cast<std::uintptr_t>(name) * 0x9E3779B97F4A7C15ULL) >> 60U];
    if (recent == 0 || std::strncmp(memory.text + recent, name, kLongestName) != 0)
      recent = intern(memory, name, strnlen(name, kLongestName));
    write(memory, {{time_ns, recent, kind, 0, sync}});
  }

  /// All or none of them.
  void write(Memory& memory, std::initializer_list<Mark> marks) {
    if (memory_ != &memory) *this = Writer(memory);
    // A signal handler that marks while its thread is in the middle of a mark must leave the ring alone.
    bool written = false;
    if (!marking_) {
      marking_ = true;
      std::atomic_signal_fence(std::memory_order_seq_cst);
      written = append(marks);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      marking_ = false;
    }
    if (!written) memory.lost.fetch_add(marks.size(), std::memory_order_relaxed);
  }

  constexpr Writer() = default;

 private:
  explicit Writer(Memory& memory) : memory_(&memory) {}

  /// Once per thread. The reader frees a ring when its thread is gone.
  [[gnu::noinline]] bool claim_ring() {
    for (std::uint32_t i = 0; i < kRings; ++i) {
      RingState& ring = memory_->rings[i];
      std::int32_t owner = ring.owner.load(std::memory_order_relaxed);
      if (owner != 0 || !ring.owner.compare_exchange_strong(owner, static_cast<std::int32_t>(syscall(SYS_gettid))))
        continue;
      std::uint32_t used = memory_->rings_used.load();
      while (used <= i && !memory_->rings_used.compare_exchange_weak(used, i + 1)) continue;
      ring_ = &ring;
      marks_ = memory_->marks[i];
      gpus_ = visible_gpus(*memory_);
      return true;
    }
    return false;
  }

  bool append(std::initializer_list<Mark> marks) {
    if (marks.begin()->name == 0 || (ring_ == nullptr && !claim_ring())) return false;
    std::uint64_t at = ring_->written.load(std::memory_order_relaxed);
    if (at + marks.size() > room_until_) room_until_ = ring_->read.load(std::memory_order_acquire) + kRingSize;
    if (at + marks.size() > room_until_) return false;
    for (Mark mark : marks) {
      if (mark.gpus == 0) mark.gpus = gpus_;
      marks_[at++ % kRingSize] = mark;
    }
    ring_->written.store(at, std::memory_order_release);
    return true;
  }

  Memory* memory_ = nullptr;
  RingState* ring_ = nullptr;
  Mark* marks_ = nullptr;
  std::uint64_t room_until_ = 0;   // as of the last look at the reader
  std::uint32_t recent_[16] = {};  // names, by the address that they were given at
  std::uint32_t gpus_ = 0;
  bool marking_ = false;
};

struct Writers {
  Writer to_outer;
  Writer to_inner;
};
constinit thread_local Writers writers;

[[gnu::constructor(101)]] void attach() {
  const int saved_errno = errno;
  pthread_atfork(nullptr, nullptr, [] { writers = {}; });
  const char* path = secure_getenv(kVariable);
  const int file = path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (struct stat status{}; file >= 0 && fstat(file, &status) == 0 && status.st_size == sizeof(Memory)) {
    void* mapped = mmap(nullptr, sizeof(Memory), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    if (mapped != MAP_FAILED && static_cast<Memory*>(mapped)->magic == kMagic) {
      madvise(mapped, sizeof(Memory), MADV_DONTDUMP);
      outer = static_cast<Memory*>(mapped);
      is_measured = true;
    }
  }
  if (file >= 0) close(file);
  errno = saved_errno;
}

}  // namespace

void mark_now(Kind kind, const char* name, Sync sync) {
  const std::int64_t now = clock_ns();
  Writers& own = writers;
  if (outer != nullptr) own.to_outer.mark(*outer, kind, name, sync, now);
  if (Memory* memory = inner.load(std::memory_order_acquire)) own.to_inner.mark(*memory, kind, name, sync, now);
}

std::int64_t clock_ns() {
  timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void share_with(Memory* memory) {
  if (memory == nullptr || memory->magic == kMagic) inner.store(memory, std::memory_order_release);
  is_measured = outer != nullptr || inner.load() != nullptr;
}

void count(const char* name, const char* unit, double amount) {
  if (!active() || name == nullptr || unit == nullptr) return;
  char key[2 * kLongestName + 1];
  const std::size_t name_length = strnlen(name, kLongestName);
  const std::size_t unit_length = strnlen(unit, kLongestName);
  std::memcpy(key, name, name_length);
  key[name_length] = kUnitSeparator;
  std::memcpy(key + name_length + 1, unit, unit_length);
  const auto write = [&](Writer& writer, Memory* memory) {
    if (memory == nullptr) return;
    const std::uint32_t place = intern(*memory, key, name_length + 1 + unit_length);
    writer.write(*memory, {{std::bit_cast<std::int64_t>(amount), place, Kind::kCount}});
  };
  write(writers.to_outer, outer);
  write(writers.to_inner, inner.load(std::memory_order_acquire));
}

std::uint32_t place_of(const char* text, std::size_t length) {
  return outer == nullptr ? 0 : intern(*outer, text, length < kLongestText ? length : kLongestText);
}

const char* text_at(std::uint32_t place) { return outer == nullptr || place >= kTextBytes ? "" : outer->text + place; }

void mark(Kind kind, std::uint32_t name, Sync sync) {
  if (outer != nullptr) writers.to_outer.write(*outer, {{clock_ns(), name, kind, 0, sync}});
}

void mark_span(std::uint32_t name, std::uint32_t gpus, std::int64_t start_ns, std::int64_t end_ns) {
  if (outer == nullptr) return;
  writers.to_outer.write(
      *outer, {{start_ns, name, Kind::kBegin, gpus, Sync::kDevice}, {end_ns, name, Kind::kEnd, gpus, Sync::kDevice}});
}

void report_failure(const char* text) { mark(Kind::kFailure, place_of(text, std::strlen(text)), Sync::kNone); }

void report_clock_fact(const char* name, double value) {
  if (outer != nullptr)
    writers.to_outer.write(*outer,
                           {{std::bit_cast<std::int64_t>(value), place_of(name, std::strlen(name)), Kind::kClockFact}});
}

void report_lost(std::uint64_t marks) {
  if (outer != nullptr) outer->lost.fetch_add(marks, std::memory_order_relaxed);
}

}  // namespace truewatt::marks
