// Pairs each change with the earlier ones that it takes back.
#include <algorithm>
#include <cmath>
#include <utility>

#include "results/history/internal/findings.h"

namespace gridmark {
namespace {

// A value of zero, such as no spills, stands as half of the least count.
double Magnitude(double value) { return value > 0 ? value : 0.5; }

// A change, and how much of it no later one has taken back. Sizes are logarithms above zero.
struct Ledger {
  SeriesChange* change = nullptr;
  const Finding* finding = nullptr;
  double size = 0;
  double rest = 0;
  Ledger* settled = nullptr;  // The loss that this gain took back whole.

  // What a move to another card does says nothing of the code, and takes back only another move.
  bool Opposes(const Ledger& other) const {
    return change->is_worse() != other.change->is_worse() &&
           (change->cause.factor == "card") == (other.change->cause.factor == "card");
  }

  // It came with equal code, so it may only be a turn of mode that the next change ends.
  bool IsUnexplainedGain() const {
    return !change->is_worse() && change->excused && change->cause.kind == Cause::Kind::kUnknown;
  }

  // What may be left between this and another change, and still be nothing.
  double Tolerance(const Ledger& other) const {
    const double doubt =
        3 * std::hypot(finding->error, other.finding->error) + kSwingMargin * finding->swing;
    return std::max(finding->min_size + std::min(doubt, size / 3), 1e-9);
  }
};

// The earlier change that `later` takes back whole: the one whose code it restores, or else the
// last of its size.
Ledger* Counterpart(absl::Span<Ledger> earlier, const Ledger& later) {
  Ledger* best = nullptr;
  int best_rank = 0;
  for (Ledger& one : earlier) {
    const double rest = &one == &earlier.back() && one.IsUnexplainedGain() ? one.size : one.rest;
    if (rest == 0 || !one.Opposes(later)) continue;
    const uint32_t code = later.change->last->code;
    const bool restores = later.change->metric == ChangeMetric::kTime && code != 0 &&
                          code == one.change->previous->code &&
                          code != later.change->previous->code;
    // With the old code back, what is left of a change is not the code's.
    const double tolerance = std::max(one.Tolerance(later), restores ? one.size / 2 : 0);
    if (std::abs(rest - later.size) >= tolerance) continue;
    const int rank = 2 * restores + (one.change->excused == later.change->excused);
    if (rank >= best_rank) std::tie(best, best_rank) = std::pair(&one, rank);
  }
  return best;
}

void TakeBackWhole(Ledger& earlier, Ledger& later) {
  later.change->undoes = earlier.change->first;
  earlier.change->undone_by = later.change->first;
  earlier.rest = 0;
  if (!later.change->is_worse()) {
    later.rest = 0;
    later.settled = &earlier;
    return;
  }
  if (Ledger* const loss = std::exchange(earlier.settled, nullptr)) {
    loss->rest = earlier.size;
    loss->change->undone_by = nullptr;
  }
  // Equal code has been this slow before, so new code here is a coincidence.
  if (&earlier + 1 == &later && earlier.IsUnexplainedGain() &&
      later.change->cause.kind == Cause::Kind::kCode) {
    later.change->excused = true;
    later.change->cause = {.summary = "it only ends a speed-up of equal code"};
  }
}

// A gain counts against the losses before it, the latest first.
void TakeBackInPart(absl::Span<Ledger> earlier, Ledger& gain) {
  const Ledger* main = nullptr;
  for (size_t i = earlier.size(); i-- > 0 && gain.rest > 0;) {
    Ledger& loss = earlier[i];
    if (loss.rest == 0 || !loss.Opposes(gain)) continue;
    const double taken = std::min(loss.rest, gain.rest);
    // A small gain long after a large loss is an optimisation of its own.
    if (main == nullptr && taken >= loss.size / 3) main = &loss;
    loss.rest = loss.rest - taken < loss.Tolerance(gain) ? 0 : loss.rest - taken;
    gain.rest = gain.rest - taken < gain.Tolerance(loss) ? 0 : gain.rest - taken;
    loss.change->undone_by = gain.change->first;
  }
  if (main != nullptr && gain.rest == 0) gain.change->undoes = main->change->first;
  if (gain.change->undoes == nullptr) gain.rest = gain.size;
}

}  // namespace

void PairUndoings(std::vector<Finding>& list) {
  std::vector<Ledger> ledgers;
  for (Finding& finding : list) {
    const double size =
        std::abs(std::log(Magnitude(finding.change.after) / Magnitude(finding.change.before)));
    ledgers.push_back({&finding.change, &finding, size, size});
  }
  for (size_t i = 1; i < ledgers.size(); ++i) {
    const absl::Span<Ledger> earlier(ledgers.data(), i);
    Ledger& later = ledgers[i];
    if (Ledger* const counterpart = Counterpart(earlier, later)) {
      TakeBackWhole(*counterpart, later);
    } else if (!later.change->is_worse()) {
      TakeBackInPart(earlier, later);
    }
  }
  for (const Ledger& ledger : ledgers) {
    SeriesChange& change = *ledger.change;
    change.recovered = change.is_worse() && ledger.rest == 0;
    const double sign = change.after > change.before ? 1 : -1;
    change.lasting = Magnitude(change.before) * std::exp(sign * ledger.rest);
    if (ledger.rest == ledger.size || change.undone_by == nullptr) change.lasting = change.after;
    if (ledger.rest == 0 && change.undone_by != nullptr) change.lasting = change.before;
  }
}

}  // namespace gridmark
