#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <cstring>

// The MPI that the program has loaded, whichever it is. Every argument that we pass is an integer or a pointer, and on
// 64-bit Linux each of those takes one register or one slot of the stack. So one build serves Open MPI and the MPICH
// family, and needs the headers of neither.
namespace truewatt::hooks {

using Word = std::intptr_t;

/// Python loads its MPI privately, where RTLD_NEXT does not look.
inline void* next_mpi_symbol(const char* name) {
  if (void* next = dlsym(RTLD_NEXT, name)) return next;
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        if (std::strstr(object->dlpi_name, "/libmpi") != nullptr) *static_cast<const char**>(found) = object->dlpi_name;
        return 0;
      },
      &path);
  void* library = path == nullptr ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  return library == nullptr ? nullptr : dlsym(library, name);
}

template <typename... Arguments>
bool call_mpi(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(next_mpi_symbol(name));
  return function != nullptr && function(arguments...) == 0;
}

/// MPI_COMM_WORLD and MPI_BYTE; 0 for an MPI that is of neither kind.
struct MpiHandles {
  Word world = 0;
  Word byte = 0;
};

inline MpiHandles find_mpi_handles() {
  // The program may hold the copy of a variable that counts.
  const auto variable = [](const char* name) {
    void* first = dlsym(RTLD_DEFAULT, name);
    return reinterpret_cast<Word>(first != nullptr ? first : next_mpi_symbol(name));
  };
  int major = -1;
  int minor = -1;
  const bool has_standard_abi = call_mpi("PMPI_Abi_get_version", &major, &minor) && major >= 0;
  if (has_standard_abi) return {};
  if (variable("ompi_mpi_comm_world") != 0) return {variable("ompi_mpi_comm_world"), variable("ompi_mpi_byte")};
  static char version[16384];
  int length = 0;
  call_mpi("PMPI_Get_library_version", +version, &length);
  const bool is_mpich = std::strstr(version, "PICH") != nullptr || std::strstr(version, "Intel(R) MPI") != nullptr;
  return is_mpich ? MpiHandles{0x44000000, 0x4c00010d} : MpiHandles{};
}

}  // namespace truewatt::hooks
