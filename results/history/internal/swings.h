// Tells a change from the moves that a series makes by itself.
#pragma once

#include "results/history/internal/known_steps.h"

namespace gridmark {

// Whether a change may be no more than a turn to another mode: equal code has moved as far, or the
// values from `begin` on have been at the new level before. That ends once the values up to `end`
// have stayed there for long.
bool MayBeASwing(const Track& track, const ChangePoint& change, size_t begin, size_t end);

// Whether a change has lasted for enough values to be an alert. The more often and
// the more lately the series has moved by as much for no known reason, the more it needs.
bool IsConfirmed(const Track& track, const OutlierPool& pool, const ChangePoint& change);

}  // namespace gridmark
