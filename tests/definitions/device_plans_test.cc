#include "definitions/device_plans.h"

#include "tests/testing/testing.h"

namespace gridmark {
namespace {

TEST(DevicePlansTest, LimitsHoldWhatDiffersFromTheTarget) {
  const auto suffix = [](const DeviceSpec& device, const char* target) {
    return VariantSuffix(LimitsFor(device, target));
  };
  EXPECT_EQ(suffix({.target = "sm_90a", .multiprocessors = 132}, "sm_90a"), " (typical device)");
  EXPECT_EQ(suffix({.target = "sm_90a", .multiprocessors = 114}, "sm_90a"),
            " (114 multiprocessors)");
  EXPECT_EQ(suffix({.target = "sm_90a", .multiprocessors = 114}, "sm_80"), " (typical device)");
  EXPECT_EQ(suffix({.target = "sm_90a", .multiprocessors = 60}, "sm_80"), " (60 multiprocessors)");
  EXPECT_EQ(suffix({.target = "sm_120"}, "sm_100"), " (170 multiprocessors, 99 KiB)");
  EXPECT_EQ(suffix({.target = "sm_80", .generic = true}, "sm_80"), " (99 KiB)");
  EXPECT_EQ(suffix({.target = "sm_90a", .matrix_instructions = "hopper"}, "sm_90a"),
            " (typical device)");
  EXPECT_EQ(suffix({.target = "sm_90a", .matrix_instructions = "ampere"}, "sm_90a"),
            " (matrix ampere)");
  EXPECT_EQ(suffix({.target = "gfx1100", .lanes = 64}, "gfx1100"), " (64 lanes)");
}

TEST(DevicePlansTest, WideWavefrontsOfRdnaHaveNoMatrixInstructions) {
  const TargetSpec row = WithLimits(*FindTarget("gfx1201"), {.lanes = 64});
  EXPECT_EQ(row.llvm_features, "+wavefrontsize64");
  EXPECT_EQ(row.gpu.matrix_path, MatmulPath::kFma);
}

std::string Refusal(const char* target, KernelStatistics kernel, Launch launch,
                    const DeviceLimits& limits = {}) {
  kernel.name = launch.kernel = "k";
  const Program program{.executable = {.launches = {launch}}};
  return ErrorOf(CheckLaunchLimits(program, {.kernels = {kernel}}, target, limits));
}

TEST(DevicePlansTest, AKernelThatCannotLaunchIsRefusedWithTheFigures) {
  EXPECT_EQ(Refusal("sm_86", {.shared_bytes = 101376}, {.shared_bytes = 100000}), "");
  EXPECT_EQ(Refusal("sm_86", {.shared_bytes = 101377}, {.shared_bytes = 100000}),
            "the kernel 'k' cannot launch: it needs 101377 bytes of shared memory, and sm_86 has "
            "101376 for a block");
  // The statistics of a cubin for Hopper count the system's kibibyte.
  EXPECT_EQ(Refusal("sm_90a", {.shared_bytes = 233472}, {.shared_bytes = 232000}), "");
  EXPECT_EQ(Refusal("sm_80", {.registers = 64}, {.block = {1024, 1, 1}}), "");
  EXPECT_THAT(
      Refusal("sm_80", {.registers = 65}, {.block = {32, 32, 1}}),
      testing::HasSubstr("73728 registers (65 for each of 1024 threads), and sm_80 has 65536"));
  EXPECT_THAT(Refusal("gfx942", {.registers = 128}, {.block = {512, 1, 1}}, {.registers = 32768}),
              testing::HasSubstr("and the device has 32768"));
  EXPECT_THAT(Refusal("gfx942", {}, {.block = {64, 32, 1}}), testing::HasSubstr("2048 threads"));
}

}  // namespace
}  // namespace gridmark
