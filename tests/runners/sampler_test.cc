#include "runners/timing/sampler.h"

#include <cmath>
#include <random>

#include "definitions/time_summary.h"
#include "runners/case_runner.h"
#include "runners/drivers/cuda/kernel_trace.h"
#include "runners/drivers/cuda/support_kernels.h"
#include "tests/testing/testing.h"

namespace gridmark {
namespace {

// Samples a kernel whose time is a function of a fake clock, which only the kernel advances.
class SamplerTest : public testing::Test {
 protected:
  Sampling Run(const std::function<double()>& kernel_ns, const SamplingRules& rules = {}) {
    const auto take = [&](int rounds, bool) {
      std::vector<double> samples(rounds);
      for (double& sample : samples) now += (sample = kernel_ns()) * 1e-9;
      return std::vector<std::vector<double>>{samples};
    };
    return SampleUntilPrecise(rules, take, [this] { return now; }).value();
  }

  double Noise(double deviation) { return std::normal_distribution(1.0, deviation)(random); }

  double now = 0;
  std::mt19937 random{1};
};

TEST_F(SamplerTest, ASteadyKernelStopsAtTheMinimumTime) {
  const Sampling sampling = Run([] { return 100e3; });
  EXPECT_TRUE(sampling.converged);
  EXPECT_NEAR(sampling.samples[0].size(), 500, 2);
  EXPECT_LT(now, 0.06);
}

TEST_F(SamplerTest, AStepInTheClockIsFollowedForAWholeCycle) {
  // The clock is 0.8% slower in every other tenth of a second.
  const auto hunting = [&] { return (std::fmod(now, 0.2) < 0.1 ? 500e3 : 504e3) * Noise(0.002); };
  for (const double start : {0.06, 0.075, 0.16, 0.175}) {
    now = start;
    const Sampling sampling = Run(hunting);
    EXPECT_TRUE(sampling.converged);
    EXPECT_NEAR(Summarize(sampling.samples[0]).median, 502e3, 600) << start;
    EXPECT_NEAR(now - start, 0.21, 0.01) << start;
  }
}

TEST_F(SamplerTest, ANoisyKernelIsSampledUntilTheTargetIsMet) {
  const Sampling sampling = Run([&] { return 1e6 * Noise(0.03); });
  const TimeSummary time = Summarize(sampling.samples[0]);
  EXPECT_TRUE(sampling.converged);
  EXPECT_GT(sampling.samples[0].size(), 100);
  EXPECT_LE(RelativeError(time), 0.005);
  EXPECT_NEAR(time.median, 1e6, 1e4);
}

TEST_F(SamplerTest, ACaseTimesTheSameFirstOrLast) {
  const auto warming_up = [&] { return 100e3 * (1 + 0.5 * std::exp(-now / 0.02)) * Noise(0.003); };
  const Sampling first = Run(warming_up);
  const Sampling last = Run(warming_up);
  EXPECT_NEAR(Summarize(first.samples[0]).median / Summarize(last.samples[0]).median, 1, 0.003);
  EXPECT_GT(first.warmup_rounds, 5 * last.warmup_rounds);
}

TEST_F(SamplerTest, ALimitEndsWhatDoesNotConverge) {
  const Sampling scattered = Run([&] { return 1e3 * Noise(0.2); });
  EXPECT_FALSE(scattered.converged);
  EXPECT_EQ(scattered.samples[0].size(), 1000);

  now = 0;
  EXPECT_FALSE(Run([&] { return 2e6 * (1 + 5 * now); }).converged);
  EXPECT_NEAR(now, 1.25, 0.15);
}

TEST_F(SamplerTest, AVeryLongKernelRunsOnceMoreThanTheMinimum) {
  EXPECT_EQ(Run([] { return 10e9; }).samples[0].size(), 5);
  EXPECT_NEAR(now, 60, 1e-6);
}

TEST(RulesOf, ADefaultGivesWayToAStatedLimit) {
  EXPECT_EQ(RulesOf({.max_samples = 2}).min_samples, 2);
  EXPECT_EQ(RulesOf({.min_samples = 5000}).max_samples, 5000);
  EXPECT_EQ(RulesOf({.min_time_s = 3}).max_time_s, 3);
  EXPECT_EQ(RulesOf({.target_error = 0.1}).target_error, 0.1);
}

TEST(Summarize, GivesTheUsualMedianOfDistinctSamples) {
  EXPECT_EQ(Summarize({7}).median, 7);
  EXPECT_EQ(Summarize({9, 1, 5}).median, 5);
  EXPECT_EQ(Summarize({1000, 1, 4, 6}).median, 5);
}

TEST(Summarize, DoesNotJumpByATickOfTheClock) {
  const auto median = [](int low) {
    std::vector<double> samples(100, 2080);
    std::fill_n(samples.begin(), low, 2048);
    return Summarize(samples).median;
  };
  EXPECT_EQ(median(49), 2064.32);
  EXPECT_EQ(median(51), 2063.68);
}

TEST_F(SamplerTest, TheIntervalHoldsTheTrueMedianNineteenTimesInTwenty) {
  int held = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> samples(40);
    for (double& sample : samples) sample = 1e4 * std::exp(Noise(1) - 1);
    const TimeSummary time = Summarize(samples);
    held += time.ci_low <= 1e4 && 1e4 <= time.ci_high;
  }
  EXPECT_NEAR(held, 1920, 45);
}

TEST(KernelTrace, ASampleSpansItsOwnKernelsOnly) {
  const std::vector<TracedKernel> trace = {
      {"b", 9100, 9741},   {"reference", 10, 900},       {kGateKernel, 1000, 5000},
      {"a", 8000, 9000},   {kFlushKernel, 5000, 7000},   {kGateKernel, 20000, 90000},
      {"a", 95000, 95063}, {kClockKernel, 99000, 150000}};
  GM_ASSERT_OK_AND_ASSIGN(const std::vector<Sample> samples, SamplesFromTrace(trace, 2));
  EXPECT_EQ(samples[0].span_ns, 1741);
  EXPECT_EQ(samples[0].parts.at(0).ns, 1000);
  EXPECT_EQ(samples[0].parts.at(1).ns, 640);
  EXPECT_EQ(samples[1].span_ns, 64);
  EXPECT_EQ(ErrorOf(SamplesFromTrace(trace, 3)), "CUPTI reported 2 of 3 samples");
  EXPECT_EQ(ErrorOf(SamplesFromTrace({{"a", 0, 0}}, 0)), "CUPTI has no timestamps for a");
}

TEST(BusySampleTest, CountsOverlapOnceAndGapsOnlyWithinAGraph) {
  const auto busy = [](std::vector<TracedKernel> trace) {
    return BusySample(std::move(trace))->span_ns;
  };
  EXPECT_EQ(busy({{"b", 9000, 9320, 2}, {"a", 1000, 1640, 1}}), 960);
  EXPECT_EQ(busy({{"a", 1000, 1640, 1}, {"b", 1320, 1960, 2}, {"c", 1400, 1500, 3}}), 960);
  EXPECT_EQ(busy({{"a", 1000, 1320, 1}, {"b", 1640, 1960, 1}}), 960);
}

}  // namespace
}  // namespace gridmark
