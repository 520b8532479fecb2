#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstring>

// How a process that cannot open the marks' memory by its path asks for it: it sends a datagram with the key and a
// socket of its own, and the memory's descriptor comes back on that socket.
namespace truewatt::marks {

constexpr const char* kSocketVariable = "TRUEWATT_MARKS_SOCKET";  // holds NAME:KEY
constexpr char kSocketFolder[] = "/dev/shm/";

/// The socket has both a file, which crosses network namespaces, and an abstract name, which crosses mount namespaces.
struct SocketAddress {
  SocketAddress(const char* name, std::size_t length, bool is_abstract) {
    const std::size_t start = is_abstract ? 1 : sizeof kSocketFolder - 1;
    if (length >= sizeof address.sun_path - start) length = 0;
    if (!is_abstract) std::memcpy(address.sun_path, kSocketFolder, start);
    std::memcpy(address.sun_path + start, name, length);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + start + length);
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size;
};

/// A short text and one descriptor.
class Parcel {
 public:
  static bool send(int socket, const char* text, int descriptor, int flags) {
    Parcel parcel;
    parcel.data_ = {const_cast<char*>(text), std::strlen(text)};
    cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message_);
    *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(int));
    return sendmsg(socket, &parcel.message_, flags | MSG_NOSIGNAL) >= 0;
  }

  /// Returns the descriptor, or -1.
  int receive(int socket, int flags) {
    int descriptor = -1;
    message_.msg_controllen = CMSG_LEN(sizeof(int));  // the kernel closes any further ones
    if (recvmsg(socket, &message_, flags | MSG_CMSG_CLOEXEC) < 0) return -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&message_); rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
      std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(int));
    return descriptor;
  }

  char text[64] = {};

 private:
  iovec data_{text, sizeof text - 1};
  alignas(cmsghdr) char control_[CMSG_SPACE(sizeof(int))] = {};
  msghdr message_{.msg_iov = &data_, .msg_iovlen = 1, .msg_control = control_, .msg_controllen = sizeof control_};
};

}  // namespace truewatt::marks
