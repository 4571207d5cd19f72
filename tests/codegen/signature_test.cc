// Arguments and results of unusual kinds: unsigned and narrow integers, and given destinations.
#include "absl/strings/str_replace.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

std::tuple<bool, double, double> RangeOf(const CompiledModel& model, int index) {
  const Buffer& buffer = model.program().executable.buffers[index];
  return {buffer.is_unsigned, buffer.min, buffer.max};
}

class SignatureTest : public testing::TestWithParam<const char*> {
 protected:
  static CompiledModel Expect(const std::string& mlir, const Arrays& inputs,
                              const Arrays& expected) {
    CompiledModel model = CompiledModel::Compile(mlir, {.target = GetParam()}).value();
    ExpectOutputs(model, inputs, expected);
    return model;
  }
};

INSTANTIATE_TEST_SUITE_P(Targets, SignatureTest, testing::Values("cpu", "sm_80"),
                         [](const auto& info) { return info.param; });

TEST_P(SignatureTest, SignedAndUnsignedIntegersKeepTheirMeaning) {
  const CompiledModel model = Expect(R"(
    func.func @f(%u: tensor<2xui8>, %s: tensor<2xsi16>) -> (tensor<2xf32>, tensor<2xui16>) {
      %x = builtin.unrealized_conversion_cast %u : tensor<2xui8> to tensor<2xi8>
      %c = "tosa.const"() {values = dense<[200, 1]> : tensor<2xui8>} : () -> tensor<2xui8>
      %y = tensor.bitcast %c : tensor<2xui8> to tensor<2xi8>
      %sum = arith.addi %x, %y : tensor<2xi8>
      %real = arith.uitofp %sum : tensor<2xi8> to tensor<2xf32>
      %same = tensor.bitcast %s : tensor<2xsi16> to tensor<2xui16>
      return %real, %same : tensor<2xf32>, tensor<2xui16>
    })",
                                     {{50, 127}, {3, 4}}, {{250, 128}, {3, 4}});
  EXPECT_THAT(RangeOf(model, 0), FieldsAre(true, 0, 255));
  EXPECT_THAT(RangeOf(model, 1), FieldsAre(false, -128, 127));
  EXPECT_TRUE(model.program().executable.buffers[3].is_unsigned);
}

TEST_P(SignatureTest, NarrowIntegersWrapAtTheirOwnWidth) {
  const CompiledModel model =
      Expect(R"(
    func.func @f(%s: tensor<3xi4>, %u: tensor<3xui4>) -> (tensor<3xi4>, tensor<3xui4>, tensor<3xf32>) {
      %c = arith.constant dense<[1, -2, 7]> : tensor<3xi4>
      %x = tensor.bitcast %u : tensor<3xui4> to tensor<3xi4>
      %sum = arith.addi %s, %c : tensor<3xi4>
      %more = arith.addi %x, %c : tensor<3xi4>
      %r = tensor.bitcast %more : tensor<3xi4> to tensor<3xui4>
      %real = arith.uitofp %s : tensor<3xi4> to tensor<3xf32>
      return %sum, %r, %real : tensor<3xi4>, tensor<3xui4>, tensor<3xf32>
    })",
             {{7, -7, -1}, {15, 1, 2}}, {{-8, 7, 6}, {0, 15, 9}, {7, 9, 15}});
  EXPECT_THAT(RangeOf(model, 0), FieldsAre(false, -8, 7));
  EXPECT_THAT(RangeOf(model, 1), FieldsAre(true, 0, 15));
  EXPECT_THAT(model.program().notes, ElementsAre(HasSubstr("i4 as i8")));
}

TEST_P(SignatureTest, NarrowIntegersAreMultipliedAndLookedUp) {
  Expect(R"(
    func.func @f(%a: tensor<2x2xi4>, %codes: memref<2xi2>) -> (tensor<2x2xi32>, i12) {
      %z = arith.constant dense<0> : tensor<2x2xi32>
      %r = linalg.matmul ins(%a, %a : tensor<2x2xi4>, tensor<2x2xi4>) outs(%z : tensor<2x2xi32>) -> tensor<2x2xi32>
      %table = arith.constant dense<[5, 6, -2000, 8]> : tensor<4xi12>
      %c1 = arith.constant 1 : index
      %code = memref.load %codes[%c1] : memref<2xi2>
      %i = arith.index_castui %code : i2 to index
      %found = tensor.extract %table[%i] : tensor<4xi12>
      return %r, %found : tensor<2x2xi32>, i12
    })",
         {{-8, 1, 2, 7}, {0, -2}}, {{66, -1, -2, 51}, {-2000}});
}

constexpr char kDestination[] = R"(
  func.func @f(%x: tensor<2xf32>, %out: DESTINATION) RESULT {
    %y = arith.negf %x : tensor<2xf32>
    END
  })";

std::string EndingIn(const char* destination, const char* result, const char* end) {
  return absl::StrReplaceAll(kDestination,
                             {{"DESTINATION", destination}, {"RESULT", result}, {"END", end}});
}

TEST_P(SignatureTest, AResultMayBeMaterializedInAnArgument) {
  const std::string endings[] = {EndingIn("tensor<2xf32>", "-> tensor<2xf32>", R"(
        %r = bufferization.materialize_in_destination %y in %out : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
        return %r : tensor<2xf32>)"),
                                 EndingIn("tensor<2xf32>", "", R"(
        %r = bufferization.materialize_in_destination %y in %out : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
        return)"),
                                 EndingIn("memref<2xf32>", "", R"(
        bufferization.materialize_in_destination %y in restrict writable %out : (tensor<2xf32>, memref<2xf32>) -> ()
        return)"),
                                 EndingIn("memref<2xf32>", "", R"(
        %t = bufferization.to_tensor %out restrict : memref<2xf32> to tensor<2xf32>
        %r = bufferization.materialize_in_destination %y in %t : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
        return)")};
  for (const std::string& mlir : endings) {
    SCOPED_TRACE(mlir);
    const CompiledModel model = Expect(mlir, {{1, 2}, {8, 9}}, {{-1, -2}});
    EXPECT_EQ(model.program().executable.launches.size(), 1);
  }
}

TEST(EncodingTest, SparseTensorsAreRefusedAndOtherEncodingsIgnored) {
  constexpr char kNegate[] = R"(func.func @f(%x: tensor<2xf32>) -> tensor<2xf32, ENCODING> {
      %y = tensor.cast %x : tensor<2xf32> to tensor<2xf32, ENCODING>
      %r = arith.negf %y : tensor<2xf32, ENCODING>
      return %r : tensor<2xf32, ENCODING>
    })";
  const auto compile = [&](const char* encoding) {
    return CompiledModel::Compile(absl::StrReplaceAll(kNegate, {{"ENCODING", encoding}}),
                                  {.target = "cpu"});
  };
  EXPECT_THAT(ErrorOf(compile("#sparse_tensor.encoding<{map = (i) -> (i : compressed)}>")),
              AllOf(HasSubstr("model.mlir:2:"), HasSubstr("sparse tensors are not supported")));
  EXPECT_EQ(compile("\"blocked\"").value().Run({{1, 2}}).value(), (Arrays{{-1, -2}}));
}

}  // namespace
}  // namespace gridmark
