// The vendors' schedule spaces, without compiling anything.
#include "codegen/nvidia/nvidia_schedules.h"
#include "codegen/plan/schedule_space.h"
#include "definitions/option_table.h"
#include "tests/testing/testing.h"

namespace gridmark::codegen {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr MatmulProblem kLarge = {.m = 4096, .n = 4096, .k = 4096};

absl::StatusOr<std::vector<MatmulSchedule>> Rank(const Hardware& hardware,
                                                 const MatmulProblem& problem,
                                                 const CompileOptions& options = {}) {
  ScheduleLog log;
  return CreateScheduleSpace(hardware, problem.type, options)->RankMatmul(problem, options, log);
}

const Hardware& Gpu(const char* target) { return *FindHardware(target, ""); }

TEST(ScheduleTest, TheLogHasTheFiguresOfNvidiasWorkedExample) {
  const auto space = CreateWgmmaSpace(Gpu("sm_90a"), kLarge.type, Costs());
  ScheduleLog log(/*enabled=*/true);
  log.Begin("large");
  GM_ASSERT_OK(space->RankMatmul(kLarge, {}, log));
  EXPECT_THAT(
      log.text(),
      AllOf(testing::StartsWith("large\n  1. wgmma "),
            HasSubstr(". wgmma 128x256x64, 4 stages: 343099 cycles\n"),
            HasSubstr("rejected wgmma 256x256x64: tile_n must be a multiple of 16 up to 208\n")));

  const std::string once = log.text();
  log.Begin("large");
  GM_ASSERT_OK(space->RankMatmul(kLarge, {}, log));
  EXPECT_EQ(log.text(), once);
}

TEST(ScheduleTest, TheCpusWorkedExample) {
  const Hardware avx2(*FindTarget("cpu"), {.vector_bytes = 32, .vector_registers = 16});
  EXPECT_EQ(Rank(avx2, {.m = 1000, .n = 1000, .k = 1000})->front().ToString(),
            "vector 252x256x250");
}

TEST(ScheduleTest, AttentionThatDoesNotFitIsLoggedWithItsSize) {
  ScheduleLog log(/*enabled=*/true);
  log.Begin("attention");
  const std::vector<AttentionSchedule> ranked =
      CreateScheduleSpace(Gpu("gfx942"), ElementType::kF16, {})
          ->RankAttention({.queries = 1024, .keys = 1024, .depth = 256, .width = 256}, log);
  ASSERT_FALSE(ranked.empty());
  EXPECT_EQ(ranked.front().ToString(), "mfma, 64 queries by 64 keys, 2 stages, keys in 8 parts");
  // 128 keys and as many values, each of 512 bytes. The queries move on to registers.
  EXPECT_THAT(
      log.text(),
      HasSubstr("rejected mfma, 64 queries by 128 keys, 2 stages, keys in 4 parts: it needs "
                "131072 bytes of shared memory, and there are 65536\n"));
}

// Tuning stores a schedule as its options, and must get the same one back.
TEST(ScheduleTest, EachSchedulesOptionsGiveJustThatSchedule) {
  for (const TargetSpec& target : AllTargets()) {
    const Hardware& hardware = *FindHardware(target.name, HostCpuLevel());
    GM_ASSERT_OK_AND_ASSIGN(const auto ranked, Rank(hardware, {.m = 700, .n = 900, .k = 300}));
    for (const MatmulSchedule& schedule : ranked) {
      const CompileOptions options = WithSchedule({}, schedule.ToOptions());
      ASSERT_EQ(Rank(hardware, {.m = 700, .n = 900, .k = 300}, options).value(),
                std::vector{schedule})
          << target.name << " " << schedule.ToString();
    }
  }
}

TEST(ScheduleTest, AnOptionThatBreaksALimitIsRefusedWithThatLimit) {
  EXPECT_EQ(ErrorOf(Rank(Gpu("sm_80"), kLarge, {.style = MatmulStyle::kPingPong})),
            "no mma.sync schedule for f16 on sm_80 fits the options: this style or cluster needs "
            "wgmma");
  EXPECT_THAT(ErrorOf(Rank(Gpu("gfx942"), kLarge, {.tile_k = 16})),
              HasSubstr("tile_k must be a power of two from 32 to 256"));
  EXPECT_THAT(ErrorOf(Rank(Gpu("sm_90a"), kLarge, {.tile_m = 128, .tile_n = 256, .stages = 5})),
              HasSubstr("it needs 278816 bytes of shared memory, and there are 232448"));
}

TEST(ScheduleTest, ARowWithOtherFiguresGetsSchedulesThatFitThem) {
  TargetSpec small = *FindTarget("sm_80");
  const CompileOptions large_tile = {.tile_m = 128, .tile_n = 256, .tile_k = 64};
  EXPECT_THAT(Rank(Hardware(small), kLarge, large_tile)->front().ToString(), HasSubstr("3 stages"));
  small.gpu.shared_bytes = 110 << 10;
  EXPECT_THAT(Rank(Hardware(small), kLarge, large_tile)->front().ToString(), HasSubstr("2 stages"));
  small.gpu.matrix_types.clear();
  EXPECT_THAT(Rank(Hardware(small), kLarge)->front().ToString(),
              AllOf(HasSubstr("fma "), Not(HasSubstr("mma"))));
}

}  // namespace
}  // namespace gridmark::codegen
