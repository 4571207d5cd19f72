#include "runners/trace/kernel_names.h"

#include <re2/re2.h>

#include <filesystem>

#include "support/symbol.h"

namespace gridmark::trace {
namespace {

// What fits a row of a table. The start of a name has its template, and the end what varies.
constexpr size_t kNameStart = 56;
constexpr size_t kNameEnd = 21;

std::string WithoutDecoration(std::string name) {
  static const RE2 kParentheses("\\([^()]*\\)");
  static const RE2 kLambda("::(\\{lambda#\\d+\\}|operator( const)?)");
  static const RE2 kNamespace("\\w*::");
  static const RE2 kResult("^[\\w:]+(<[^ ]*>)? ");
  // An enumerator in a template's arguments is a cast of a number, which stays.
  while (RE2::GlobalReplace(&name, kParentheses, "") > 0) {
  }
  RE2::GlobalReplace(&name, kLambda, "");
  RE2::GlobalReplace(&name, kNamespace, "");
  RE2::Replace(&name, kResult, "");
  RE2::GlobalReplace(&name, " >", ">");
  return name;
}

}  // namespace

std::string FamilyName(const std::string& symbol, bool has_xla) {
  static const RE2 kAmdSuffix("\\.kd$| \\[clone \\.kd\\]$");
  static const RE2 kGenerated(
      "^(triton|fused|wrapped)_|fusion|_kernel_\\d+$");  // Inductor, XLA, TVM.
  static const RE2 kSerialNumber("([_.]\\d+)+$");
  static const RE2 kIreeNumber("_dispatch_\\d+");
  // The source file's device and inode, the function, and the region's line and place in it.
  static const RE2 kOpenMp(
      "^(__omp_offloading_)[[:xdigit:]]+_[[:xdigit:]]+_(.+)_l\\d+(?:_\\d+)?(?:_debug__)?$");
  std::string name = symbol;
  RE2::Replace(&name, kAmdSuffix, "");
  RE2::Replace(&name, kOpenMp, "\\1\\2");
  name = DemangledSymbol(name);
  if (name.find('(') != std::string::npos) {
    name = WithoutDecoration(name);
  } else if (!RE2::Replace(&name, kIreeNumber, "_dispatch") &&
             (has_xla || RE2::PartialMatch(name, kGenerated))) {
    RE2::Replace(&name, kSerialNumber, "");
  }
  if (name.size() > kNameStart + kNameEnd + 3)
    name.replace(kNameStart, name.size() - kNameStart - kNameEnd, "...");
  return name.empty() ? "unnamed" : name;
}

std::string ProgramName(const std::vector<std::string>& command) {
  static const RE2 kScript("[^-].*\\.(py|sh|jl)|--module=.*\\.vmfb");
  static const RE2 kPython("python[\\d.]*");
  const auto file_name = [](const std::string& word) {
    return std::filesystem::path(word.substr(word.rfind('=') + 1)).filename().string();
  };
  for (const std::string& word : command) {
    if (word.find(' ') == std::string::npos && RE2::FullMatch(word, kScript))
      return file_name(word);
  }
  size_t first = 0;
  if (file_name(command[0]) == "env") {
    while (first + 1 < command.size() &&
           (first == 0 || command[first].find('=') != std::string::npos))
      ++first;
  }
  if (!RE2::FullMatch(file_name(command[first]), kPython)) return file_name(command[first]);
  for (size_t i = first; i + 1 < command.size(); ++i) {
    if (command[i] == "-m") return command[i + 1];
  }
  return "python";
}

bool IsAutotunersKernel(const std::string& symbol) {
  static const RE2 kHelpers(
      "redzone_checker|RedzoneAllocatorKernel|xla_\\w+_comparison|RepeatBufferKernel|DelayKernel");
  return RE2::PartialMatch(symbol, kHelpers);
}

}  // namespace gridmark::trace
