// Each test breaks one invariant of a right graph, as a faulty step would.
#include "codegen/graph/verify_graph.h"

#include "codegen/compilers/front_end.h"
#include "codegen/internal/context.h"
#include "codegen/plan/form_groups.h"
#include "tests/testing/testing.h"

namespace gridmark::codegen {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// Node 0 is the exp, into a temporary. Node 1 sums that into the output, from 0.
constexpr char kModel[] = R"(
  func.func @f(%x: tensor<4x8xf32>) -> tensor<4xf32> {
    %zeros = arith.constant dense<0.0> : tensor<4xf32>
    %e = math.exp %x : tensor<4x8xf32>
    %s = linalg.reduce { arith.addf } ins(%e : tensor<4x8xf32>) outs(%zeros : tensor<4xf32>)
        dimensions = [1]
    return %s : tensor<4xf32>
  })";

class VerifyGraphTest : public testing::Test {
 protected:
  LoweredModel Lower() {
    const ScratchDir dir;
    StageDump no_dump({});
    const Model model{.source = ModelFile{.path = dir.Write("model.mlir", kModel)}};
    return LowerToGraph(*context_, model, {}, no_dump).value();
  }

  std::string ErrorAfter(function_ref<void(Graph&)> step) const {
    Graph graph = model_.simplified;
    step(graph);
    const absl::Status status = VerifyGraph(graph, model_.plain, "my-step");
    EXPECT_TRUE(status.ok() || absl::IsInternal(status));
    return ErrorOf(status);
  }

  // Of the sum's step.
  std::string ErrorAfterEditing(function_ref<void(Step&)> edit) const {
    return ErrorAfter([&](Graph& graph) { edit(graph.nodes[1].steps[0]); });
  }

  std::string ErrorAfterFusing(function_ref<void(std::vector<Group>&)> edit) const {
    std::vector<Group> groups = FormGroups(model_.simplified, [](ElementType) { return false; });
    edit(groups);
    return ErrorOf(VerifyGroups(model_.simplified, groups));
  }

  const std::unique_ptr<mlir::MLIRContext> context_ = CreateContext();
  const LoweredModel model_ = Lower();
};

TEST_F(VerifyGraphTest, AnErrorNamesTheStepTheNodeAndTheInvariant) {
  EXPECT_EQ(ErrorAfter([](Graph&) {}), "");
  EXPECT_THAT(ErrorAfterEditing([](Step& sum) { sum.operands[0].access->at.offset = 1; }),
              AllOf(StartsWith("internal error: the graph is broken after the step my-step: "
                               "node 1: an access leaves the 32 elements of temporary"),
                    HasSubstr("[8*i0 + i1 + 1]")));
}

TEST_F(VerifyGraphTest, NodesMustBeWellFormed) {
  EXPECT_THAT(ErrorAfter([](Graph& graph) { graph.nodes[0].steps.clear(); }),
              HasSubstr("node 0: it must have either steps or explicit loops"));
  EXPECT_THAT(ErrorAfter([](Graph& graph) { graph.nodes[0].steps.emplace_back(); }),
              HasSubstr("node 0: it is fused already"));
  EXPECT_THAT(ErrorAfter([](Graph& graph) { graph.nodes[0].Split(0, 4); }),
              HasSubstr("a loop has the extent 1"));
  EXPECT_THAT(ErrorAfter([](Graph& graph) { graph.nodes[0].loops.push_back({2, false}); }),
              HasSubstr("a position has 2 strides for 3 loops"));
  EXPECT_THAT(ErrorAfter([](Graph& graph) { graph.nodes[0].gathers = {99}; }),
              HasSubstr("there is no buffer 99"));
  EXPECT_THAT(ErrorAfterEditing([](Step& sum) { sum.results[0].buffer = -1; }),
              HasSubstr("there is no buffer -1"));
}

