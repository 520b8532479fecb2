// Turns NVTX ranges into marks. Handles of domains and strings, and the ids of ranges, all hold the number of a text.
#include <cstring>
#include <initializer_list>

#include <bit>
#include "hooks/nvtx_api.hpp"
#include "hooks/open_ranges.hpp"

namespace truewatt::nvtx {
namespace {

using Handle = std::uintptr_t;
constexpr auto kSync = marks::Sync::kNone;

constinit thread_local hooks::OpenRanges open_ranges;

class Name {
 public:
  explicit Name(Handle domain) {
    if (domain == 0) return;
    add(marks::text_at(static_cast<std::uint32_t>(domain)));
    add(": ");
  }

  Name& add(const char* text) {
    for (; text != nullptr && *text != 0; ++text) {
      if (!put(static_cast<unsigned char>(*text))) break;
    }
    return *this;
  }

  Name& add(const wchar_t* text) {
    for (; text != nullptr && *text != 0 && length_ < marks::kLongestName; ++text) {
      const auto point = std::bit_cast<std::uint32_t>(*text);
      unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
      put(more == 0 ? point : (0xFF80U >> more) | (point >> (6 * more)));
      while (more-- > 0) put(0x80U | ((point >> (6 * more)) & 0x3FU));
    }
    return *this;
  }

  [[nodiscard]] std::uint32_t place() const {
    return length_ == 0 ? Name(0).add("(unnamed)").place() : marks::place_of(text_, without_suffix());
  }

 private:
  bool put(std::uint32_t byte) {
    if (length_ == marks::kLongestName) return false;
    text_[length_++] = static_cast<char>(byte);
    return true;
  }

  /// PyTorch makes each call's name unique, as in "aten::mm, seq = 12, op_id = 7, sizes = [[2, 3]]".
  [[nodiscard]] std::size_t without_suffix() const {
    for (const char* equals = text_; (equals = std::strchr(equals, '=')) != nullptr; ++equals) {
      auto end = static_cast<std::size_t>(equals - text_);
      if (end > 0 && text_[end - 1] == ' ') --end;
      for (const char* key : {"stashed seq", "seq", "op_id", "sizes", "input_op_ids"}) {
        const std::size_t size = std::strlen(key);
        if (end <= size || std::strncmp(text_ + end - size, key, size) != 0) continue;
        std::size_t kept = end - size;
        while (kept > 0 && (text_[kept - 1] == ' ' || text_[kept - 1] == ',')) --kept;
        if (kept > 0 && kept < end - size) return kept;
      }
    }
    return length_;
  }

  char text_[marks::kLongestName + 1] = {};
  std::size_t length_ = 0;
};

template <typename Char>
std::uint32_t name_of(Handle domain, const Char* text) {
  return Name(domain).add(text).place();
}

std::uint32_t name_of(Handle domain, const Attributes* attributes) {
  if (attributes == nullptr || attributes->size < sizeof(Attributes)) return Name(domain).place();
  switch (attributes->message_type) {
    case kAscii:
      return name_of(domain, static_cast<const char*>(attributes->message));
    case kUnicode:
      return name_of(domain, static_cast<const wchar_t*>(attributes->message));
    case kRegistered:
      return static_cast<std::uint32_t>(reinterpret_cast<Handle>(attributes->message) % marks::kMostTextBytes);
  }
  return Name(domain).place();
}

template <typename Message>
std::uint64_t start_in(Handle domain, const Message* message) {
  static std::atomic<std::uint64_t> started = 0;
  const std::uint32_t name = name_of(domain, message);
  marks::mark(marks::Kind::kBegin, name, kSync);
  return (started.fetch_add(1, std::memory_order_relaxed) + 1) * marks::kMostTextBytes + name;
}

void end_in(Handle /*domain*/, std::uint64_t id) {
  if (id != 0) marks::mark(marks::Kind::kEnd, static_cast<std::uint32_t>(id % marks::kMostTextBytes), kSync);
}

template <typename Message>
int push_in(Handle domain, const Message* message) {
  return open_ranges.push(static_cast<std::uint32_t>(domain), name_of(domain, message), kSync);
}

int pop_in(Handle domain) { return open_ranges.pop(static_cast<std::uint32_t>(domain), kSync); }

template <typename Char>
Handle register_in(Handle domain, const Char* text) {
  return name_of(domain, text);
}

/// The same function for the default domain.
template <auto Function, typename... Arguments>
auto plain(Arguments... arguments) {
  return Function(0, arguments...);
}

/// One module's callbacks, in one of the libraries that use NVTX.
class Module {
 public:
  Module(const Callbacks& callbacks, int module) {
    if (callbacks.table_of(module, &table_, &last_) == 0) table_ = nullptr;
  }
  template <typename Result, typename... Arguments>
  void set(unsigned id, Result (*function)(Arguments...)) const {
    if (table_ != nullptr && id <= last_ && table_[id] != nullptr) *table_[id] = reinterpret_cast<Function>(function);
  }

