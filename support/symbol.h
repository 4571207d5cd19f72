#pragma once

#include <string>

namespace gridmark {

// A C++ function's signature, from its symbol. Any other name stays as it is.
std::string DemangledSymbol(const std::string& symbol);

}  // namespace gridmark
