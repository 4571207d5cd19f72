// What the commands share. Each command is one file with one AddXCommand function.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "definitions/exit_code.h"
#include "support/status.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace gridmark {

// An error is printed, and ends the program with ExitCode::kBadInput.
using Action = std::function<absl::StatusOr<ExitCode>()>;

// Makes `action` what happens when `command` is chosen.
void SetAction(CLI::App& command, Action action);

enum class OutputFormat { kTable, kJson };

// Adds --format table|json.
void AddFormatFlag(CLI::App& command, OutputFormat& format);

// Keeps the words after the first `--` from the parser of `command`, and puts them in `words`
// before its action starts. They are a program of the user's, with flags of its own. If the command
// takes a suite too, flags right after the dashes, or after a suite there, stay the parser's.
void TakeProgramWords(CLI::App& command, std::vector<std::string>& words,
                      bool (*names_suite)(const std::string&) = nullptr);

// Parses the command line, runs the chosen action, and returns the process's exit code.
int RunCommandLine(CLI::App& app, int argc, char** argv);

}  // namespace gridmark
