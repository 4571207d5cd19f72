// What differs between two records, kernel by kernel.
#pragma once

#include <optional>
#include <vector>

#include "results/compare/compare.h"
#include "results/outcome.h"

namespace gridmark {

// Whether the code or its launch did. Nothing unless both records name their binary. With a record
// of an earlier release, a debug line counts too.
std::optional<bool> BinaryChanged(const Record& base, const Record& next);

// Whether it is known that the code is the same, and its launch is not.
bool OnlyLaunchChanged(const Record& base, const Record& next);

// Each kernel's median time over the repeats, the largest change first. A renamed one is under its
// new name. Empty unless both sides have kernel times.
std::vector<Difference> KernelTimeDifferences(const Outcome& base, const Outcome& next);

// The first kernel among `differences` whose time moved that way. Empty if there is none.
std::string MovedKernel(const std::vector<Difference>& differences, bool slower);

// Binary size, kernel count, the resources of the kernels that both sides have, and the spills of
// those that are new.
std::vector<Difference> CompileDifferences(const CompileStatistics& base,
                                           const CompileStatistics& next);

// The same for two compile records, of which the base may be of a release that left out AMD's
// scalar spills.
std::vector<Difference> CompileDifferences(const Record& base, const Record& next);

// "A -> B" for the kernel of that name in `next`, or for the first whose schedule changed if it is
// empty. Empty if there is no change.
std::string ScheduleChange(const CompileStatistics& base, const CompileStatistics& next,
                           const std::string& kernel);

}  // namespace gridmark
