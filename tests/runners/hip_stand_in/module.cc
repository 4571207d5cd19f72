// Modules and launches. A module is a shared library of CPU kernels, which are executed, or a real
// AMD code object, whose launches are held against its kernel descriptors and run their twins, if
// any.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "tests/runners/hip_stand_in/device.h"

namespace stand_in {
namespace {

constexpr uint64_t kLdsBytes = 64 << 10;
constexpr uint64_t kMostThreads = 1024;

// The start of an AMDHSA kernel descriptor.
struct Descriptor {
  uint32_t static_shared_bytes = 0;
  uint32_t private_bytes = 0;
  uint32_t argument_bytes = 3 * sizeof(void*);
};

struct Function {
  CpuKernel code = nullptr;
  Descriptor descriptor;
};

struct Module {
  std::string image;
  int fd = -1;
  void* library = nullptr;
  std::list<Function> functions;
};

std::set<const void*> loaded_functions;

template <typename T>
const T* At(const std::string& image, size_t offset) {
  return reinterpret_cast<const T*>(image.data() + offset);
}

const Descriptor* FindDescriptor(const std::string& image, const std::string& kernel) {
  const auto* header = At<Elf64_Ehdr>(image, 0);
  const auto* sections = At<Elf64_Shdr>(image, header->e_shoff);
  for (const auto* table = sections; table < sections + header->e_shnum; ++table) {
    if (table->sh_type != SHT_DYNSYM) continue;
    const auto* symbols = At<Elf64_Sym>(image, table->sh_offset);
    const size_t count = table->sh_size / sizeof *symbols;
    for (const auto* symbol = symbols; symbol < symbols + count; ++symbol) {
      if (At<char>(image, sections[table->sh_link].sh_offset + symbol->st_name) != kernel + ".kd") {
        continue;
      }
      const Elf64_Shdr& home = sections[symbol->st_shndx];
      return At<Descriptor>(image, home.sh_offset + symbol->st_value - home.sh_addr);
    }
  }
  return nullptr;
}

std::vector<void*> Arguments(void** parameters, void** extra) {
  Require(parameters == nullptr && extra != nullptr &&
              extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
              extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END,
          "arguments come as one packed buffer");
  auto** first = static_cast<void**>(extra[1]);
  const size_t count = *static_cast<size_t*>(extra[3]) / sizeof(void*);
  const std::vector<void*> arguments(first, first + count);
  for (const void* pointer : arguments) {
    Require(IsDeviceMemory(pointer, 0), "each argument points into device memory");
  }
  return arguments;
}

}  // namespace
}  // namespace stand_in

using stand_in::Function;
using stand_in::Module;
using stand_in::Require;

// NOLINTBEGIN(readability-identifier-naming)
hipError_t hipModuleLoadData(hipModule_t* handle, const void* image) {
  if (std::strncmp(static_cast<const char*>(image), ELFMAG, SELFMAG) != 0)
    return hipErrorInvalidImage;
  const auto* header = static_cast<const Elf64_Ehdr*>(image);
  Require(header->e_type == ET_DYN, "a code object is linked");
  auto* module = new Module;
  module->image.assign(static_cast<const char*>(image),
                       header->e_shoff + size_t{header->e_shnum} * header->e_shentsize);
  if (header->e_machine != EM_AMDGPU) {
    module->fd = memfd_create("module", MFD_CLOEXEC);
    Require(write(module->fd, module->image.data(), module->image.size()) > 0,
            "memory is available");
    module->library = dlopen(("/proc/self/fd/" + std::to_string(module->fd)).c_str(), RTLD_NOW);
    Require(module->library != nullptr, "the whole image was passed");
  }
  *handle = reinterpret_cast<hipModule_t>(module);
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* handle, hipModule_t owner, const char* name) {
  auto* module = reinterpret_cast<Module*>(owner);
  Function function;
  if (module->library != nullptr) {
    function.code = reinterpret_cast<stand_in::CpuKernel>(dlsym(module->library, name));
    if (function.code == nullptr) return hipErrorNotFound;
  } else if (const auto* descriptor = stand_in::FindDescriptor(module->image, name)) {
    function = {stand_in::TwinOf(name), *descriptor};
  } else {
    return hipErrorNotFound;
  }
  *handle = reinterpret_cast<hipFunction_t>(&module->functions.emplace_back(function));
  stand_in::loaded_functions.insert(*handle);
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t handle) {
  stand_in::Drain();
  const auto* module = reinterpret_cast<Module*>(handle);
  for (const Function& function : module->functions) stand_in::loaded_functions.erase(&function);
  if (module->library != nullptr) {
    dlclose(module->library);
    close(module->fd);
  }
  delete module;
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t handle, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void** parameters, void** extra) {
  Require(stand_in::loaded_functions.contains(handle), "the kernel's module is loaded");
  const Function function = *reinterpret_cast<Function*>(handle);
  const std::vector<void*> arguments = stand_in::Arguments(parameters, extra);
  const size_t given = arguments.size() * sizeof(void*);
  const size_t declared = function.descriptor.argument_bytes;
  // A kernel may also declare 256 bytes of hidden arguments, which the runtime fills.
  Require(declared == given || declared == given + 256, "the kernel takes these arguments");
  for (const auto [grid, block] :
       {std::array{grid_x, block_x}, {grid_y, block_y}, {grid_z, block_z}}) {
    Require(grid > 0 && block > 0 && uint64_t{grid} * block >> 32 == 0,
            "each dimension is in range");
  }
  Require(uint64_t{block_x} * block_y * block_z <= stand_in::kMostThreads, "a block fits");
  Require(shared_bytes + function.descriptor.static_shared_bytes <= stand_in::kLdsBytes,
          "LDS fits");
  stand_in::Submit(stream, [=] {
    std::vector<char> shared(shared_bytes);
    const int64_t blocks = function.code == nullptr ? 0 : int64_t{grid_x} * grid_y * grid_z;
    for (int64_t block = 0; block < blocks; ++block)
      function.code(arguments.data(), block, shared.data());
  });
  return hipSuccess;
}
// NOLINTEND(readability-identifier-naming)
