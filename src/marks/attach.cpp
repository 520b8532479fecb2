#include "marks/attach.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "marks/handover.hpp"

namespace truewatt::marks {
namespace {

/// Closes the file.
Memory map_and_close(int file) {
  constexpr std::size_t kFewestRings = 4;
  struct stat status {};
  if (file < 0) return {};
  Memory memory;
  for (unsigned halvings = 0; halvings <= kMostHalvings && fstat(file, &status) == 0; ++halvings) {
    Geometry geometry = Geometry::halved(halvings);
    if (static_cast<std::size_t>(status.st_size) != geometry.bytes()) continue;
    while (geometry.rings > kFewestRings && geometry.bytes() > affordable_bytes()) --geometry.rings;
    void* mapped = mmap(nullptr, geometry.bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    if (mapped == MAP_FAILED || static_cast<Header*>(mapped)->magic != kMagic) break;
    madvise(mapped, geometry.bytes(), MADV_DONTDUMP);
    memory = Memory(mapped, geometry);
  }
  close(file);
  return memory;
}

int ask_for_memory(const SocketAddress& address, const char* key) {
  constexpr timeval kPatience{5, 0};
  int reply[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, reply) != 0) return -1;
  const int request = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  setsockopt(request, SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience);
  setsockopt(reply[0], SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
  const bool is_asked = connect(request, address.get(), address.size) == 0 && Parcel::send(request, key, reply[1], 0);
  close(request);
  close(reply[1]);
  int file = -1;
  for (errno = EINTR; is_asked && file < 0 && errno == EINTR;) {
    errno = 0;
    file = Parcel().receive(reply[0], 0);
  }
  close(reply[0]);
  return file;
}

}  // namespace

bool is_invited() { return secure_getenv(kVariable) != nullptr || secure_getenv(kSocketVariable) != nullptr; }

Memory attach() {
  const char* path = secure_getenv(kVariable);
  Memory memory = map_and_close(path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  const char* name = secure_getenv(kSocketVariable);
  const char* colon = name == nullptr ? nullptr : std::strchr(name, ':');
  for (int is_abstract = 0; is_abstract < 2 && colon != nullptr && memory.header == nullptr; ++is_abstract)
    memory = map_and_close(ask_for_memory({name, static_cast<std::size_t>(colon - name), is_abstract != 0}, colon + 1));
  return memory;
}

}  // namespace truewatt::marks
