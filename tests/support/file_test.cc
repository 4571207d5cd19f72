#include "support/file.h"

#include <sys/stat.h>

#include "tests/testing/testing.h"

namespace gridmark {
namespace {

using ::testing::HasSubstr;

TEST(FileTest, AtomicWriteReplacesAndLeavesNoDraft) {
  const ScratchDir dir;
  const auto path = dir.Write("a/b.txt", "old");
  GM_ASSERT_OK(WriteFileAtomically(path, "new"));
  EXPECT_EQ(ReadFile(path).value(), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path() / "a"), {}), 1);
}

TEST(FileTest, AtomicWriteLeavesAPipeInPlace) {
  const ScratchDir dir;
  const auto path = dir.path() / "pipe";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT(WriteFileAtomically(path, "new").ToString(), HasSubstr("not a file"));
  EXPECT_TRUE(is_fifo(path));
}

TEST(FileTest, ErrorsNameThePath) {
  const ScratchDir dir;
  EXPECT_THAT(ErrorOf(ReadFile(dir.path() / "absent")), HasSubstr("absent: No such file"));
  EXPECT_THAT(ErrorOf(ReadFile(dir.path())), HasSubstr("Is a directory"));
}

TEST(FileTest, RefusesMoreThanTheLimit) {
  const ScratchDir dir;
  GM_ASSERT_OK(ReadFile(dir.Write("four", "1234"), 4));
  EXPECT_THAT(ErrorOf(ReadFile(dir.Write("five", "12345"), 4)), HasSubstr("limit of 4 bytes"));
  EXPECT_THAT(ErrorOf(ReadFile("/dev/zero", 1000)), HasSubstr("limit"));
}

TEST(FileTest, TempDirIsRemovedWithItsContent) {
  std::filesystem::path file;
  {
    const ScratchDir dir;
    file = dir.Write("x", "");
    ASSERT_TRUE(exists(file));
  }
  EXPECT_FALSE(exists(file.parent_path()));
}

}  // namespace
}  // namespace gridmark
