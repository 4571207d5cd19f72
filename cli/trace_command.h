// `trace`, which both programs have.
#pragma once

#include "cli/command.h"
#include "runners/trace/trace_program.h"

namespace gridmark {

void AddTraceCommand(CLI::App& app);

// Adds --name, --range, --all, --commit and --timeout, under the heading `group` of the help.
void AddTraceFlags(CLI::App& command, const std::string& group, TraceSettings& settings,
                   double& timeout_s);

}  // namespace gridmark
