#include "results/compare/internal/ratio_noise.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

namespace gridmark {
namespace {

// The weights below are the belief before any evidence. They decide only for a handful of cases,
// and tests/results/noise_test.cc holds them against simulated matrices.

using Shape = RatioNoise::Shape;

constexpr double kSmallestScale = 0.001;
constexpr double kScaleStep = 1.25;
constexpr int kScales = 26;  // Up to 26%.
// Changed code whose ratios spread more widely than this has changed its speed. On one H100, 97% of
// the ratios of equal binaries are within 1%.
constexpr double kWidestNoiseOfChangedCode = 0.045;
// Larger moves in both directions are changes, unless the controls make them too.
constexpr double kLargestUnseenJump = 0.1;
// Of the logarithm of a jump's size, and of a real change's.
constexpr double kJumpSpread = 0.3;
constexpr double kChangeSpread = 0.8;

double Bell(double z) { return std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi); }

// The density of a size whose logarithm is normal.
double LogNormal(double size, double median, double spread) {
  return Bell(std::log(size / median) / spread) / (size * spread);
}

// Student's t has closed forms at 2, 3 and 4 degrees.
double BodyDensity(int degrees, double t) {
  if (degrees == 2) return std::pow(2 + t * t, -1.5);
  if (degrees == 3) return 6 * std::numbers::sqrt3 / std::numbers::pi / std::pow(3 + t * t, 2);
  return degrees == 4 ? 12 * std::pow(4 + t * t, -2.5) : Bell(t);
}

double BodyTails(int degrees, double t) {
  if (degrees == 2) return 1 - t / std::sqrt(2 + t * t);
  if (degrees == 3) {
    const double u = t / std::numbers::sqrt3;
    return 1 - 2 / std::numbers::pi * (std::atan(u) + u / (1 + u * u));
  }
  return degrees == 4 ? 1 - t * (6 + t * t) * std::pow(4 + t * t, -1.5)
                      : std::erfc(t / std::numbers::sqrt2);
}

double DensityOf(const Shape& shape, double size) {
  const double body = BodyDensity(shape.degrees, size / shape.scale);
  const double jump = LogNormal(size, shape.jump_size, kJumpSpread) / 2;
  return std::lerp(body / shape.scale, jump, shape.jump_share);
}

double TailsOf(const Shape& shape, double size) {
  const double body = BodyTails(shape.degrees, size / shape.scale);
  const double jump =
      std::erfc(std::log(size / shape.jump_size) / (kJumpSpread * std::numbers::sqrt2)) / 2;
  return std::lerp(std::max(body, 0.0), jump, shape.jump_share);
}

std::vector<Shape> ShapesFor(const NoiseEvidence& evidence) {
  const double widest = std::max(kWidestNoiseOfChangedCode, evidence.plausible_deviation);
  std::vector<Shape> shapes;
  for (int step = 0; step < kScales; ++step) {
    const double scale = kSmallestScale * std::pow(kScaleStep, step);
    // Most devices are near the usual one, and a few, such as shared processors, are far worse.
    const double of_scale = 0.997 * Bell(std::log(scale / kUsualDeviation) / 0.4) / 0.4 +
                            0.003 * Bell(std::log(scale / 0.015) / 1.2) / 1.2;
    for (const auto& [degrees, of_body] : {std::pair(0, 0.75), {4, 0.2}, {3, 0.04}, {2, 0.01}}) {
      // A body with heavy tails is as wide as a normal one of up to twice its scale.
      if (evidence.code_changed && scale * (degrees == 0 ? 1 : 1 + 2.0 / degrees) > widest)
        continue;
      shapes.push_back({scale, degrees, 0, 1, of_scale * of_body});
      if (degrees != 0 && degrees != 3) continue;
      for (const double share : {0.02, 0.12, 0.4}) {
        for (const double size : {0.01, 0.015, 0.023, 0.035, 0.053, 0.08, 0.12, 0.18}) {
          if (size > std::max(kLargestUnseenJump, evidence.plausible_deviation)) continue;
          // Large jumps are the rarer.
          const double of_jump = 4e-5 / size;
          if (size > 2 * scale)
            shapes.push_back({scale, degrees, share, size, of_scale * of_body * of_jump});
        }
      }
    }
  }
  return shapes;
}

// A way in which the candidates may have moved.
struct Movement {
  double share = 0;
  double slower = 0;  // The share of those that moved.
  double size = 0;
  double weight = 0;
};

std::vector<Movement> MovementsFor(double count, bool code_changed) {
  std::vector<Movement> movements;
  for (const double share : {0.003, 0.02, 0.1, 0.4, 1.0}) {
    // Less than one case is as good as none, which needs no weight for each such share.
    if (share * count < 0.3) continue;
    for (const double size : {0.04, 0.12, 0.36}) {
      for (const double slower : {0.01, 0.99}) movements.push_back({share, slower, size, 1});
      // Small moves in both directions are what jumps are. Without news of the code, many cases
      // that move both ways are far more likely to be noise.
      const bool is_doubtful = !code_changed && share > 0.2 && share * count > 5;
      if (size > 0.1) movements.push_back({share, 0.5, size, is_doubtful ? 1e-6 : 1});
    }
  }
  // It is as likely that nothing moved as that anything did.
  double weights = 0;
  for (const Movement& movement : movements) weights += movement.weight;
  movements.push_back({.size = 1, .weight = std::max(weights, 1.0)});
  return movements;
}

// Noise goes both ways alike. If, beyond some size, far more values go one way, that surplus has
// moved and says nothing of the noise.
void RemoveSurplus(std::vector<double>& values) {
  constexpr double kLeastDeviations = 3.3;  // As from eleven values of one sign.
  std::ranges::sort(values, std::greater(), [](double value) { return std::abs(value); });
  for (const double sign : {1, -1}) {
    int surplus = 0;
    int most = 0;
    double best = kLeastDeviations;
    for (size_t i = 0; i < values.size(); ++i) {
      surplus += values[i] * sign > 0 ? 1 : values[i] == 0 ? 0 : -1;
      if (surplus < best * std::sqrt(i + 1)) continue;
      best = surplus / std::sqrt(i + 1);
      most = surplus;
    }
    std::vector<double> kept;
    for (const double value : values) {
      if (value * sign <= 0 || most-- <= 0) kept.push_back(value);
    }
    values = std::move(kept);
  }
}

// Values of one sign and nearly one size count as one, so that the cost does not grow with them.
constexpr double kBinsPerFold = 8;

int64_t BinOf(double value) {
  const int64_t step =
      std::llround(kBinsPerFold * std::log(std::max(std::abs(value) / (kSmallestScale / 4), 1.0)));
  return value > 0 ? step + 1 : -step - 1;
}

struct Bin {
  int64_t key = 0;
  double size = 0;
  int count = 0;
};

std::vector<Bin> BinsOf(const std::vector<double>& values) {
  std::map<int64_t, int> counts;
  for (const double value : values) ++counts[BinOf(value)];
  std::vector<Bin> bins;
  bins.reserve(counts.size());
  for (const auto& [key, count] : counts)
    bins.push_back({key, kSmallestScale / 4 * std::exp((std::abs(key) - 1) / kBinsPerFold), count});
  return bins;
}

// Keeps one absurd value from ruling out every shape.
constexpr double kLeastDensity = 1e-7;
// Of the logarithm of a weight: one this far below the best does not matter.
constexpr double kNegligible = 30;

// One shape of noise together with one movement.
struct Account {
  size_t shape = 0;
  size_t movement = 0;
  double log_weight = 0;
};

// The densities of the candidates under each account.
class Mixture {
 public:
  Mixture(const std::vector<Shape>& shapes, const std::vector<Movement>& movements,
          const std::vector<Bin>& bins)
      : movements_(movements), width_(bins.size()) {
    for (const Shape& shape : shapes) {
      for (const Bin& bin : bins) unmoved_.push_back(DensityOf(shape, bin.size));
    }
    for (const Movement& movement : movements) {
      for (const Bin& bin : bins) {
        moved_.push_back((bin.key > 0 ? movement.slower : 1 - movement.slower) *
                         LogNormal(bin.size, movement.size, kChangeSpread));
      }
    }
  }

