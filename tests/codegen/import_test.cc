// MLIR files as people have them: tosa, loops, dynamic sizes, timing calls and missing weights.
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

absl::StatusOr<CompiledModel> Compile(const std::string& mlir, ModelFile file = {},
                                      const char* target = "cpu") {
  const ScratchDir dir;
  file.path = dir.Write("model.mlir", mlir);
  return CompiledModel::Compile(Model{.source = file}, {.target = target});
}

TEST(ImportTest, TosaIsLoweredAndItsClockIsDropped) {
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model, Compile(R"(
    func.func private @rtclock() -> f64
    func.func @kernel(%a: tensor<2x3xf32>, %b: tensor<1x3xf32>) -> tensor<2x1xf32> {
      %start = call @rtclock() : () -> f64
      %s = tosa.add %a, %b : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
      %r = tosa.reduce_sum %s {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x1xf32>
      vector.print %start : f64
      return %r : tensor<2x1xf32>
    })"));
  EXPECT_EQ(model.Run({{1, 2, 3, 4, 5, 6}, {10, 20, 30}}).value(), (Arrays{{66, 75}}));
  EXPECT_THAT(model.program().notes, ElementsAre(HasSubstr("@rtclock, vector.print")));
}

constexpr char kDynamic[] = R"(
  func.func @f(%a: tensor<?x?xf32>, %b: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0.0 : f32
    %m = tensor.dim %a, %c0 : tensor<?x?xf32>
    %e = tensor.empty(%m) : tensor<?x2xf32>
    %z = linalg.fill ins(%zero : f32) outs(%e : tensor<?x2xf32>) -> tensor<?x2xf32>
    %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x2xf32>) outs(%z : tensor<?x2xf32>) -> tensor<?x2xf32>
    return %r : tensor<?x2xf32>
  })";

TEST(ImportTest, DimsBindDynamicSizes) {
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model,
                          Compile(kDynamic, {.dims = {{"arg0_0", 1}, {"dim0", 3}, {"dim1", 3}}}));
  EXPECT_EQ(model.Run({{1, 2, 3}, {1, 0, 0, 1, 1, 1}}).value(), (Arrays{{4, 5}}));
  EXPECT_THAT(ErrorOf(Compile(kDynamic, {.dims = {{"arg0_0", 1}}})),
              AllOf(HasSubstr("model.mlir:2"), HasSubstr("arg0_1=N"), HasSubstr("arg1_0=N")));
  EXPECT_THAT(ErrorOf(Compile(kDynamic, {.dims = {{"arg0_2", 1}}})), HasSubstr("'arg0_2'"));
  EXPECT_THAT(ErrorOf(Compile(kDynamic, {.dims = {{"dim0", 4}, {"dim1", 3}}})),
              HasSubstr("with the given dims"));
}

constexpr char kWeights[] = R"(
  func.func @f(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
    %splat = arith.constant dense<0.5> : tensor<4x4xf32>
    %start = arith.constant dense<1.0> : tensor<2x4xf32>
    %elided = arith.constant dense_resource<__elided__> : tensor<2x4xf32>
    %p = linalg.matmul ins(%x, %splat : tensor<2x4xf32>, tensor<4x4xf32>) outs(%start : tensor<2x4xf32>) -> tensor<2x4xf32>
    %root = math.sqrt %elided : tensor<2x4xf32>
    %scaled = arith.mulf %p, %start : tensor<2x4xf32>
    %r = arith.addf %scaled, %root : tensor<2x4xf32>
    return %r : tensor<2x4xf32>
  })";

TEST(ImportTest, WeightsBecomeRandomButAccumulatorsAndScalesStay) {
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model, Compile(kWeights));
  EXPECT_THAT(model.program().notes,
              ElementsAre(HasSubstr("elided (1)"), HasSubstr("one value (1)")));
  EXPECT_GT(model.program().executable.buffers[1].min, 0);
  EXPECT_EQ(model.Run({Array(8, 1), Array(8, 9), Array(16, 2)}).value(), Arrays{Array(8, 12)});
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel kept, Compile(kWeights, {.random_weights = false}));
  EXPECT_EQ(kept.Run({Array(8, 1), Array(8, 9)}).value(), Arrays{Array(8, 6)});
}

class LoopsTest : public testing::TestWithParam<const char*> {
 protected:
  // Returns the schedule of the last kernel.
  static std::string Expect(const std::string& mlir, const Arrays& inputs, const Arrays& expected) {
    const CompiledModel model = Compile(mlir, {}, GetParam()).value();
    ExpectOutputs(model, inputs, expected);
    EXPECT_THAT(model.program().notes, IsEmpty());
    return model.kernels().back().schedule;
  }
};

