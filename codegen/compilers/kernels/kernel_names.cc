#include "codegen/compilers/kernels/kernel_names.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "absl/strings/match.h"
#include "llvm/Demangle/Demangle.h"
#include "support/spelling.h"

namespace gridmark::codegen {
namespace {

std::string TakeDemangled(char* text) {
  const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
  return text == nullptr ? "" : text;
}

// Without what the demangler adds to a name that the user typed: spaces, and the types of numbers.
std::string Compact(std::string name) {
  RE2::GlobalReplace(&name, R"(\(anonymous namespace\)::|_GLOBAL__N_\w*::|\s+)", "");
  RE2::GlobalReplace(&name, R"(\([\w:]+\)(-?\d))", R"(\1)");
  RE2::GlobalReplace(&name, R"(\b(\d+)[uUlL]+\b)", R"(\1)");
  return name;
}

bool EndsWithName(const std::string& qualified, const std::string& name) {
  return qualified == name || qualified.ends_with("::" + name);
}

}  // namespace

KernelName DemangleKernel(const std::string& symbol) {
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(symbol.c_str()) || !demangler.isFunction()) return {.name = symbol};
  return {.name = TakeDemangled(demangler.getFunctionName(nullptr, nullptr)),
          .parameters = TakeDemangled(demangler.getFunctionParameters(nullptr, nullptr))};
}

absl::StatusOr<std::string> FindKernelSymbol(const std::string& wanted,
                                             const std::vector<std::string>& symbols) {
  if (std::ranges::count(symbols, wanted) > 0) return wanted;
  if (symbols.empty()) return BadInput("it defines no kernel");
  const std::string compact = Compact(wanted);
  const std::string without_arguments = compact.substr(0, compact.find('<'));
  std::vector<std::string> known;
  std::vector<std::string> exact;
  std::vector<std::string> loose;
  for (const std::string& symbol : symbols) {
    const KernelName parts = DemangleKernel(symbol);
    known.push_back(parts.name);
    const std::string name = Compact(parts.name);
    if (EndsWithName(name, compact) || EndsWithName(name + Compact(parts.parameters), compact))
      exact.push_back(symbol);
    // The demangler spells out typedefs and default arguments. The instance that was asked for is
    // always compiled, so if there is only one, it is that.
    if (wanted.empty() || EndsWithName(name.substr(0, name.find('<')), without_arguments))
      loose.push_back(symbol);
  }
  std::vector<std::string> found = exact.empty() ? loose : exact;
  if (found.size() == 1) return found.front();
  if (found.empty()) return BadInput(UnknownName("kernel", wanted, known));
  for (std::string& symbol : found) {
    const KernelName parts = DemangleKernel(symbol);
    symbol = "'" + parts.name + (wanted.empty() ? "" : parts.parameters) + "'";
  }
  return BadInput(wanted.empty() ? "it has " : "'" + wanted + "' names ", found.size(),
                  " kernels; set 'kernel' to one of ", ListSome(found));
}

}  // namespace gridmark::codegen
