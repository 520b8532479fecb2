// What the Python that `run --torch` puts into a program marks with, whether or not that has the truewatt package.
#include "marks/marks.hpp"

extern "C" [[gnu::visibility("default")]] void truewatt_torch_region(const char* name, std::int64_t start_ns,
                                                                     std::int64_t end_ns) {
  truewatt::marks::mark_past(name, start_ns, end_ns);
}
