#include "codegen/lower/pass_plugins.h"

#include <dlfcn.h>

#include <filesystem>
#include <vector>

#include "llvm/Plugins/PassPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

namespace gridmark::codegen {
namespace {

std::vector<llvm::PassPlugin>& LlvmPlugins() {
  static std::vector<llvm::PassPlugin> plugins;
  return plugins;
}

absl::Status LoadPassPlugin(const std::filesystem::path& library) {
  // A plugin would load an LLVM of its own beside one that is linked in, and share nothing with it.
  if (dlsym(RTLD_DEFAULT, "LLVMContextCreate") == nullptr) {
    return BadInput(library.string(),
                    ": this gridmark has LLVM linked in, and loads no plugin. Use the .deb or a "
                    "build from source, or run the pass with a compiler of the kind mlir-opt");
  }
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  if (handle == nullptr) return BadInput(dlerror());
  const bool is_mlir = dlsym(handle, "mlirGetPassPluginInfo") != nullptr;
  const bool is_llvm = dlsym(handle, "llvmGetPassPluginInfo") != nullptr;
  if (!is_mlir && !is_llvm) {
    return BadInput(library.string(),
                    ": defines neither mlirGetPassPluginInfo nor llvmGetPassPluginInfo");
  }
  if (is_mlir) {
    llvm::Expected<mlir::PassPlugin> plugin = mlir::PassPlugin::load(library);
    if (!plugin) return BadInput(llvm::toString(plugin.takeError()));
    plugin->registerPassRegistryCallbacks();
  }
  if (is_llvm) {
    llvm::Expected<llvm::PassPlugin> plugin = llvm::PassPlugin::Load(library);
    if (!plugin) return BadInput(llvm::toString(plugin.takeError()));
    LlvmPlugins().push_back(*plugin);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LoadPassPlugins(const CompilerSpec& spec) {
  for (const std::string& plugin : spec.plugins) {
    GM_RETURN_IF_ERROR(LoadPassPlugin(absolute(std::filesystem::path(spec.directory) / plugin)));
  }
  return absl::OkStatus();
}

void RegisterLlvmPlugins(llvm::PassBuilder& builder) {
  for (const llvm::PassPlugin& plugin : LlvmPlugins()) plugin.registerPassBuilderCallbacks(builder);
}

}  // namespace gridmark::codegen
