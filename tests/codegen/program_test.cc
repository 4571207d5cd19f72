// What the compiler says about a model besides its code: buffers, checks, work and binaries.
#include "definitions/target_table.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using enum ElementType;

TEST(ProgramTest, EveryTargetBuildsALargeMatmulOnItsBestPathWithoutSpills) {
  for (const TargetSpec& target : AllTargets()) {
    const CompiledModel model =
        CompileShape(MatmulShape{.m = 4096, .n = 4096, .k = 4096}, target.name);
    ASSERT_EQ(model.kernels().size(), 1) << target.name;
    EXPECT_THAT(
        model.kernels()[0].schedule,
        StartsWith(target.backend == Backend::kCpu ? "vector" : PathName(target.gpu.matrix_path)));
    EXPECT_EQ(model.kernels()[0].spill_bytes, 0) << target.name;
    EXPECT_EQ(model.kernels()[0].registers > 64, target.backend != Backend::kCpu) << target.name;
    EXPECT_THAT(model.file(model.program().executable.binary), StartsWith("\177ELF"));
  }
}

TEST(ProgramTest, HopperUsesWgmmaAndTmaForEveryType) {
  for (const ElementType type : {kF16, kBF16, kF32, kI8}) {
    const CompiledModel model =
        CompileShape(MatmulShape{1, 2560, 2560, 2560, type, type == kI8 ? kI32 : type}, "sm_90a",
                     {.math = Math::kTf32});
    EXPECT_THAT(model.file("kernels.ptx"),
                AllOf(HasSubstr("wgmma.mma_async"), HasSubstr("cp.async.bulk.tensor.2d.shared"),
                      HasSubstr("cp.async.bulk.tensor.2d.global"), Not(HasSubstr("mma.sync"))));
    EXPECT_EQ(model.kernels().back().spill_bytes, 0);
    // setmaxnreg hands on registers that the launch must already hold, or it waits forever.
    EXPECT_EQ(model.kernels().back().registers, 168);
    EXPECT_THAT(model.file("reference/kernels.ptx"), Not(HasSubstr("mma")));
  }
}

TEST(ProgramTest, TensorMapsMeetTheDriversRules) {
  for (const MatmulShape& shape :
       {MatmulShape{3, 35, 8457, 77}, MatmulShape{1, 1, 8, 8, kF16, kF32},
        MatmulShape{2, 200, 264, 136, kBF16, kBF16, true, true}}) {
    const CompiledModel model = CompileShape(shape, "sm_90a", {.split_k = 1});
    const Executable& executable = model.program().executable;
    int maps = 0;
    for (const KernelArgument& argument : executable.launches.back().arguments) {
      if (!argument.tensor_map) continue;
      ++maps;
      const TensorMap& map = *argument.tensor_map;
      const Buffer& buffer = executable.buffers[argument.buffer];
      EXPECT_EQ(argument.byte_offset % 16, 0);
      for (const int64_t stride : map.byte_strides) EXPECT_EQ(stride % 16, 0);
      EXPECT_EQ(map.box[0] * ByteWidth(buffer.type), map.swizzle_bytes);
      EXPECT_LE(map.box[1], 256);
      EXPECT_EQ(map.dims.back() * map.byte_strides.back(), buffer.ByteSize());
    }
    EXPECT_GE(maps, 2);
  }
}

TEST(ProgramTest, AmdCodeObjectsAreVersionFiveAndUseMfma) {
  const CompiledModel model = CompileShape(MatmulShape{.m = 512, .n = 512, .k = 512}, "gfx942");
  const std::string& elf = model.file("kernels.hsaco");
  EXPECT_EQ(elf[7], 64);  // The ABI of AMD's HSA,
  EXPECT_EQ(elf[8], 3);   // in its numbering for code object version 5,
  EXPECT_EQ(elf[16], 3);  // as a shared object.
  EXPECT_THAT(elf, HasSubstr("amdgcn-amd-amdhsa--gfx942"));
  EXPECT_THAT(model.Stage("kernels.s"),
              AllOf(HasSubstr("v_mfma_f32_16x16x16_f16"), HasSubstr("ds_read")));
}

TEST(ProgramTest, TheSameModelGivesTheSameBytes) {
  for (const char* target : {"sm_90a", "gfx942", "cpu"}) {
    const CompiledModel first = CompileShape(MatmulShape{.m = 70, .n = 50, .k = 30}, target);
    const std::string& binary = first.program().executable.binary;
    EXPECT_TRUE(first.file(binary) ==
                CompileShape(MatmulShape{.m = 70, .n = 50, .k = 30}, target).file(binary))
        << target;
  }
}

