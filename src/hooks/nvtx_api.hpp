#pragma once

#include <cstddef>
#include <cstdint>

// What a tool needs of NVTX, declared here so that no build needs its headers. A test compares the two.
namespace truewatt::nvtx {

enum MessageType : std::int32_t { kAscii = 1, kUnicode = 2, kRegistered = 3 };

struct Attributes {
  std::uint16_t version;
  std::uint16_t size;
  std::uint8_t colour_and_payload[28];
  MessageType message_type;
  const void* message;
};

using Function = void (*)();
struct Callbacks {
  std::size_t size;
  int (*table_of)(int module, Function*** table, unsigned* last);
};

constexpr std::uint32_t kCallbacksTable = 1;
constexpr int kCore = 1;
constexpr int kCore2 = 5;
enum Core : unsigned { kStartEx = 4, kStartA, kStartW, kEnd, kPushEx, kPushA, kPushW, kPop };
enum Core2 : unsigned {
  kDomainStart = 2,
  kDomainEnd,
  kDomainPush,
  kDomainPop,
  kRegisterA = 10,
  kRegisterW,
  kCreateA,
  kCreateW
};

struct Extension {
  struct Segment {
    std::size_t id;
    std::size_t slot_count;
    std::intptr_t* slots;
  };
  std::uint16_t version;
  std::uint16_t size;
  std::uint16_t module;
  std::uint16_t compatibility;
  std::size_t segment_count;
  Segment* segments;
};

constexpr std::uint16_t kPayloadModule = 2;
enum Payload : std::size_t { kPushPayload = 3, kPopPayload, kStartPayload, kEndPayload };

}  // namespace truewatt::nvtx