TEST_F(VerifyGraphTest, OperandsMustMatchTheBody) {
  EXPECT_THAT(ErrorAfterEditing([](Step& sum) { sum.operands.pop_back(); }),
              HasSubstr("do not match its body"));
  EXPECT_THAT(ErrorAfterEditing([](Step& sum) { sum.operands[0] = {}; }),
              HasSubstr("the body uses operand 0, which is missing"));
  EXPECT_THAT(ErrorAfterEditing([](Step& sum) { sum.operands[1].access = sum.results[0]; }),
              HasSubstr("operand 1 is both an element and a scalar"));
}

TEST_F(VerifyGraphTest, OnlyAPaddedReadMayLeaveItsBuffer) {
  const auto shift = [](Step& sum) -> Access& {
    Access& read = *sum.operands[0].access;
    read.at.offset = -1;
    return read;
  };
  const auto pad = [](const Step& sum, Access& access) {
    access.bounds = {{{-1, {0, 1}}, 8}};
    access.padding = sum.operands[1].scalar;
  };
  EXPECT_THAT(ErrorAfterEditing(shift), HasSubstr("an access leaves"));
  EXPECT_EQ(ErrorAfterEditing([&](Step& sum) { pad(sum, shift(sum)); }), "");
  EXPECT_THAT(ErrorAfterEditing([&](Step& sum) { shift(sum).bounds = {{{-1, {0, 1}}, 8}}; }),
              HasSubstr("needs both bounds and padding"));
  EXPECT_THAT(ErrorAfterEditing([&](Step& sum) { pad(sum, sum.results[0]); }),
              HasSubstr("the write to result0 has bounds"));
}

TEST_F(VerifyGraphTest, ResultsMoveWithTheParallelLoopsOnly) {
  EXPECT_THAT(ErrorAfterEditing([](Step& sum) { sum.results[0].at.strides[0] = 0; }),
              HasSubstr("result0 stays in place along the parallel loop i0"));
  EXPECT_THAT(ErrorAfter([](Graph& graph) { graph.nodes[0].loops[1].reduced = true; }),
              HasSubstr("moves with the reduced loop i1"));
  EXPECT_THAT(ErrorAfterEditing([](Step& sum) { sum.reduces = false; }),
              HasSubstr("disagree on whether it reduces"));
}

TEST_F(VerifyGraphTest, DataMustFlowFromTheInputsToTheOutputs) {
  EXPECT_THAT(ErrorAfter([](Graph& graph) { std::swap(graph.nodes[0], graph.nodes[1]); }),
              AllOf(HasSubstr("node 0: it reads temporary"), HasSubstr("nothing has written")));
  EXPECT_THAT(ErrorAfter([](Graph& graph) { graph.nodes.pop_back(); }),
              HasSubstr("nothing writes the output result0"));
  EXPECT_THAT(ErrorAfterEditing([](Step& sum) { sum.results[0].buffer = 0; }),
              HasSubstr("it writes arg0, which is read-only"));
  EXPECT_THAT(ErrorAfter([](Graph& graph) { graph.buffers[0].shape = {8, 4}; }),
              HasSubstr("the model's arg0 changed its role, type or shape"));
}

TEST_F(VerifyGraphTest, FusionMustKeepEachNodeAndItsValues) {
  using Groups = std::vector<Group>;
  EXPECT_EQ(ErrorAfterFusing([](const Groups& groups) { ASSERT_EQ(groups.size(), 1); }), "");
  EXPECT_THAT(ErrorAfterFusing([](Groups& groups) { groups[0].nodes.pop_back(); }),
              HasSubstr("after the step form-groups: node 1: it is in 0 groups"));
  EXPECT_THAT(ErrorAfterFusing([](Groups& groups) {
                groups[0].nest.steps[1].operands[0].access->at.strides = {1, 4};
              }),
              HasSubstr("group 0: it reads another element of temporary"));
  EXPECT_THAT(ErrorAfterFusing([](Groups& groups) { groups[0].nest.unstored.insert(1); }),
              HasSubstr("nothing writes the output result0"));
}

}  // namespace
}  // namespace gridmark::codegen