TEST(ProgramTest, WorkAndBaselineDescribeTheModel) {
  const MatmulShape shape{2, 24, 40, 56, kF32, kF32, true, false};
  const Program program =
      CompileShape(shape, "sm_80", {.repeat_count = 5, .math = Math::kTf32}).program();
  EXPECT_EQ(program.flops, 2 * 2 * 24 * 40 * 56);
  EXPECT_EQ(program.bytes, 4 * 2 * (24 * 56 + 56 * 40 + 24 * 40));
  EXPECT_EQ(program.precision, "tf32");
  EXPECT_EQ(program.repeat_count, 5);
  EXPECT_EQ(program.baseline.value().shape, shape);
  EXPECT_EQ(program.baseline->math, Math::kTf32);
  // The baseline must not get a faster precision than the kernel has.
  EXPECT_EQ(CompileShape(shape, "gfx90a", {.math = Math::kTf32}).program().baseline.value().math,
            Math::kExact);
}

TEST(ProgramTest, ASlowReferenceComputesASampleOfRows) {
  const MatmulShape shape{1, 4096, 512, 512, kF32, kF32};
  const CompiledModel model = CompileShape(shape, "cpu");
  const Reference& reference = model.program().reference;
  ASSERT_EQ(reference.checks.at(0).sampled_dim, 0);
  const Buffer& sample =
      *std::ranges::find(reference.executable.buffers, BufferRole::kSample, &Buffer::role);
  ASSERT_EQ(sample.ElementCount(), 1022);
  EXPECT_EQ(sample.max, 4095);

  std::mt19937 random(3);
  const Array a = SmallIntegers(4096 * 512, random), b = SmallIntegers(512 * 512, random);
  Array rows(sample.ElementCount());
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = 2 * i + 1;
  const Array sampled = model.RunReference({a, b, rows}).value()[0];
  const Array whole = model.Run({a, b}).value()[0];
  for (const double row : rows) {
    const int64_t first = row * 512;
    ASSERT_TRUE(std::equal(&whole[first], &whole[first + 512], &sampled[first])) << row;
  }
  EXPECT_TRUE(std::isnan(sampled[0]));
  EXPECT_EQ(CompileShape(shape, "sm_80").program().reference.checks.at(0).sampled_dim,
            std::nullopt);
}

TEST(ProgramTest, RolesAndRangesFollowFromUse) {
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model, CompiledModel::Compile(R"(
    func.func @f(%table: memref<5xf32>, %ids: memref<3xi32>, %x: memref<3xf32>, %sum: memref<3xf32>, %copy: memref<3xf32>) {
      linalg.map ins(%ids, %x, %sum : memref<3xi32>, memref<3xf32>, memref<3xf32>) outs(%sum : memref<3xf32>)
          (%id: i32, %v: f32, %old: f32, %unused: f32) {
        %i = arith.index_cast %id : i32 to index
        %t = memref.load %table[%i] : memref<5xf32>
        %l = math.log %v : f32
        %r = math.fma %t, %l, %old : f32
        linalg.yield %r : f32
      }
      linalg.copy ins(%sum : memref<3xf32>) outs(%copy : memref<3xf32>)
      return
    })",
                                                                            {.target = "cpu"}));
  const std::vector<Buffer>& buffers = model.program().executable.buffers;
  ASSERT_EQ(buffers.size(), 5);
  EXPECT_EQ(std::pair(buffers[0].min, buffers[0].max), std::pair(-1.0, 1.0));
  EXPECT_EQ(std::pair(buffers[1].min, buffers[1].max), std::pair(0.0, 4.0));
  EXPECT_GT(buffers[2].min, 0);
  EXPECT_EQ(buffers[2].role, BufferRole::kInput);
  EXPECT_EQ(buffers[3].role, BufferRole::kInOut);
  EXPECT_EQ(buffers[4].role, BufferRole::kOutput);
  EXPECT_EQ(model.program().baseline, std::nullopt);
}

TEST(ProgramTest, ASumMayBeLongerThanItsOperandsAndThan32Bits) {
  constexpr char kAllPairs[] = R"(
    !t = tensor<65536xf32>
    func.func @f(%x: !t, %y: !t) -> tensor<f32> {
      %zero = arith.constant dense<0.0> : tensor<f32>
      %r = linalg.generic {iterator_types = ["reduction", "reduction"], indexing_maps = [
          affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> ()>]}
          ins(%x, %y : !t, !t) outs(%zero : tensor<f32>) {
      ^bb0(%a: f32, %b: f32, %old: f32):
        %gap = arith.subf %a, %b : f32
        %sum = arith.addf %old, %gap : f32
        linalg.yield %sum : f32
      } -> tensor<f32>
      return %r : tensor<f32>
    })";
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model,
                          CompiledModel::Compile(kAllPairs, {.target = "sm_80"}));
  // It would take too long to emulate, so this looks for the loop's bound.
  EXPECT_THAT(model.Stage("-kernels.ll"), HasSubstr("4294967296"));
}

}  // namespace
}  // namespace gridmark
