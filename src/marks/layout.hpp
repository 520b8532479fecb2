#pragma once

#include <pthread.h>
#include <sys/resource.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

// The memory that measured programs write marks to and `truewatt run` reads them from: a Header, a hash table of names,
// their text, and a ring for each thread. Only the pages that are used take up room. A program keeps the library that
// it was built with, so a change to the layout needs a new kMagic.
namespace truewatt::marks {

constexpr const char* kVariable = "TRUEWATT_MARKS";   // holds the path of the memory
constexpr std::uint64_t kMagic = 0x31'6b72616d'7774;  // "twmark1"

constexpr std::size_t kLongestName = 255;
constexpr std::size_t kLongestText = 8191;  // kernels have long names
constexpr std::size_t kRings = 512;
constexpr std::size_t kMostTextBytes = std::size_t{1} << 24U;
constexpr unsigned kMostHalvings = 12;
constexpr char kUnitSeparator = '\x1f';  // between the name and the unit of a count

constexpr const char* kOneGpu = "GPU";  // stands for a variable in the `gpus` of a kernel

enum class Kind : std::uint8_t { kBegin, kEnd, kCount, kFailure, kClockFact };
/// How the mark relates to GPU work. A begin that the device timed has its end right behind it.
enum class Sync : std::uint8_t { kNone, kWaited, kDevice };

struct Mark {
  std::int64_t value;       ///< CLOCK_BOOTTIME in nanoseconds; for a count or a fact, the bits of its number
  std::uint32_t name : 24;  ///< where its text starts
  Kind kind : 8;
  std::uint32_t gpus : 24;  ///< a text such as "CUDA_VISIBLE_DEVICES=1", or 0
  Sync sync : 8;
};

/// Between the one thread that owns it and the reader.
struct RingState {
  alignas(64) std::atomic<std::uint64_t> written;
  std::atomic<std::int32_t> owner;  ///< tells threads apart; 0 if it never had one
  /// The owner never unlocks it. It is robust, so the kernel reports the owner's end, in whatever PID namespace.
  pthread_mutex_t held;
  alignas(64) std::atomic<std::uint64_t> read;
};

struct Header {
  std::uint64_t magic;
  std::atomic<std::uint64_t> lost;
  std::atomic<std::uint32_t> rings_used;  ///< none from this number on has ever had an owner
  std::atomic<std::uint32_t> text_used;
  std::atomic<std::int32_t> owners;
  std::uint32_t halvings;
  RingState rings[kRings];
};

/// The sizes of the parts, all but `rings` powers of two.
struct Geometry {
  std::size_t name_slots = 0;
  std::size_t text_bytes = 0;
  std::size_t rings = 0;
  std::size_t ring_size = 0;

  /// The full size is 1.1 GiB. Limits on address space or file size call for a smaller one.
  static constexpr Geometry halved(unsigned times) {
    return {std::size_t{1} << (19 - times), kMostTextBytes >> times, kRings >> (times / 2),
            std::size_t{1} << (17 - (times + 1) / 2)};
  }
  [[nodiscard]] constexpr std::size_t bytes() const {
    return sizeof(Header) + name_slots * sizeof(std::uint32_t) + text_bytes + rings * ring_size * sizeof(Mark);
  }
};

/// How much of this process's address space marks may take.
inline std::size_t affordable_bytes() {
  rlimit space{};
  getrlimit(RLIMIT_AS, &space);
  return space.rlim_cur / 16;
}

/// Where the parts lie in one process.
struct Memory {
  constexpr Memory() = default;
  Memory(void* start, Geometry its_size)
      : size(its_size),
        header(static_cast<Header*>(start)),
        names(reinterpret_cast<std::atomic<std::uint32_t>*>(header + 1)),
        text(reinterpret_cast<char*>(names + size.name_slots)) {}
  [[nodiscard]] Mark* ring(std::size_t number) const {
    return reinterpret_cast<Mark*>(text + size.text_bytes) + number * size.ring_size;
  }

  Geometry size;
  Header* header = nullptr;
  std::atomic<std::uint32_t>* names = nullptr;  ///< places in `text`; 0 for none
  char* text = nullptr;
};

static_assert(sizeof(Mark) == 16 && sizeof(RingState) == 128 && sizeof(Header) == 64 + kRings * 128);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

}  // namespace truewatt::marks
