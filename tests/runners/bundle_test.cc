#include "runners/bundle/bundle.h"

#include "support/json.h"
#include "tests/runners/test_bundle.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class BundleTest : public testing::Test {
 protected:
  std::string Refusal() const { return ErrorOf(RunBundleFolder(bundle.path())); }

  TestBundle bundle;
  TestCase& test = bundle.Add("one", "twice");
};

TEST_F(BundleTest, RunsAfterItIsMoved) {
  const fs::path moved = bundle.scratch().path() / "other name";
  fs::rename(bundle.Write(), moved);
  EXPECT_THAT(Outcomes(RunBundleFolder(moved / "manifest.json").value()), ElementsAre("one: ok"));
}

TEST_F(BundleTest, RefusesAManifestThatBreaksARule) {
  const Json sound =
      ParseJson(ReadFile(fs::path(bundle.Write()) / "manifest.json").value()).value();
  const std::string g = "/generations/0";
  const std::string e = g + "/program/executable";
  const std::string r = g + "/program/reference";
  const std::vector<std::tuple<std::string, Json, std::string>> cases = {
      {"/schema", 3, "it has schema 3, and this release reads 1 and 2"},
      {g + "/directory", "../one", "'../one' does not stay inside"},
      {g + "/directory", "/one", "does not stay inside"},
      {e + "/binary", "a/../../kernels.so", "does not stay inside"},
      {e + "/binary", "other.so", "'other.so' is not among its files"},
      {e + "/buffers/2/file", "/parameter", "does not stay inside"},
      {"/runs/0/input/files", {"../x"}, "does not stay inside"},
      {g + "/target", "sm_1", "knows no target 'sm_1'"},
      {g + "/program/repeat_count", 0, "repeat_count"},
      {e + "/buffers/0/shape", {-1}, "buffer 'in': its shape"},
      {e + "/buffers/0/shape", {int64_t{1} << 40, int64_t{1} << 40}, "too large"},
      {e + "/buffers/0/min", 5, "min is above max"},
      {e + "/buffers/0/type", "f8", "buffers: type: unknown value \"f8\""},
      {e + "/launches/0/grid/1", 0, "out of range"},
      {e + "/launches/0/arguments/0/buffer", 3, "there is no buffer 3"},
      {e + "/launches/0/arguments/0/byte_offset", 513, "outside 'in'"},
      {r + "/executable/buffers/1/shape", {3}, "its buffer 1 differs"},
      {r + "/checks", Json::array(), "does not check 'out'"},
      {r + "/checks/0/sampled_dim", 0, "the sample does not fit"},
      {g + "/program/baseline", MatmulBaseline{.shape = {.m = 1, .n = 1, .k = 1}},
       "does not fit its shape"},
      {"/runs/0/generation_id", "x", "there is no generation x"},
      {"/runs/0/execution/timeout_s", -1, "negative"},
      {"/runs/1", sound["runs"][0], "that of another run"}};
  for (const auto& [pointer, value, cause] : cases) {
    Json manifest = sound;
    manifest[Json::json_pointer(pointer)] = value;
    bundle.scratch().Write("bundle/manifest.json", DumpJson(manifest));
    EXPECT_THAT(Refusal(), testing::AllOf(HasSubstr("manifest.json: "), HasSubstr(cause)));
  }
  bundle.scratch().Write("bundle/manifest.json", DumpJson(sound, 1).substr(0, 200));
  EXPECT_THAT(Refusal(), HasSubstr("manifest.json: parse error at line"));
  fs::remove(bundle.path() / "manifest.json");
  EXPECT_THAT(Refusal(), HasSubstr("is not a bundle"));
}

TEST_F(BundleTest, RefusesFilesThatAreChangedMissingOrOutside) {
  bundle.Write();
  const fs::path file = bundle.path() / "one" / "kernels.so";
  const fs::path outside = bundle.scratch().path() / "bundle2";
  fs::copy(file.parent_path(), outside);

  fs::resize_file(file, 100);
  EXPECT_THAT(Refusal(), HasSubstr("one/kernels.so is damaged"));
  fs::remove(file);
  EXPECT_THAT(Refusal(), HasSubstr("one/kernels.so: No such file"));
  fs::create_symlink(outside / "kernels.so", file);
  EXPECT_THAT(Refusal(), HasSubstr("leads outside the bundle"));
  fs::remove_all(file.parent_path());
  fs::create_directory_symlink(outside, file.parent_path());
  EXPECT_THAT(Refusal(), HasSubstr("leads outside the bundle"));
}

TEST_F(BundleTest, RefusesInputFilesThatDoNotFit) {
  test.run.input = {.name = "mine", .kind = InputKind::kFiles};
  bundle.Write();
  EXPECT_THAT(Refusal(), HasSubstr("'mine' has no files"));
  test.run.input.files = {"in.bin"};
  bundle.scratch().Write("bundle/in.bin", "short");
  bundle.Write();
  EXPECT_THAT(Refusal(), HasSubstr("in.bin has 5 bytes, but 'in' takes 512"));
}

}  // namespace
}  // namespace gridmark
