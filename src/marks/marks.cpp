#include "marks/marks.hpp"

#include <pthread.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <initializer_list>

#include "marks/attach.hpp"
#include "marks/quick_clock.hpp"

namespace truewatt::marks {
namespace {

// A program can be measured by `truewatt run` and by itself at once. Neither memory is ever unmapped, so that exit
// handlers can still mark.
constinit Memory outer;
std::atomic<Header*> inner = nullptr;
std::atomic<bool> outer_is_unreachable = false;
std::atomic<bool> has_steady_ticks = false;

Memory memory_at(Header* header) {
  return header == outer.header ? outer : Memory(header, Geometry::halved(header->halvings));
}

[[gnu::noinline]] void tell_of_lost_marks() {
  constexpr char kMessage[] =
      "truewatt: the marks of this process are lost, as it cannot reach the measurement; a container needs "
      "TRUEWATT_MARKS_SOCKET, and the host's /dev/shm or network\n";
  const int saved_errno = errno;
  if (outer_is_unreachable.exchange(false) && write(STDERR_FILENO, kMessage, sizeof kMessage - 1) < 0)
    errno = saved_errno;
  is_measured = inner.load() != nullptr;
}

/// Ask only when there is something to write.
bool has_outer() {
  if (outer.header == nullptr && outer_is_unreachable.load(std::memory_order_relaxed)) tell_of_lost_marks();
  return outer.header != nullptr;
}

std::uint32_t intern(const Memory& memory, const char* text, std::size_t length) {
  constexpr std::size_t kMostProbes = 128;
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15ULL;
  std::uint64_t hash = length;
  std::size_t done = 0;
  for (std::uint64_t word = 0; done + sizeof word <= length; done += sizeof word) {
    std::memcpy(&word, text + done, sizeof word);
    hash = std::rotl((hash ^ word) * kOdd, 29);
  }
  std::uint64_t rest = 0;
  for (; done < length; ++done) rest = rest << 8U | static_cast<unsigned char>(text[done]);
  hash = (hash ^ rest) * kOdd;
  hash = (hash ^ hash >> 32U) * kOdd;
  hash ^= hash >> 29U;
  std::uint32_t own = 0;
  for (std::size_t probe = 0; probe < kMostProbes; ++probe) {
    std::atomic<std::uint32_t>& slot = memory.names[(hash + probe * probe) & (memory.size.name_slots - 1)];
    std::uint32_t place = slot.load(std::memory_order_acquire);
    if (place == 0 && own == 0) {
      if (memory.header->text_used.load(std::memory_order_relaxed) > memory.size.text_bytes) return 0;
      own = memory.header->text_used.fetch_add(static_cast<std::uint32_t>(length + 1), std::memory_order_relaxed) + 1;
      if (own + length >= memory.size.text_bytes) return 0;
      std::memcpy(memory.text + own, text, length);
    }
    if (place == 0 && slot.compare_exchange_strong(place, own, std::memory_order_acq_rel)) return own;
    if (std::strncmp(memory.text + place, text, length) == 0 && memory.text[place + length] == 0) return place;
  }
  return 0;
}

std::uint32_t visible_gpus(const Memory& memory) {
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
  void mark(Header* header, Kind kind, const char* name, Sync sync, std::int64_t time_ns) {
    if (memory_.header != header) *this = Writer(header);
    // The address only suggests the name: the buffer may hold another by now.
    std::uint32_t& recent = recent_[(reinterpret_cast<std::uintptr_t>(name) * 0x9E3779B97F4A7C15ULL) >> 56U];
    if (recent == 0 || std::strncmp(memory_.text + recent, name, kLongestName) != 0)
      recent = intern(memory_, name, strnlen(name, kLongestName));
    write(header, {{time_ns, recent, kind, 0, sync}});
  }

  /// All or none of them.
  void write(Header* header, std::initializer_list<Mark> marks) {
    if (memory_.header != header) *this = Writer(header);
    // A signal handler that marks while its thread is in the middle of a mark must leave the ring alone.
    bool written = false;
    if (!marking_) {
      marking_ = true;
      std::atomic_signal_fence(std::memory_order_seq_cst);
      written = append(marks);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      marking_ = false;
    }
    if (!written) header->lost.fetch_add(marks.size(), std::memory_order_relaxed);
  }

  constexpr Writer() = default;

 private:
  explicit Writer(Header* header) : memory_(memory_at(header)) {}

  /// Succeeds if the ring never had an owner, or that has ended.
  static bool take_over(RingState& ring) {
    const int status = pthread_mutex_trylock(&ring.held);
    if (status == EOWNERDEAD) return pthread_mutex_consistent(&ring.held) == 0;
    std::int32_t nobody = 0;
    if (status != 0 || ring.owner.compare_exchange_strong(nobody, -1)) return status == 0;
    pthread_mutex_unlock(&ring.held);
    return false;
  }

  /// Once per thread. Marks that wait in a ring would pass for its new owner's, so empty ones come first.
  [[gnu::noinline]] bool claim_ring() {
    Header& header = *memory_.header;
    for (const bool may_hold_marks : {false, true}) {
      for (std::uint32_t i = 0; i < memory_.size.rings; ++i) {
        RingState& ring = header.rings[i];
        if ((!may_hold_marks && ring.written.load() != ring.read.load()) || !take_over(ring)) continue;
        ring.owner = header.owners.fetch_add(1) + 1;
        std::uint32_t used = header.rings_used.load();
        while (used <= i && !header.rings_used.compare_exchange_weak(used, i + 1)) continue;
        ring_ = &ring;
        marks_ = memory_.ring(i);
        gpus_ = visible_gpus(memory_);
        return true;
      }
    }
    return false;
  }

  bool append(std::initializer_list<Mark> marks) {
    if (marks.begin()->name == 0 || (ring_ == nullptr && !claim_ring())) return false;
    std::uint64_t at = ring_->written.load(std::memory_order_relaxed);
    if (at + marks.size() > room_until_)
      room_until_ = ring_->read.load(std::memory_order_acquire) + memory_.size.ring_size;
    if (at + marks.size() > room_until_) return false;
    for (Mark mark : marks) {
      if (mark.gpus == 0) mark.gpus = gpus_;
      marks_[at++ & (memory_.size.ring_size - 1)] = mark;
    }
    ring_->written.store(at, std::memory_order_release);
    return true;
  }

  Memory memory_;
  RingState* ring_ = nullptr;
  Mark* marks_ = nullptr;
  std::uint64_t room_until_ = 0;    // as of the last look at the reader
  std::uint32_t recent_[256] = {};  // names, by the address that they were given at
  std::uint32_t gpus_ = 0;
  bool marking_ = false;
};

struct Writers {
  Writer to_outer;
  Writer to_inner;
  QuickClock clock;
};
constinit thread_local Writers writers;

std::int64_t time_for(Writers& own) {
  return has_steady_ticks.load(std::memory_order_relaxed) ? own.clock.now_ns() : clock_ns();
}

[[gnu::always_inline]] inline void mark_at(Writers& own, Kind kind, const char* name, Sync sync, std::int64_t time_ns) {
  if (has_outer()) own.to_outer.mark(outer.header, kind, name, sync, time_ns);
  if (Header* header = inner.load(std::memory_order_acquire)) own.to_inner.mark(header, kind, name, sync, time_ns);
}

[[gnu::constructor(101)]] void start() {
  const int saved_errno = errno;
  pthread_atfork(nullptr, nullptr, [] { writers = {}; });
  outer = attach();
  is_measured = is_invited();
  has_steady_ticks = is_invited() && QuickClock::is_possible();
  outer_is_unreachable = is_invited() && outer.header == nullptr;
  errno = saved_errno;
}

}  // namespace

void mark_now(Kind kind, const char* name, Sync sync) {
  Writers& own = writers;
  mark_at(own, kind, name, sync, time_for(own));
}

void mark_past(const char* name, std::int64_t start_ns, std::int64_t end_ns) {
  if (!active() || name == nullptr || end_ns <= start_ns) return;
  mark_at(writers, Kind::kBegin, name, Sync::kWaited, start_ns);
  mark_at(writers, Kind::kEnd, name, Sync::kWaited, end_ns);
}

std::int64_t clock_ns() {
  timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void share_with(Header* memory) {
  has_steady_ticks = QuickClock::is_possible();
  if (memory == nullptr || memory->magic == kMagic) inner.store(memory, std::memory_order_release);
  is_measured = outer.header != nullptr || outer_is_unreachable || inner.load() != nullptr;
}

void count(const char* name, const char* unit, double amount) {
  if (!active() || name == nullptr || unit == nullptr) return;
  char key[2 * kLongestName + 1];
  const std::size_t name_length = strnlen(name, kLongestName);
  const std::size_t unit_length = strnlen(unit, kLongestName);
  std::memcpy(key, name, name_length);
  key[name_length] = kUnitSeparator;
  std::memcpy(key + name_length + 1, unit, unit_length);
  const auto write = [&](Writer& writer, Header* header) {
    if (header == nullptr) return;
    const std::uint32_t place = intern(memory_at(header), key, name_length + 1 + unit_length);
    writer.write(header, {{std::bit_cast<std::int64_t>(amount), place, Kind::kCount}});
  };
  write(writers.to_outer, outer.header);
  write(writers.to_inner, inner.load(std::memory_order_acquire));
}

std::uint32_t place_of(const char* text, std::size_t length) {
  return !has_outer() ? 0 : intern(outer, text, length < kLongestText ? length : kLongestText);
}

const char* text_at(std::uint32_t place) { return place >= outer.size.text_bytes ? "" : outer.text + place; }

void mark(Kind kind, std::uint32_t name, Sync sync) {
  if (has_outer()) writers.to_outer.write(outer.header, {{time_for(writers), name, kind, 0, sync}});
}

void mark_span(std::uint32_t name, std::uint32_t gpus, std::int64_t start_ns, std::int64_t end_ns) {
  if (!has_outer()) return;
  writers.to_outer.write(outer.header, {{start_ns, name, Kind::kBegin, gpus, Sync::kDevice},
                                        {end_ns, name, Kind::kEnd, gpus, Sync::kDevice}});
}

void report_failure(const char* text) { mark(Kind::kFailure, place_of(text, std::strlen(text)), Sync::kNone); }

void report_clock_fact(const char* name, double value) {
  if (has_outer())
    writers.to_outer.write(outer.header,
                           {{std::bit_cast<std::int64_t>(value), place_of(name, std::strlen(name)), Kind::kClockFact}});
}

void report_lost(std::int64_t marks) {
  if (has_outer()) outer.header->lost.fetch_add(static_cast<std::uint64_t>(marks), std::memory_order_relaxed);
}

}  // namespace truewatt::marks
