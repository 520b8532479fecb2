#pragma once

#include <cstdarg>
#include <string>
#include "core/base/error.hpp"

#ifdef TRUEWATT_WITH_OTF2
#include <otf2/otf2.h>
#endif

namespace truewatt {

[[noreturn]] inline void lack_otf2() {
  throw Error("this truewatt was built without the OTF2 library",
              "install OTF2 3 (on Debian, libotf2-trace-dev), and build truewatt again");
}

#ifdef TRUEWATT_WITH_OTF2
/// Keeps the library from printing, and turns its failures into Errors.
class Otf2Errors {
 public:
  Otf2Errors(std::string doing, std::string remedy) : doing_(std::move(doing)), remedy_(std::move(remedy)) {
    OTF2_Error_RegisterCallback(
        [](void*, const char*, std::uint64_t, const char*, OTF2_ErrorCode code, const char*, va_list) { return code; },
        nullptr);
  }
  [[noreturn]] void fail(const std::string& why) const { throw Error(doing_ + ": " + why, remedy_); }
  void check(OTF2_ErrorCode code) const {
    if (code != OTF2_SUCCESS) fail(OTF2_Error_GetDescription(code));
  }
  template <typename Handle>
  Handle* check(Handle* handle) const {
    if (handle == nullptr) fail("one of its files cannot be opened");
    return handle;
  }

 private:
  std::string doing_;
  std::string remedy_;
};
#endif

}  // namespace truewatt
