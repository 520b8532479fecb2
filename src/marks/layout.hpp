#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

// The memory that measured programs write marks to and `truewatt run` reads them from. It starts as all zeros, and
// only the pages that are used take up room. A program keeps the library that it was built with, so a change here
// needs a new kMagic, and the reader must go on serving the old one.
namespace truewatt::marks {

constexpr const char* kVariable = "TRUEWATT_MARKS";   // holds the path of the memory
constexpr std::uint64_t kMagic = 0x31'6b72616d'7774;  // "twmark1"

constexpr std::size_t kLongestName = 255;
constexpr std::size_t kLongestText = 8191;  // kernels have long names
constexpr std::size_t kRings = 512;
constexpr std::size_t kRingSize = std::size_t{1} << 17U;
constexpr std::size_t kNameSlots = std::size_t{1} << 19U;
constexpr std::size_t kTextBytes = std::size_t{16} << 20U;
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
  std::atomic<std::int32_t> owner;  ///< a thread id; 0 while it is free
  alignas(64) std::atomic<std::uint64_t> read;
};

struct Memory {
  std::uint64_t magic;
  std::atomic<std::uint64_t> lost;
  std::atomic<std::uint32_t> rings_used;  ///< none from this number on has ever had an owner
  std::atomic<std::uint32_t> text_used;
  RingState rings[kRings];
  std::atomic<std::uint32_t> names[kNameSlots];  ///< a hash table of places in `text`; 0 for none
  char text[kTextBytes];
  Mark marks[kRings][kRingSize];
};

static_assert(sizeof(Mark) == 16 && sizeof(RingState) == 128 && kTextBytes == 1U << 24U);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

}  // namespace truewatt::marks