  double Density(const Account& account, size_t bin) const {
    const double share = movements_[account.movement].share;
    return (1 - share) * unmoved_[account.shape * width_ + bin] +
           share * moved_[account.movement * width_ + bin] + kLeastDensity;
  }

 private:
  const std::vector<Movement>& movements_;
  size_t width_;
  std::vector<double> unmoved_;
  std::vector<double> moved_;
};

// Those that matter, with weights of which the best is 1.
std::vector<Account> Weigh(const std::vector<Shape>& shapes, const std::vector<Movement>& movements,
                           const Mixture& mixture, const std::vector<Bin>& controls,
                           const std::vector<Bin>& candidates) {
  std::vector<Account> all;
  for (size_t shape = 0; shape < shapes.size(); ++shape) {
    double of_shape = std::log(shapes[shape].weight);
    for (const Bin& bin : controls)
      of_shape += bin.count * std::log(DensityOf(shapes[shape], bin.size) + kLeastDensity);
    for (size_t movement = 0; movement < movements.size(); ++movement) {
      Account one = {shape, movement, of_shape + std::log(movements[movement].weight)};
      for (size_t i = 0; i < candidates.size(); ++i)
        one.log_weight += candidates[i].count * std::log(mixture.Density(one, i));
      all.push_back(one);
    }
  }
  const double best = std::ranges::max(all, {}, &Account::log_weight).log_weight;
  for (Account& one : all) one.log_weight -= best;
  std::erase_if(all, [](const Account& one) { return one.log_weight < -kNegligible; });
  return all;
}

// The shapes that matter, with `weights` scaled to add up to 1.
std::vector<Shape> WithWeights(const std::vector<Shape>& shapes,
                               const std::vector<double>& weights) {
  const double total = std::reduce(weights.begin(), weights.end());
  std::vector<Shape> weighted;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (weights[i] > 1e-6 * total) weighted.emplace_back(shapes[i]).weight = weights[i] / total;
  }
  return weighted;
}

