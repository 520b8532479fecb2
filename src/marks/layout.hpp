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
constexpr std::size_t kRings = 512;
constexpr std::size_t kRingSize = std::size_t{1} << 17U;
constexpr std::size_t kNameSlots = std::size_t{1} << 19U;
constexpr std::size_t kTextBytes = std::size_t{16} << 20U;
constexpr char kUnitSeparator = '\x1f';  // between the name and the unit of a count

enum class Kind : std::uint32_t { kBegin, kEnd, kCount };

struct Mark {
  std::int64_t value;  ///< CLOCK_BOOTTIME in nanoseconds; for a count, the bits of its amount
  std::uint32_t name;  ///< where its text starts
  Kind kind;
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

static_assert(sizeof(Mark) == 16 && sizeof(RingState) == 128);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

}  // namespace truewatt::marks
