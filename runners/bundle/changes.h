#pragma once

#include <set>

#include "runners/bundle/case.h"
#include "runners/run_settings.h"

namespace gridmark {

// Whether two cases of one ID would do the same on a device: they have the same code, buffers,
// launches, execution config, input values and device spec. The compiler's build, the reference and
// all names and tags may differ. A case that did not compile has always changed.
bool MeasuresTheSame(const Case& before, const Case& after);

// The IDs of the runs of which that is true.
std::set<std::string> UnchangedRuns(const Bundle& before, const Bundle& after);

// Whether two cases would also take the same time. That rules out IREE's modules, since its runtime
// may change while they do not.
bool NeedsNoComparison(const Case& before, const Case& after);

// Tells whether a record was made as a case would be now, apart from the case's code.
class SettingsHasher {
 public:
  explicit SettingsHasher(const RunSettings& settings);

  // For Record::settings_hash. The time limit counts only if `status` is a timeout.
  std::string Hash(const Case& subject, RecordStatus status) const;

  // A record without a hash is judged by the settings that it shows.
  bool Matches(const Record& record, const Case& subject) const;

 private:
  const RunSettings& settings_;
  std::string of_flags_;
};

}  // namespace gridmark
