#pragma GCC visibility push(default)
#include "truewatt/truewatt.h"
#pragma GCC visibility pop

#include "marks/marks.hpp"

namespace marks = truewatt::marks;

void truewatt_begin(const char* name) { marks::mark(marks::Kind::kBegin, name, marks::Sync::kNone); }
void truewatt_end(const char* name) { marks::mark(marks::Kind::kEnd, name, marks::Sync::kNone); }
void truewatt_begin_synced(const char* name) { marks::mark(marks::Kind::kBegin, name, marks::Sync::kWaited); }
void truewatt_end_synced(const char* name) { marks::mark(marks::Kind::kEnd, name, marks::Sync::kWaited); }
void truewatt_region_at(const char* name, long long start_ns, long long end_ns) {
  marks::mark_past(name, start_ns, end_ns);
}
void truewatt_count(const char* name, const char* unit, double amount) { marks::count(name, unit, amount); }
int truewatt_active() { return marks::active() ? 1 : 0; }
void truewatt_share_marks(void* memory) { marks::share_with(static_cast<marks::Header*>(memory)); }
