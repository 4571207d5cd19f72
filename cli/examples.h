// The examples at the end of each command's --help.
#pragma once

#include <CLI/CLI.hpp>

namespace gridmark {

// Call it once the program has all its commands.
void AddExamples(CLI::App& program);

}  // namespace gridmark
