// Tells a case that always fails from one that fails now and then.
#pragma once

#include <vector>

#include "definitions/record.h"
#include "runners/run_settings.h"

namespace gridmark {

// Whether a case is tried again after `attempts`, its records so far.
bool ShouldRetry(const std::vector<Record>& attempts, const RunSettings& settings);

// The one record of a case, with Record::all_attempts if there were several. It is the last, but a
// wrong result stands: a kernel that is right only most of the time is not right.
Record MergeAttempts(std::vector<Record> attempts);

}  // namespace gridmark
