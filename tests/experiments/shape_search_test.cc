#include "experiments/sweep/shape_search.h"

#include <cmath>
#include <cstdlib>
#include <random>

#include "experiments/sweep/search_output.h"
#include "tests/testing/testing.h"

namespace gridmark {
namespace {

using Region = std::function<bool(const MatmulShape&)>;

// What the new side does with a shape: a ratio of times, or one of these.
using PlantedRatio = std::function<double(const MatmulShape&)>;
constexpr double kHasEqualCode = 0;
constexpr double kIsWrong = -1;
constexpr double kHasNoDevice = -2;

// A GPU with a clock of its own. Any other code is up to 1% faster or slower, a round strays by 1%,
// and one round in 25 is disturbed by up to 40%, which its samples do not show.
class SimulatedGpu final : public ShapeMeasurer {
 public:
  SimulatedGpu(PlantedRatio planted, uint32_t seed) : planted_(std::move(planted)), random_(seed) {}

  absl::StatusOr<std::vector<ShapeRecords>> Measure(const std::vector<const SweptShape*>& shapes,
                                                    int rounds, double stop_s) override {
    seconds_ += 1.5;
    std::vector<ShapeRecords> all(shapes.size());
    for (size_t i = 0; i < shapes.size() && seconds_ < stop_s; ++i)
      all[i] = Run(*shapes[i], rounds);
    return all;
  }

  double Seconds() const override { return seconds_; }

 private:
  double Uniform() { return static_cast<double>(random_()) / 0x1p31 - 1; }
  double Noise(double deviation) { return deviation * (Uniform() + Uniform() + Uniform()); }

  ShapeRecords Run(const SweptShape& shape, int rounds) {
    const double ratio = planted_(std::get<MatmulShape>(shape.source));
    const double ns = 3000 + std::max(shape.flops / 6e5, shape.bytes / 2500.0);
    Record base = {.id = shape.name, .name = shape.name, .binary_hash = "base"};
    base.timing = {.method = "cupti"};
    Record next = base;
    next.binary_hash = "new";
    if (ratio == kHasEqualCode || ratio == kHasNoDevice) {
      base.status = RecordStatus::kSkipped;
      base.skip_reason = ratio == kHasEqualCode ? kSkipUnchanged : kSkipNoDevice;
      return {{base}, {base}};
    }
    seconds_ += 0.1 + 1e-9 * static_cast<double>(shape.bytes) + 0.05 * rounds;
    if (ratio == kIsWrong) {
      base.samples_ns = {ns};
      next.status = RecordStatus::kWrongResult;
      return {{base}, {next}};
    }
    const double placement = 0.01 * std::sin(static_cast<double>(shape.flops % 1'000'003));
    ShapeRecords records;
    for (int round = 0; round < rounds; ++round) {
      double change = placement + Noise(0.01);
      if (random_() % 25 == 0) change += 0.4 * Uniform();
      base.round_id = next.round_id = absl::StrCat(++serial_);
      records.base.push_back(base);
      records.next.push_back(next);
      for (int sample = 0; sample < 5; ++sample) {
        records.base.back().samples_ns.push_back(ns * (1 + Noise(0.005)));
        records.next.back().samples_ns.push_back(ns * ratio * (1 + change + Noise(0.005)));
      }
    }
    return records;
  }

