#pragma once

#include <string>
#include <vector>

#include "definitions/record.h"

namespace gridmark {

// For a terminal: each program's costliest kernels, and then its step.
std::string TraceTable(const std::vector<Record>& records);

}  // namespace gridmark