INSTANTIATE_TEST_SUITE_P(Targets, LoopsTest, testing::Values("cpu", "sm_80", "gfx942"),
                         [](const auto& info) { return info.param; });

TEST_P(LoopsTest, IndependentIterationsRunInParallelWithTheirOwnTemporaries) {
  EXPECT_THAT(Expect(R"(
    func.func @f(%x: memref<3x2xf32>, %y: memref<3xf32>) {
      %zero = arith.constant 0.0 : f32
      %sum = memref.alloc() : memref<f32>
      affine.for %i = 0 to 3 {
        affine.store %zero, %sum[] : memref<f32>
        affine.for %j = 0 to 2 {
          %v = affine.load %x[%i, %j] : memref<3x2xf32>
          %old = affine.load %sum[] : memref<f32>
          %new = arith.addf %old, %v : f32
          affine.store %new, %sum[] : memref<f32>
        }
        %total = affine.load %sum[] : memref<f32>
        affine.store %total, %y[%i] : memref<3xf32>
      }
      return
    })",
                     {{1, 2, 3, 4, 5, 6}, {0, 0, 0}}, {{3, 7, 11}}),
              HasSubstr("parallel over [3]"));
}

TEST_P(LoopsTest, DependentIterationsKeepTheirOrder) {
  EXPECT_THAT(Expect(R"(
    func.func @f(%x: memref<4xf32>) {
      affine.for %i = 1 to 4 {
        %before = affine.load %x[%i - 1] : memref<4xf32>
        %own = affine.load %x[%i] : memref<4xf32>
        %sum = arith.addf %before, %own : f32
        affine.store %sum, %x[%i] : memref<4xf32>
      }
      return
    })",
                     {{1, 2, 3, 4}}, {{1, 3, 6, 10}}),
              HasSubstr("parallel over []"));
}

TEST_P(LoopsTest, ALoopMayYieldAScalarThatPlacesASlice) {
  Expect(R"(
    func.func @f(%x: tensor<5xf32>, %steps: tensor<2xi64>) -> tensor<2xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %start = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %c0) -> index {
        %step = tensor.extract %steps[%i] : tensor<2xi64>
        %n = arith.index_cast %step : i64 to index
        %next = arith.addi %sum, %n : index
        scf.yield %next : index
      }
      %r = tensor.extract_slice %x[%start] [2] [1] : tensor<5xf32> to tensor<2xf32>
      return %r : tensor<2xf32>
    })",
         {{10, 11, 12, 13, 14}, {1, 2}}, {{13, 14}});
}

TEST_P(LoopsTest, ALoopMayCarryNewTensorsAndSwapThem) {
  // Fibonacci's rule, in a loop that is unrolled and in one that is too long for that.
  for (const int steps : {5, 70}) {
    Array x = {0, 2};
    Array y = {1, -1};
    for (int i = 0; i < steps; ++i) x = std::exchange(y, {x[0] + y[0], x[1] + y[1]});
    Expect(absl::StrCat(R"(
      func.func @f(%a: tensor<2xf64>, %b: tensor<2xf64>) -> (tensor<2xf64>, tensor<2xf64>) {
        %c0 = arith.constant 0 : i32
        %c1 = arith.constant 1 : i32
        %n = arith.constant )",
                        steps, R"( : i32
        %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a, %y = %b) -> (tensor<2xf64>, tensor<2xf64>) : i32 {
          %sum = arith.addf %x, %y : tensor<2xf64>
          scf.yield %y, %sum : tensor<2xf64>, tensor<2xf64>
        }
        return %r#0, %r#1 : tensor<2xf64>, tensor<2xf64>
      })"),
           {{0, 2}, {1, -1}}, {x, y});
  }
}

TEST_P(LoopsTest, TiledLinalgOpsRun) {
  Expect(R"(
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %e = tensor.empty() : tensor<4xf32>
      %r = scf.forall (%i) = (0) to (4) step (2) shared_outs(%out = %e) -> tensor<4xf32> {
        %part = tensor.extract_slice %x[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
        %to = tensor.extract_slice %out[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
        %twice = linalg.add ins(%part, %part : tensor<2xf32>, tensor<2xf32>) outs(%to : tensor<2xf32>) -> tensor<2xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %twice into %out[%i] [2] [1] : tensor<2xf32> into tensor<4xf32>
        }
      }
      return %r : tensor<4xf32>
    })",
         {{1, 2, 3, 4}}, {{2, 4, 6, 8}});
}

}  // namespace
}  // namespace gridmark
