// Matches the two sides of a comparison, and checks that they can be compared.
#pragma once

#include <string>
#include <vector>

#include "results/compare/compare.h"
#include "results/outcome.h"

namespace gridmark {

// One ID's outcomes. That of a side which lacks the ID has no record.
struct OutcomePair {
  Outcome base;
  Outcome next;

  bool matched() const { return base.record != nullptr && next.record != nullptr; }
  bool timed() const { return !base.repeats.empty() && !next.repeats.empty(); }
  const Record& newest() const { return next.record != nullptr ? *next.record : *base.record; }
};

std::vector<OutcomePair> MatchOutcomes(absl::Span<const Record> base, absl::Span<const Record> next,
                                       RecordKind kind);

// "A against B" if both sides were timed and name different methods, otherwise empty.
std::string MixedMethods(const OutcomePair& pair);

// The same for models of hardware. The index and the UUID of a card do not count.
std::string MixedHardware(const OutcomePair& pair);

// Refuses sides that cannot be compared, and adds warnings about those that can.
absl::Status CheckSides(const std::vector<OutcomePair>& runs,
                        const std::vector<OutcomePair>& compilations, const CompareOptions& options,
                        Comparison& comparison);

}  // namespace gridmark
