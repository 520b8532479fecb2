#include "record/marks/hooks.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "core/base/error.hpp"
#include "platform/host.hpp"

namespace truewatt {
namespace {

struct Hook {
  const char* library;
  const char* gives;
  std::vector<const char*> variables;
};

std::filesystem::path path_of(const Hook& hook) {
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const std::filesystem::path installed = (folder / TRUEWATT_BIN_TO_HOOKS / hook.library).lexically_normal();
  for (const auto& path : {installed, folder.parent_path() / "lib/truewatt" / hook.library, folder / hook.library}) {
    if (std::filesystem::exists(path, ignored)) return path;
  }
  return {};
}

void offer(const Hook& hook, bool wanted, std::vector<Warning>& warnings) {
  for (const char* variable : hook.variables) {
    const std::string holder = environment(variable).value_or("");
    // An outer truewatt's hook gives way.
    if (std::filesystem::path(holder).filename() == hook.library) {
      ::unsetenv(variable);
    } else if (!holder.empty() && std::exchange(wanted, false)) {
      warnings.push_back({WarningCode::kHookUnavailable, "",
                          fmt::format("{} names another tool, which keeps the {}", variable, hook.gives),
                          "unset it to have them as regions"});
    }
  }
  const std::filesystem::path path = path_of(hook);
  if (!wanted || path.empty()) return;
  for (const char* variable : hook.variables) ::setenv(variable, path.c_str(), 1);
}

void preload_for_mpi(bool mark_calls) {
  const std::string path = path_of({"libtruewatt-mpi.so"});
  if (path.empty() || path.find_first_of(" :") != std::string::npos)
    throw Error("--mpi needs libtruewatt-mpi.so, under a path without spaces or colons", "install truewatt again");
  const std::string others = environment("LD_PRELOAD").value_or("");
  ::setenv("LD_PRELOAD", (others.empty() ? path : others + ":" + path).c_str(), 1);
  if (mark_calls) ::setenv("TRUEWATT_MPI_CALLS", "1", 1);
}

/// Python imports the first sitecustomize on its path as it starts.
void start_with_python() {
  const std::filesystem::path library = path_of({"libtruewatt-torch.so"});
  const std::string folder = library.parent_path() / "python";
  if (library.empty() || folder.find(':') != std::string::npos)
    throw Error("--torch needs libtruewatt-torch.so, under a path without colons", "install truewatt again");
  const std::string others = environment("PYTHONPATH").value_or("");
  ::setenv("PYTHONPATH", (others.empty() ? folder : folder + ":" + others).c_str(), 1);
}

}  // namespace

std::vector<Warning> offer_hooks(const HookChoice& choice) {
  const Hook kernels{"libtruewatt-cupti.so", "CUDA kernels", {"CUDA_INJECTION64_PATH"}};
  if (choice.kernels && path_of(kernels).empty())
    throw Error(fmt::format("--kernels needs {}, which is not installed", kernels.library), "install truewatt again");
  std::vector<Warning> warnings;
  offer({"libtruewatt-nvtx.so", "NVTX ranges", {"NVTX_INJECTION64_PATH"}}, choice.annotations, warnings);
  offer({"libtruewatt-kokkos.so", "Kokkos regions", {"KOKKOS_TOOLS_LIBS"}},
        choice.annotations && !environment("KOKKOS_PROFILE_LIBRARY"), warnings);
  offer(kernels, choice.kernels, warnings);
  if (choice.torch) start_with_python();
  if (choice.mpi_clocks || choice.mpi_calls) preload_for_mpi(choice.mpi_calls);
  return warnings;
}

}  // namespace truewatt
