// Names that stay the same from run to run and from toolchain to toolchain. IDs derive from them.
#pragma once

#include <string>
#include <vector>

namespace gridmark::trace {

// A C++ name without its namespaces and parameters, and cut short. A name that a graph compiler
// made up loses its serial number, which moves whenever a neighbour is fused or split. XLA numbers
// names of any form, so with `has_xla` all plain names lose theirs. An OpenMP region loses the
// numbers of its file and line.
std::string FamilyName(const std::string& symbol, bool has_xla = false);

// The file name of the script or module that an interpreter or launcher is given, or else that of
// the program. Folders and arguments are left out, since they differ between two builds.
std::string ProgramName(const std::vector<std::string>& command);

// Whether it is one of XLA's own kernels, with which its autotuner checks and times candidates.
bool IsAutotunersKernel(const std::string& symbol);

}  // namespace gridmark::trace
