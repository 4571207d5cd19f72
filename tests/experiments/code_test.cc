#include <cuda_occupancy.h>

#include "absl/strings/str_split.h"
#include "experiments/code/hot_loop.h"
#include "experiments/code/occupancy.h"
#include "tests/testing/testing.h"

namespace gridmark {
namespace {

using codegen::Flow;
using enum InstructionClass;

struct Card {
  int major;
  int minor;
  int threads;
  size_t shared_kib;
};

int WarpsByNvidia(const Card& card, int registers, int threads, size_t shared_bytes) {
  cudaOccDeviceProp device;
  device.computeMajor = card.major;
  device.computeMinor = card.minor;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = card.threads;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.warpSize = 32;
  device.numSms = 1;
  device.sharedMemPerBlock = 48 << 10;
  device.sharedMemPerMultiprocessor = card.shared_kib << 10;
  device.reservedSharedMemPerBlock = card.major >= 8 ? 1024 : 0;
  device.sharedMemPerBlockOptin = (card.shared_kib << 10) - device.reservedSharedMemPerBlock;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024;
  kernel.numRegs = registers;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = shared_bytes;
  const cudaOccDeviceState state;
  cudaOccResult result;
  EXPECT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads,
                                                    shared_bytes),
            CUDA_OCC_SUCCESS);
  return result.activeBlocksPerMultiprocessor * ((threads + 31) / 32);
}

TEST(Occupancy, AgreesWithNvidiasCalculator) {
  for (const Card& card :
       {Card{7, 5, 1024, 64}, Card{8, 0, 2048, 164}, Card{8, 6, 1536, 100}, Card{8, 9, 1536, 100},
        Card{9, 0, 2048, 228}, Card{10, 0, 2048, 228}, Card{12, 0, 1536, 100}}) {
    const std::string processor = absl::StrCat("sm_", card.major, card.minor);
    for (const int registers : {16, 32, 33, 41, 72, 100, 168, 169, 255}) {
      for (const int threads : {32, 96, 128, 200, 384, 1024}) {
        for (const int shared : {0, 100, 7'000, 32'768, 49'152, 60'000}) {
          const OccupancyQuery query = {.processor = processor,
                                        .lanes = 32,
                                        .registers = registers,
                                        .shared_bytes = shared,
                                        .block_threads = threads};
          ASSERT_EQ(OccupancyOf(query)->warps, WarpsByNvidia(card, registers, threads, shared))
              << processor << " " << registers << " " << threads << " " << shared;
        }
      }
    }
  }
}

TEST(Occupancy, ASmallGridLeavesMultiprocessorsPartlyEmpty) {
  const std::optional<Occupancy> occupancy = OccupancyOf({.processor = "sm_90",
                                                          .lanes = 32,
                                                          .registers = 32,
                                                          .block_threads = 128,
                                                          .blocks = 133,
                                                          .multiprocessors = 132});
  EXPECT_EQ(occupancy->warps, 8);
  EXPECT_EQ(occupancy->limit, "grid");
  EXPECT_FALSE(OccupancyOf({.processor = "sm_999", .lanes = 32}));
}

TEST(Classify, KnowsTheWidthOfArithmeticOnX86) {
  const auto bits = [](const char* text) {
    return Classify({.text = text}, Backend::kCpu).vector_bits;
  };
  EXPECT_EQ(bits("vfmadd213ps %zmm0, %zmm1, %zmm2"), 512);
  EXPECT_EQ(bits("vaddpd (%rax), %ymm1, %ymm2"), 256);
  EXPECT_EQ(bits("mulps %xmm0, %xmm1"), 128);
  EXPECT_EQ(bits("vmulss %xmm0, %xmm1, %xmm2"), 32);
  EXPECT_EQ(bits("vxorps %ymm0, %ymm0, %ymm0"), 0);
}

