#include "runners/timing/measure.h"

#include "runners/results_table.h"
#include "tests/testing/testing.h"

namespace gridmark {
namespace {

using testing::Each;
using testing::ElementsAre;

// A device on a fake clock. A kernel takes half its time if its own data is in the cache.
class FakeDriver : public Driver, public Timer {
 public:
  Contender Kernel(char name, double cold_ns) {
    const auto run = [=, this] {
      now_ns += std::exchange(cached, name) == name ? cold_ns / 2 : cold_ns;
      return Log(name);
    };
    return {{{{name}, run}}, [this] { return Log('r'); }};
  }

  Measurement Run(const std::vector<Contender>& contenders, const MeasureSettings& settings) {
    return Measure(*this, contenders, settings, [this] { return now_ns * 1e-9; }).value();
  }

  absl::Status FlushCache() override {
    cached = 0;
    now_ns += 1e6;
    return Log('f');
  }
  absl::Status Time(Prepare prepare, const Work& work) override {
    GM_RETURN_IF_ERROR(prepare());
    const double start = now_ns;
    GM_RETURN_IF_ERROR(Enqueue(work));
    samples_.push_back({.span_ns = now_ns - start});
    return absl::OkStatus();
  }
  absl::StatusOr<std::vector<Sample>> Collect() override { return std::exchange(samples_, {}); }
  std::optional<Conditions> ReadConditions() override { return conditions(); }
  absl::StatusOr<Work> Fuse(const Work& work) override { return work; }
  Timer& GetTimer() override { return *this; }

  std::string Method() const override { return "fake"; }
  std::string Description() const override { return "fake"; }
  absl::StatusOr<int64_t> FreeBytes() override { return Unused(); }
  absl::StatusOr<DeviceMemory> Allocate(int64_t) override { return Unused(); }
  absl::Span<std::byte> Staging() override { return {}; }
  absl::Status Upload(DeviceAddress, const void*, int64_t) override { return Unused(); }
  absl::Status Download(void*, DeviceAddress, int64_t) override { return Unused(); }
  absl::Status Copy(DeviceAddress, DeviceAddress, int64_t) override { return Unused(); }
  absl::Status Fill(DeviceAddress, uint8_t, int64_t) override { return Unused(); }
  absl::Status Synchronize() override { return Unused(); }
  absl::StatusOr<Work> Load(const Executable&, const std::filesystem::path&,
                            absl::Span<const DeviceAddress>) override {
    return Unused();
  }

  double now_ns = 0;
  char cached = 0;
  std::string log;
  std::function<std::optional<Conditions>()> conditions = [] { return std::nullopt; };

 private:
  static absl::Status Unused() { return absl::UnimplementedError("measuring does not need this"); }

  absl::Status Log(char event) {
    log += event;
    return absl::OkStatus();
  }

  std::vector<Sample> samples_;
};

TEST(Measure, InterleavesAndRestoresThenFlushesOutsideTheTimedSpan) {
  FakeDriver driver;
  const Measurement result = driver.Run({driver.Kernel('A', 4e5), driver.Kernel('B', 6e5)}, {});
  EXPECT_THAT(driver.log, testing::MatchesRegex("rr(rfArfB)+"));
  EXPECT_THAT(result.contenders.at(0).samples_ns, Each(4e5));
  EXPECT_THAT(result.contenders.at(1).samples_ns, Each(6e5));
  EXPECT_FALSE(result.noisy);
}

TEST(Measure, AWarmCacheHoldsEachContendersOwnData) {
  FakeDriver driver;
  const Measurement result =
      driver.Run({driver.Kernel('A', 4e5), driver.Kernel('B', 6e5)}, {.cache = CacheState::kWarm});
  EXPECT_THAT(result.contenders.at(0).samples_ns, Each(2e5));
  EXPECT_THAT(result.contenders.at(1).samples_ns, Each(3e5));
}

TEST(Measure, ReportsTheTimePerRepetition) {
  FakeDriver driver;
  const Measurement result = driver.Run({driver.Kernel('A', 8e5)}, {.repeat_count = 4});
  EXPECT_THAT(driver.log, testing::MatchesRegex("r(rfAAAA)+"));
  EXPECT_THAT(result.contenders.at(0).samples_ns, Each(5e5));
}

TEST(Measure, ACardThatStaysSlowKeepsItsSamplesAndSaysSo) {
  FakeDriver driver;
  int readings = 0;
  driver.conditions = [&] {
    return ++readings == 2 ? Conditions{900, 1980, {}, 88, 1, {"software_thermal"}}
                           : Conditions{1400, 1980, {}, 70, 0, {"power_cap"}};
  };
  const Measurement result =
      driver.Run({driver.Kernel('A', 1e7)}, {.rules = {.target_error = -1, .max_samples = 40}});
  EXPECT_EQ(result.contenders.at(0).samples_ns.size(), 40);
  EXPECT_GT(readings, 2);
  EXPECT_EQ(result.conditions->sm_clock_mhz, 900);
  EXPECT_EQ(result.conditions->temperature_c, 88);
  EXPECT_EQ(result.conditions->other_processes, 1);
  EXPECT_THAT(result.conditions->throttle_reasons, ElementsAre("power_cap", "software_thermal"));
}

TEST(ResultsTable, ShowsTimesSpeedsAndEachReasonOnce) {
  const Record skipped = {
      .status = RecordStatus::kSkipped, .error = "no GPU", .device = {.name = "a100"}};
  EXPECT_EQ(ResultsTable({{.name = "gemm",
                           .time_ns = {{28600, 28570, 28640}},
                           .noisy = true,
                           .throttled = true,
                           .flops_per_second = 506.8e12,
                           .baseline = {{.name = "cublas", .time_ns = {{.median = 14300}}}}},
                          {.name = "bad", .status = RecordStatus::kCrash, .error = "one\ntwo\x1b"},
                          skipped,
                          skipped}),
            "case  status                    time   +/-  TFLOP/s         baseline  speed\n"
            "gemm  ok, noisy, throttled  28.60 us  0.1%      507  cublas 14.30 us  0.50x\n"
            "bad   crash\n\n"
            "bad: one\n    two \n"
            "2 runs skipped on a100: no GPU\n"
            "1 ok, 1 crash, 2 skipped\n");
}

TEST(ResultsTable, ShowsAWideIntervalOfTheBaseline) {
  const Record record = {.time_ns = {{1000, 990, 1010}},
                         .baseline = {{.name = "pytorch", .time_ns = {{6000, 4200, 7800}}}}};
  EXPECT_THAT(ResultsTable({record}), testing::HasSubstr("pytorch 6.000 us +/- 30%"));
}

}  // namespace
}  // namespace gridmark