  PlantedRatio planted_;
  std::mt19937 random_;
  double seconds_ = 0;
  int serial_ = 0;
};

const ShapePool& MatmulPool() {
  static const ShapePool pool = [] {
    const Sweep sweep = *Sweep::Create({.op = "matmul"}, {.multiprocessors = 132});
    return ShapePool{*sweep.Draw(2000), sweep};
  }();
  return pool;
}

// GRIDMARK_SEARCHES sets how many seeds each test tries.
uint32_t SearchesToTry() {
  const char* given = std::getenv("GRIDMARK_SEARCHES");
  return given == nullptr ? 4 : std::stoul(given);
}

ShapeSearchResult Simulate(const PlantedRatio& planted, uint32_t seed, bool can_compile = true) {
  ShapePool pool = MatmulPool();
  std::mt19937 random(seed);
  for (size_t i = pool.shapes.size(); i > 1; --i)
    std::swap(pool.shapes[i - 1], pool.shapes[random() % i]);
  if (!can_compile) {
    pool.sweep.reset();
    pool.shapes.resize(600);
  }
  SimulatedGpu gpu(planted, seed);
  return SearchShapes(pool, {}, gpu).value();
}

PlantedRatio SlowerIn(const Region& region) {
  return [region](const MatmulShape& shape) { return region(shape) ? 1.2 : 1; };
}

const MatmulShape& MatmulOf(const ConfirmedShape& confirmed) {
  return std::get<MatmulShape>(confirmed.shape.source);
}

bool IsInBandOfK(const MatmulShape& s) { return s.k >= 3200 && s.k <= 4000; }
bool HasRemainderOfN(const MatmulShape& s) { return s.n % 64 == 8; }
bool HasTypeAndLayout(const MatmulShape& s) {
  return s.dtype == ElementType::kBF16 && s.transpose_a && s.transpose_b;
}
bool IsTallAndDeep(const MatmulShape& s) { return s.m > 6000 && s.k > 6000; }
bool IsSkinnyWithGelu(const MatmulShape& s) { return s.m <= 128 && s.bias_gelu; }

// Prints how the searches went, and fails unless nine in ten gave exactly one finding.
void ExpectItIsFound(const Region& region, bool can_compile) {
  const auto inside = std::ranges::count_if(MatmulPool().shapes, [&](const SweptShape& shape) {
    return region(std::get<MatmulShape>(shape.source));
  });
  ASSERT_LT(inside, 100);
  uint32_t found = 0;
  uint32_t once = 0;
  uint32_t shrunk = 0;
  for (uint32_t seed = 0; seed < SearchesToTry(); ++seed) {
    const ShapeSearchResult result = Simulate(SlowerIn(region), seed, can_compile);
    SCOPED_TRACE(ShapeSearchText(result));
    EXPECT_LE(result.seconds, 120);
    for (const ShapeFinding& finding : result.findings) {
      EXPECT_TRUE(region(MatmulOf(finding.small)));
      EXPECT_TRUE(region(MatmulOf(finding.original)));
    }
    if (result.findings.empty()) continue;
    ++found;
    once += result.findings.size() == 1;
    shrunk += result.findings[0].small.shape.flops < result.findings[0].original.shape.flops;
  }
  std::cout << (can_compile ? "compilers: " : "bundles: ") << inside / 20.0
            << "% of the shapes; of " << SearchesToTry() << " searches, found in " << found
            << ", only once in " << once << ", shrunk in " << shrunk << "\n";
  EXPECT_GE(10 * once, 9 * SearchesToTry());
  EXPECT_GE(2 * shrunk, SearchesToTry());
}

void ExpectItIsFound(const Region& region) {
  for (const bool can_compile : {true, false}) ExpectItIsFound(region, can_compile);
}

TEST(ShapeSearch, FindsABandOfK) { ExpectItIsFound(IsInBandOfK); }

TEST(ShapeSearch, FindsARemainderOfN) { ExpectItIsFound(HasRemainderOfN); }

TEST(ShapeSearch, FindsOneTypeAndLayout) { ExpectItIsFound(HasTypeAndLayout); }

TEST(ShapeSearch, FindsACornerOfLargeShapes) { ExpectItIsFound(IsTallAndDeep); }

TEST(ShapeSearch, FindsAFlagWithASize) { ExpectItIsFound(IsSkinnyWithGelu); }

TEST(ShapeSearch, ReportsNothingBetweenEquallyFastCompilers) {
  uint32_t alarms = 0;
  const uint32_t searches = 5 * SearchesToTry();
  for (uint32_t seed = 0; seed < searches; ++seed) {
    const ShapeSearchResult result = Simulate([](const MatmulShape&) { return 1; }, seed);
    alarms += !result.Passed();
    EXPECT_GT(result.timed, 250);
    EXPECT_LE(result.seconds, 120);
  }
  std::cout << alarms << " alarms in " << searches << " searches\n";
  EXPECT_LE(50 * alarms, searches);
}

TEST(ShapeSearch, SaysWhatTheLosersShareAndShrinksTheRest) {
  const ShapeSearchResult result = Simulate(SlowerIn(HasTypeAndLayout), 1);
  ASSERT_EQ(result.findings.size(), 1);
  const ShapeFinding& finding = result.findings[0];
  EXPECT_EQ(finding.pattern.Describe(),
            "dtype is bf16 and transpose_a is true and transpose_b is true");
  EXPECT_NEAR(finding.small.result.ratio->value, 1.2, 0.05);
  EXPECT_LT(finding.small.result.base_ns, 10'000);
}

// Prints in how many searches it holds, and fails unless it does in two of three.
void ExpectMostly(const PlantedRatio& planted,
                  const std::function<bool(const std::vector<ShapeFinding>&)>& holds) {
  uint32_t count = 0;
  for (uint32_t seed = 0; seed < SearchesToTry(); ++seed) {
    const ShapeSearchResult result = Simulate(planted, seed);
    count += holds(result.findings);
    if (!holds(result.findings))
      std::cout << "not with seed " << seed << ":\n" << ShapeSearchText(result);
  }
  std::cout << "in " << count << " of " << SearchesToTry() << " searches\n";
  EXPECT_GE(3 * count, 2 * SearchesToTry());
}

TEST(ShapeSearch, TellsTwoRegionsApart) {
  ExpectMostly(
      [](const MatmulShape& s) { return IsInBandOfK(s) ? 1.3 : (HasTypeAndLayout(s) ? 1.2 : 1); },
      [](const std::vector<ShapeFinding>& found) {
        return found.size() == 2 && IsInBandOfK(MatmulOf(found[0].small)) &&
               HasTypeAndLayout(MatmulOf(found[1].small)) && !IsInBandOfK(MatmulOf(found[1].small));
      });
}

TEST(ShapeSearch, MovesTowardsTheLargestLoss) {
  // The loss grows with k, and passes 40% only beyond 12288.
  ExpectMostly(
      [](const MatmulShape& s) { return HasTypeAndLayout(s) ? 1.1 + 0.4 * s.k / 16384 : 1; },
      [](const std::vector<ShapeFinding>& found) {
        return !found.empty() && found[0].original.result.ratio->value > 1.4;
      });
}

TEST(ShapeSearch, ALossEverywhereIsOneFinding) {
  const ShapeSearchResult result = Simulate([](const MatmulShape&) { return 1.2; }, 1);
  ASSERT_EQ(result.findings.size(), 1) << ShapeSearchText(result);
  EXPECT_EQ(result.findings[0].pattern.Describe(), "any matmul");
}

TEST(ShapeSearch, EqualCodeLeavesTheBudgetToRareChanges) {
  const auto is_rare = [](const MatmulShape& s) { return HasTypeAndLayout(s) && s.bias_gelu; };
  const ShapeSearchResult result =
      Simulate([&](const MatmulShape& s) { return is_rare(s) ? 1.2 : kHasEqualCode; }, 1);
  ASSERT_EQ(result.findings.size(), 1) << ShapeSearchText(result);
  EXPECT_TRUE(is_rare(MatmulOf(result.findings[0].small)));
  EXPECT_GT(result.equal, 600);
}

TEST(ShapeSearch, AWrongResultComesFirstAndIsShrunkToo) {
  const ShapeSearchResult result = Simulate(
      [](const MatmulShape& s) {
        return HasRemainderOfN(s) ? kIsWrong : (IsInBandOfK(s) ? 1.2 : 1);
      },
      1);
  ASSERT_EQ(result.findings.size(), 2) << ShapeSearchText(result);
  EXPECT_EQ(result.findings[0].small.result.verdict, Verdict::kFailed);
  EXPECT_EQ(result.findings[0].small.shape.name, "matmul_1x72x64_f16");
  EXPECT_EQ(result.findings[1].small.result.verdict, Verdict::kRegressed);
}

TEST(ShapeSearch, WithoutADeviceItStopsAndDoesNotPass) {
  const ShapeSearchResult result = Simulate([](const MatmulShape&) { return kHasNoDevice; }, 1);
  EXPECT_THAT(result.problems,
              testing::ElementsAre(testing::HasSubstr("no shape could be compared")));
  EXPECT_EQ(result.not_compared, 8);
}

}  // namespace
}  // namespace gridmark