TEST(Classify, KnowsClassesWidthsAndProducts) {
  struct Row {
    Backend backend;
    const char* text;
    InstructionClass kind;
    int bytes = 0;
    double products = 0;
  };
  constexpr Backend kCuda = Backend::kCuda;
  constexpr Backend kHip = Backend::kHip;
  for (const Row& row : std::vector<Row>{
           {kCuda, "@!P0 LDG.E.128.CONSTANT R4, desc[UR4][R2.64]", kGlobalLoad, 16},
           {kCuda, "LDG.E.LTC128B.U16 R4, desc[UR4][R2.64]", kGlobalLoad, 2},
           {kCuda, "LDGSTS.E.BYPASS.128 [R1], desc[UR4][R2.64]", kAsyncCopy, 16},
           {kCuda, "UTMALDG.2D [UR8], [UR4]", kAsyncCopy},
           {kCuda, "LDGDEPBAR", kWait},
           {kCuda, "LDSM.16.MT88.4 R4, [R2]", kSharedLoad, 16},
           {kCuda, "@!PT LDS RZ, [RZ]", kWait},
           {kCuda, "STL.64 [R1+0x8], R2", kSpill, 8},
           {kCuda, "REDUX.SUM UR4, R2", kInteger},
           {kCuda, "HFMA2.MMA R2, R3, R4, R5", kFloat},
           {kCuda, "HMMA.16816.F32 R4, R8, R12, R4", kMatrix, 0, 16 * 8 * 16},
           {kCuda, "HGMMA.64x256x16.F32 R24, gdesc[UR4], R24", kMatrix, 0, 16 * 256 * 16},
           {kCuda, "BAR.SYNC.DEFER_BLOCKING 0x0", kBarrier},
           {kHip, "global_load_dwordx4 v[0:3], v[4:5], off", kGlobalLoad, 16},
           {kHip, "buffer_load_ushort v1, v2, s[4:7], 0 offen", kGlobalLoad, 2},
           {kHip, "buffer_load_dword v2, s[4:7], 0 offen lds", kAsyncCopy, 4},
           {kHip, "buffer_store_dword v1, off, s[0:3], 0 offset:4", kSpill, 4},
           {kHip, "ds_read2st64_b64 v[0:3], v4 offset1:1", kSharedLoad, 16},
           {kHip, "ds_read_u16 v0, v4", kSharedLoad, 2},
           {kHip, "v_mfma_f32_16x16x4_4b_f16 a[0:15], v[0:1], v[2:3], a[0:15]", kMatrix, 0,
            16 * 16 * 4 * 4},
           {kHip, "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[0:1]", kFloat},
           {kHip, "s_waitcnt vmcnt(0)", kWait}}) {
    const MachineOperation operation = Classify({.text = row.text}, row.backend);
    EXPECT_EQ(ClassName(operation.kind), ClassName(row.kind)) << row.text;
    EXPECT_EQ(operation.bytes, row.bytes) << row.text;
    EXPECT_EQ(operation.products, row.products) << row.text;
  }
}

// Instructions are separated by semicolons. "BRA 3" goes to the fourth, and may be guarded.
Disassembly Sass(absl::string_view text) {
  Disassembly listing;
  for (const absl::string_view line : absl::StrSplit(text, "; ")) {
    codegen::DecodedInstruction decoded = {.text = std::string(line),
                                           .flow = line == "EXIT" ? Flow::kEnd : Flow::kNext};
    if (const size_t at = line.find("BRA "); at != absl::string_view::npos) {
      decoded.flow = at == 0 ? Flow::kJump : Flow::kBranch;
      decoded.target = std::stoi(decoded.text.substr(at + 4)) - std::ssize(listing);
      decoded.text.resize(at + 3);
    }
    listing.push_back({std::make_shared<MachineOperation>(Classify(decoded, Backend::kCuda)),
                       static_cast<uint32_t>(listing.size())});
  }
  return listing;
}

TEST(HotLoop, IsTheInnerOneWithTheMatrixWork) {
  const HotLoop loop = FindHotLoop(Sass(
      "MOV; FADD; FADD; FADD; FADD; @P0 BRA 1; MOV; HMMA.1688; @P0 BRA 7; STG; @P1 BRA 6; EXIT"));
  EXPECT_TRUE(loop.is_loop);
  EXPECT_THAT(loop.instructions, testing::ElementsAre(7, 8));
  EXPECT_EQ(FindHotLoop(Sass("LDG; @P0 BRA 0; HMMA.1688; MOV; @P1 BRA 3; @P2 BRA 2; EXIT"))
                .inner_instructions,
            2);
}

// ptxas puts the retries of a wait after the kernel's end, so their branches back span everything.
TEST(HotLoop, TakesInItsWaitsWhereverTheyLie) {
  const HotLoop loop =
      FindHotLoop(Sass("MOV; SYNCS.TRYWAIT; @!P0 BRA 7; FFMA; @P1 BRA 1; STG; EXIT; SYNCS.TRYWAIT; "
                       "@!P0 BRA 7; BRA 3"));
  EXPECT_THAT(loop.instructions, testing::ElementsAre(1, 2, 3, 4, 7, 8, 9));
}

TEST(HotLoop, IsNoShortLoopThatIsSeldomEntered) {
  std::string text = "@P0 BRA 5; @P1 BRA 5; @P2 BRA 5; IMAD; @P3 BRA 3";
  for (int i = 0; i < 10; ++i) text += "; FFMA";
  const HotLoop loop = FindHotLoop(Sass(text + "; EXIT"));
  EXPECT_FALSE(loop.is_loop);
  EXPECT_EQ(loop.mix.Count(kFloat), 10);
}

TEST(Names, OnlyAConsistentRenamingIsNoChange) {
  const auto is_renaming = [](const char* other) {
    return DifferOnlyInNames(Sass("LDC R1, c[0x4][0x8]; MOV R2, 0x1; @P0 FADD R3, R1, -R2"),
                             Sass(other), Backend::kCuda);
  };
  EXPECT_TRUE(is_renaming("LDC R7, c[0x4][0x10]; MOV R1, 0x1; @P3 FADD R0, R7, -R1"));
  EXPECT_FALSE(is_renaming("LDC R1, c[0x4][0x8]; MOV R2, 0x1; @P0 FADD R3, R2, -R1"));
  EXPECT_FALSE(is_renaming("LDC R1, c[0x4][0x8]; MOV R2, 0x2; @P0 FADD R3, R1, -R2"));
  EXPECT_FALSE(is_renaming("LDC R1, c[0x0][0x8]; MOV R2, 0x1; @P0 FADD R3, R1, -R2"));
}

}  // namespace
}  // namespace gridmark
