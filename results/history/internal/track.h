// One series' times of one setup, with all taken out that is known not to be the code's doing: the
// cards' speeds, a driver that only part of a pool has, and switches between two modes.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "results/history/history.h"
#include "results/history/internal/modes.h"

namespace gridmark {

// Cards of one model have been seen to differ by 19%. A larger change is not the card's.
inline constexpr double kLargestCardEffect = 0.25;

// A change of up to this many swings may be one more of them.
inline constexpr double kSwingMargin = 1.4;

inline constexpr size_t kLevelValues = 20;  // On each side of a step.
inline constexpr double kOutlier = 5;       // In deviations.

// A change that was taken out of a track, and must still be reported.
struct TrackShift {
  size_t place = 0;  // Of the first value after it.
  double size = 0;   // A difference of logarithms.
  double error = 0;
  bool is_of_driver = false;  // Otherwise it is a move to another card.
};

struct Track {
  std::vector<const Point*> points;
  std::vector<double> logs;
  // Values of one source can be compared. It is a group of cards whose offsets are known, or is
  // negative for a card that is too rare to have one.
  std::vector<int> sources;
  std::vector<TrackShift> shifts;
  std::optional<Modes> modes;
  std::vector<double> unfolded;  // `logs` with the switches still in. Empty without modes.
  double noise = 0;              // The deviation of one value.
  // How far equal code has lately moved by itself and stayed, or the gap between two modes.
  double swing = 0;

  // False for compile times, which change with the compiler even if its output does not.
  bool follows_code = true;
  // The code stays equal at most commits, so a change of it next to a step is no coincidence.
  bool code_tells = false;
  bool skips_equal_code = false;  // Runs of unchanged code are left out.

  size_t size() const { return points.size(); }
  absl::Span<const double> Logs(size_t begin, size_t end) const {
    return absl::MakeConstSpan(logs).subspan(begin, end - begin);
  }

  // Each is of a value against the one before. Unknown code is neither new nor equal.
  bool HasNewCode(size_t i) const { return KnowsCode(i) && points[i]->code != points[i - 1]->code; }
  bool HasEqualCode(size_t i) const { return KnowsCode(i) && !HasNewCode(i); }
  bool HasNewDriver(size_t i) const {
    return points[i]->driver != points[i - 1]->driver && points[i]->driver != 0 &&
           points[i - 1]->driver != 0;
  }
  // Whether a run of values from one source begins or ends here.
  bool HasNewCards(size_t i) const {
    return sources[i] != sources[i - 1] && ((i >= 2 && sources[i - 2] == sources[i - 1]) ||
                                            (i + 1 < size() && sources[i + 1] == sources[i]));
  }
  // Whether its card has no offset, though it is known, so that the value may be the card's doing.
  bool IsOnRareCard(size_t i) const { return sources[i] < -1; }
  // The places near those from `first` to `last` at which the driver changes.
  std::vector<size_t> NewDriversNear(size_t first, size_t last) const;
  bool KnowsCode(size_t i) const {
    return follows_code && points[i]->code != 0 && points[i - 1]->code != 0;
  }
};

// Changes below `min_size`, a difference of logarithms, are neither shifts nor modes.
Track MakeTrack(const Series& series, int setup, double min_size);

// The deviation of a value from its neighbours, which steps and outliers hardly move.
double NoiseOf(absl::Span<const double> logs);

// That of the difference between the medians of `before` and of `after` values.
double ErrorOfShift(double noise, size_t before, size_t after);

}  // namespace gridmark
