// The Python files of this folder, which run inside the captured program.
#pragma once

#include <vector>

#include "support/embedded_file.h"

namespace gridmark {

std::vector<EmbeddedFile> CaptureHookFiles();

}  // namespace gridmark
