#pragma once

#include <cstddef>
#include <cstdint>

#include "marks/layout.hpp"

// Writes marks inside the user's program. It uses the C library alone, and never blocks or fails. Each library that
// links it has a copy of its own.
namespace truewatt::marks {

[[gnu::visibility("hidden")]] inline std::atomic<bool> is_measured = false;

/// Whether anything measures this process, from outside or from within.
inline bool active() { return is_measured.load(std::memory_order_relaxed); }
void mark_now(Kind kind, const char* name, Sync sync);
inline void mark(Kind kind, const char* name, Sync sync) {
  if (active() && name != nullptr) mark_now(kind, name, sync);
}
/// A region that has ended, as if the caller had waited for its GPU at both times.
void mark_past(const char* name, std::int64_t start_ns, std::int64_t end_ns);
void count(const char* name, const char* unit, double amount);
/// From now on marks also go to this memory, which must never be unmapped. Null ends that.
void share_with(Header* memory);

// The rest serves hooks, which keep names by number and are seen only by `truewatt run`.

/// The number of a text, or 0 if there is no room for it or nothing measures.
std::uint32_t place_of(const char* text, std::size_t length);
const char* text_at(std::uint32_t place);
void mark(Kind kind, std::uint32_t name, Sync sync);
/// Work that a GPU has timed itself. `gpus` is as in Mark.
void mark_span(std::uint32_t name, std::uint32_t gpus, std::int64_t start_ns, std::int64_t end_ns);
/// Tells the user why a hook cannot work.
void report_failure(const char* text);
/// Is kept with the facts of the host, as "clock_NAME".
void report_clock_fact(const char* name, double value);
/// A negative number takes back an earlier report.
void report_lost(std::int64_t marks);
std::int64_t clock_ns();

}  // namespace truewatt::marks
