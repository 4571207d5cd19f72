#include "support/symbol.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace gridmark {

std::string DemangledSymbol(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;  // The demangler reads "f" as the type float.
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text == nullptr ? symbol : text.get();
}

}  // namespace gridmark