double TailsOf(const std::vector<Shape>& shapes, double size) {
  double tails = 0;
  for (const Shape& shape : shapes) tails += shape.weight * TailsOf(shape, size);
  return tails;
}

}  // namespace

RatioNoise::RatioNoise(NoiseEvidence evidence) {
  RemoveSurplus(evidence.candidates);
  const std::vector<Shape> shapes = ShapesFor(evidence);
  const std::vector<Movement> movements =
      MovementsFor(evidence.candidates.size(), evidence.code_changed);
  const std::vector<Bin> bins = BinsOf(evidence.candidates);
  const Mixture mixture(shapes, movements, bins);
  std::vector<double> weights(shapes.size());
  std::vector<std::vector<double>> without(bins.size(), weights);
  for (const Account& one : Weigh(shapes, movements, mixture, BinsOf(evidence.controls), bins)) {
    const double weight = std::exp(one.log_weight);
    weights[one.shape] += weight;
    for (size_t i = 0; i < bins.size(); ++i)
      without[i][one.shape] += weight / mixture.Density(one, i);
  }
  shapes_ = WithWeights(shapes, weights);
  for (size_t i = 0; i < bins.size(); ++i)
    shapes_without_[bins[i].key] = WithWeights(shapes, without[i]);

  double low = kSmallestScale;
  double high = 10;
  while (high > low * 1.005) {
    reach_ = std::sqrt(low * high);
    (TailsOf(shapes_, reach_) > 0.05 ? low : high) = reach_;
  }
}

double RatioNoise::Tails(double change, std::optional<double> candidate) const {
  if (change == 0) return 1;
  const auto own = candidate ? shapes_without_.find(BinOf(*candidate)) : shapes_without_.end();
  return TailsOf(own == shapes_without_.end() ? shapes_ : own->second, std::abs(change));
}

}  // namespace gridmark
