// Steps at the places where something is known to have changed. There are few of those, so a step
// at one needs less evidence than a step anywhere.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "results/history/change_points.h"
#include "results/history/internal/track.h"

namespace gridmark {

// The recent outliers of all series. Together they tell how rare a large one is long before one
// series could.
class OutlierPool {
 public:
  static constexpr size_t kRecentValues = 100;  // Of each track.

  // Takes a track of about kRecentValues.
  void Add(const Track& track);

  // The chance that one value strays by `size` or more for no reason.
  double Chance(double size) const;

  // How many series get new code at a commit, and so have a chance of a false alarm. At least 1.
  double TrialsPerCommit() const;

  // Whether any series has moved by itself and stayed, so that others may too.
  bool HasSwings() const { return has_swings_; }

  // Whether many series moved one way at the commit of a value, or at one that the track skipped
  // before it. Their own modes would not do that.
  bool IsSharedMove(const Track& track, size_t place, bool is_rise) const;

 private:
  std::vector<double> sizes_;                  // Sorted.
  std::map<std::pair<bool, int>, int> moves_;  // Of how many series, by whether up and by commit.
  bool has_swings_ = false;
  int tracks_ = 0;
  size_t values_ = 0;
  double trials_ = 0;
};

// The track's steps, with levels that are logarithms. One is placed at new code, a new driver or a
// move to another card if the values allow. A clear one at new code or a new driver is found
// however short it is.
std::vector<ChangePoint> FindTrackSteps(const Track& track, const OutlierPool& pool,
                                        double min_size);

}  // namespace gridmark
