// How far a ratio of times strays when nothing has changed, with heavy tails and second modes.
// All values are logarithms of ratios, so 0.01 is 1%.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace gridmark {

struct NoiseEvidence {
  std::vector<double> controls;    // Ratios that are known to be noise.
  std::vector<double> candidates;  // Any number of these may be real changes.
  // The candidates' code is known to differ. Many ratios that are far apart, in both directions,
  // are then changes, where they would otherwise be taken for a noisy device.
  bool code_changed = false;
  // With `code_changed`, the noise may still be as wide as this.
  double plausible_deviation = 0;
};

// The usual noise of a ratio on a GPU, which stands where the evidence is thin.
inline constexpr double kUsualDeviation = 0.007;

// Weighs a few hundred shapes of noise by how well each explains the evidence, given that some of
// the candidates may have moved. What tells the two apart is that noise goes both ways alike.
class RatioNoise {
 public:
  explicit RatioNoise(NoiseEvidence evidence);

  // The chance that noise goes at least this far, in either direction. If the change is that of a
  // `candidate`, that one has no say in the noise that it is judged by.
  double Tails(double change, std::optional<double> candidate = std::nullopt) const;

  // Half the width of the range that holds 95% of the noise.
  double reach() const { return reach_; }

  // A body, and a share of runs that jump to another mode or are disturbed.
  struct Shape {
    double scale = 0;
    int degrees = 0;  // Of the body's t distribution: 2 to 4, or 0 for a normal one.
    double jump_share = 0;
    double jump_size = 0;
    double weight = 0;
  };

 private:
  std::vector<Shape> shapes_;
  std::map<int64_t, std::vector<Shape>> shapes_without_;  // By the candidates' sign and size.
  double reach_ = 0;
};

}  // namespace gridmark
