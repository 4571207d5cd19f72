// What the runner does for files of kernels, which may have no reference.
#include "definitions/parameter_layout.h"
#include "runners/interleave.h"
#include "tests/runners/test_bundle.h"

namespace gridmark {
namespace {

TestCase& AddWithoutReference(TestBundle& bundle, const std::string& name,
                              const std::string& kernel, int64_t parameter = 0) {
  TestCase& test = bundle.Add(name, kernel, parameter);
  test.generation.binary_hash = absl::StrCat(kernel, parameter);
  Reference& reference = test.program().reference;
  reference.executable = test.program().executable;
  reference.kind = ReferenceKind::kNone;
  reference.checks[0].partial = true;
  return test;
}

// The new side's run records, by name.
std::map<std::string, Record> RunAgainst(const TestBundle& base, const TestBundle& next) {
  std::map<std::string, Record> records;
  const auto drop = [](const Record&, bool) { return absl::OkStatus(); };
  const auto keep = [&](const Record& record, bool) {
    if (record.kind == RecordKind::kRun) records[record.name] = record;
    return absl::OkStatus();
  };
  EXPECT_EQ(RunInterleaved(ReadBundle(base.Write()).value(), ReadBundle(next.Write()).value(), {},
                           {drop}, {keep}),
            absl::OkStatus());
  return records;
}

TEST(KernelFileTest, AloneItIsTimedButNotVerified) {
  TestBundle bundle;
  AddWithoutReference(bundle, "plain", "twice");
  AddWithoutReference(bundle, "unsteady", "overwrite_input");
  AddWithoutReference(bundle, "stray", "stray_write", TestBundle::kElements);
  const std::vector<Record> records = bundle.Run();
  EXPECT_THAT(Outcomes(records),
              testing::ElementsAre("plain: ok", "unsteady: ok", "stray: wrong_result"));
  EXPECT_FALSE(records[0].verified);
  EXPECT_TRUE(records[0].time_ns.has_value());
  EXPECT_EQ(records[0].check->reference, "none");
  EXPECT_THAT(records[0].check->unchecked, testing::HasSubstr("no reference"));
  EXPECT_THAT(records[1].check->unchecked, testing::HasSubstr("differ from run to run"));
}

TEST(KernelFileTest, IsHeldAgainstTheBaseBuild) {
  TestBundle base;
  TestBundle next;
  const auto add = [&](const char* name, const char* before, const char* after) {
    AddWithoutReference(base, name, before, 5);
    AddWithoutReference(next, name, after, 5);
  };
  add("right", "twice", "spin");
  add("wrong", "twice", "one_wrong");
  add("same_gap", "one_unwritten", "one_unwritten");
  add("new_gap", "twice", "one_unwritten");
  add("filled_gap", "one_unwritten", "twice");
  add("unsteady_base", "overwrite_input", "twice");
  std::map<std::string, Record> records = RunAgainst(base, next);
  for (const char* name : {"right", "same_gap"}) {
    EXPECT_TRUE(records[name].verified) << name << ": " << records[name].error;
    EXPECT_EQ(records[name].check->reference, "base");
  }
  EXPECT_EQ(records["same_gap"].error_norms->elements, TestBundle::kElements - 1);
  EXPECT_THAT(records["wrong"].error, testing::StartsWith("against the base build, 1 of 128"));
  EXPECT_FALSE(IsFlaky(records["wrong"]));
  EXPECT_THAT(records["new_gap"].error, testing::HasSubstr("at [0, 5], was never written"));
  EXPECT_THAT(records["filled_gap"].error, testing::HasSubstr("should be left alone"));
  EXPECT_EQ(records["unsteady_base"].status, RecordStatus::kOk);
  EXPECT_THAT(records["unsteady_base"].check->unchecked, testing::StartsWith("in the base build"));
}

TEST(KernelFileTest, IntegersMayBeLeftUnwrittenToo) {
  TestBundle bundle;
  for (const char* kernel : {"one_unwritten_i32", "copy_i32"}) {
    TestCase& test = AddWithoutReference(bundle, kernel, "one_unwritten_i32", 9);
    TestBundle::ChangeBoth(
        test, [](Executable& e) { e.buffers[0].type = e.buffers[1].type = ElementType::kI32; });
    test.program().reference.kind = ReferenceKind::kDeclared;
    test.program().executable.launches[0].kernel = kernel;
  }
  const std::vector<Record> records = bundle.Run();
  EXPECT_TRUE(records[0].verified) << records[0].error;
  EXPECT_EQ(records[0].check->reference, "declared");
  EXPECT_EQ(records[1].status, RecordStatus::kWrongResult);
}

TEST(KernelFileTest, AnInputComesFromItsFile) {
  TestBundle bundle;
  TestCase& test = bundle.Add("stored", "copy");
  const float value = 1000;
  bundle.AddFile(test, "values", {reinterpret_cast<const char*>(&value), sizeof value});
  test.program().executable.buffers[0].file = "values";
  // The reference doubles what the kernel only copies.
  EXPECT_THAT(bundle.Run().at(0).error, testing::HasSubstr("is 1000 and should be 2000"));
}

TEST(KernelFileTest, WithoutALaunchItIsSkipped) {
  TestBundle bundle;
  Program& program = bundle.Add("only_compiled", "twice").program();
  program.compile_only = true;
  program.reference = {};
  program.executable.launches[0].grid = {};
  EXPECT_EQ(bundle.Run().at(0).skip_reason, kSkipNoLaunch);
}

TEST(KernelFileTest, StructsAreLaidOutAsInC) {
  // (short, struct { char; float*; int; }, int)
  const Launch launch = {.arguments = {{.scalar = Scalar{2}},
                                       {.scalar = Scalar{1}, .member_offset = 0},
                                       {.member_offset = 8},
                                       {.scalar = Scalar{4}, .member_offset = 16},
                                       {.scalar = Scalar{4}}}};
  std::vector<std::pair<int, int>> places;
  for (const ParameterLayout& p : LayOutParameters(launch)) places.emplace_back(p.offset, p.bytes);
  EXPECT_EQ(places, (std::vector<std::pair<int, int>>{{0, 2}, {8, 24}, {32, 4}}));
}

}  // namespace
}  // namespace gridmark
