// Folders of the machine that built the program. A package for other hosts links other values.
#pragma once

namespace gridmark {

extern const char* const kBuildCudaRoot;   // It has bin/ptxas.
extern const char* const kBuildCudaTools;  // It has nvdisasm and cuobjdump.

}  // namespace gridmark
