// Turns Kokkos regions, sections and kernels into marks. The id of a kernel or section is the number of its name.
#include <cstring>

#include "hooks/open_ranges.hpp"

namespace {

namespace marks = truewatt::marks;

// Kokkos waits for its devices before each of these calls, unless a tool asks it not to.
constexpr auto kSync = marks::Sync::kWaited;

constinit thread_local truewatt::hooks::OpenRanges open_regions;

std::uint32_t number_of(const char* name) {
  if (name == nullptr || *name == 0) name = "(unnamed)";
  return marks::place_of(name, strnlen(name, marks::kLongestText));
}

void begin_kernel(const char* name, std::uint64_t* id) {
  *id = number_of(name);
  marks::mark(marks::Kind::kBegin, static_cast<std::uint32_t>(*id), kSync);
}

void end_kernel(std::uint64_t id) { marks::mark(marks::Kind::kEnd, static_cast<std::uint32_t>(id), kSync); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {
void kokkosp_push_profile_region(const char* name) { open_regions.push(0, number_of(name), kSync); }
void kokkosp_pop_profile_region() { open_regions.pop(0, kSync); }

void kokkosp_begin_parallel_for(const char* name, std::uint32_t, std::uint64_t* id) { begin_kernel(name, id); }
void kokkosp_begin_parallel_reduce(const char* name, std::uint32_t, std::uint64_t* id) { begin_kernel(name, id); }
void kokkosp_begin_parallel_scan(const char* name, std::uint32_t, std::uint64_t* id) { begin_kernel(name, id); }
void kokkosp_end_parallel_for(std::uint64_t id) { end_kernel(id); }
void kokkosp_end_parallel_reduce(std::uint64_t id) { end_kernel(id); }
void kokkosp_end_parallel_scan(std::uint64_t id) { end_kernel(id); }

void kokkosp_create_profile_section(const char* name, std::uint32_t* id) { *id = number_of(name); }
void kokkosp_start_profile_section(std::uint32_t id) { marks::mark(marks::Kind::kBegin, id, kSync); }
void kokkosp_stop_profile_section(std::uint32_t id) { marks::mark(marks::Kind::kEnd, id, kSync); }
}
#pragma GCC visibility pop