 private:
  Function** table_ = nullptr;
  unsigned last_ = 0;
};

/// A payload's name lies where its schema says, which is not read. So such a range has only its domain's.
void install(const Extension::Segment& segment) {
  const auto set = [&](Payload slot, auto* function) {
    if (slot < segment.slot_count) segment.slots[slot] = reinterpret_cast<std::intptr_t>(function);
  };
  set(
      kPushPayload, +[](Handle domain, const void*, std::size_t) { return push_in<char>(domain, "(payload)"); });
  set(
      kPopPayload, +[](Handle domain, const void*, std::size_t) { return pop_in(domain); });
  set(
      kStartPayload, +[](Handle domain, const void*, std::size_t) { return start_in<char>(domain, "(payload)"); });
  set(
      kEndPayload, +[](Handle domain, std::uint64_t id, const void*, std::size_t) { end_in(domain, id); });
}

void install(const Callbacks& callbacks) {
  const Module core(callbacks, kCore);
  core.set(kStartEx, &plain<start_in<Attributes>, const Attributes*>);
  core.set(kStartA, &plain<start_in<char>, const char*>);
  core.set(kStartW, &plain<start_in<wchar_t>, const wchar_t*>);
  core.set(kEnd, &plain<end_in, std::uint64_t>);
  core.set(kPushEx, &plain<push_in<Attributes>, const Attributes*>);
  core.set(kPushA, &plain<push_in<char>, const char*>);
  core.set(kPushW, &plain<push_in<wchar_t>, const wchar_t*>);
  core.set(kPop, &plain<pop_in>);
  const Module domains(callbacks, kCore2);
  domains.set(kDomainStart, &start_in<Attributes>);
  domains.set(kDomainEnd, &end_in);
  domains.set(kDomainPush, &push_in<Attributes>);
  domains.set(kDomainPop, &pop_in);
  domains.set(kRegisterA, &register_in<char>);
  domains.set(kRegisterW, &register_in<wchar_t>);
  domains.set(kCreateA, &plain<register_in<char>, const char*>);
  domains.set(kCreateW, &plain<register_in<wchar_t>, const wchar_t*>);
}

}  // namespace
}  // namespace truewatt::nvtx

// NOLINTNEXTLINE(readability-identifier-naming): NVIDIA's name
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(const void* (*export_table)(std::uint32_t)) {
  namespace nvtx = truewatt::nvtx;
  const auto* callbacks = static_cast<const nvtx::Callbacks*>(export_table(nvtx::kCallbacksTable));
  if (callbacks == nullptr || !truewatt::marks::active()) return 0;
  nvtx::install(*callbacks);
  return 1;
}

// NOLINTNEXTLINE(readability-identifier-naming): NVIDIA's name
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(
    const truewatt::nvtx::Extension* extension) {
  if (extension->module != truewatt::nvtx::kPayloadModule || extension->segment_count == 0 ||
      !truewatt::marks::active())
    return 0;
  truewatt::nvtx::install(extension->segments[0]);
  return 1;
}
