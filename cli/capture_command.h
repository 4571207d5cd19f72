// `capture`, which both programs have.
#pragma once

#include "cli/command.h"

namespace gridmark {

void AddCaptureCommand(CLI::App& app);

}  // namespace gridmark
