// Runs a program of the user's as if Gridmark were not there.
#pragma once

#include <string>
#include <vector>

#include "support/process.h"

namespace gridmark {

// The program has the caller's terminal, input and output. Under a DeferredInterrupt, it gets a few
// seconds to end after Ctrl-C and is then stopped, so that the caller can keep what it has.
ProcessSpec PassingThrough(std::vector<std::string> command);

// Runs it with its standard output on the caller's standard error, which leaves the caller's own
// free for a result.
absl::StatusOr<ProcessEnd> RunWithOutputAside(ProcessSpec spec);

}  // namespace gridmark
