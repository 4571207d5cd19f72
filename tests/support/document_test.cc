#include "support/document.h"

#include "support/csv.h"
#include "support/shell.h"
#include "support/spelling.h"
#include "support/subprocess.h"
#include "tests/testing/testing.h"

namespace gridmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(DocumentTest, KeepsTheOrderAndLinesOfTomlAndJson) {
  const ScratchDir dir;
  for (const auto& file :
       {dir.Write("a.toml", "\xEF\xBB\xBFz = 1\r\n\r\n[a]\r\nb = [2.0, 'x']\r\n"),
        dir.Write("a.JSON", "{\"z\": 1,\n\n\"a\": {\n\"b\": [2.0, \"x\"]}}")}) {
    GM_ASSERT_OK_AND_ASSIGN(const Node root, ReadDocument(file));
    EXPECT_EQ(root.children[0].key, "z");
    const Node& list = *root.Find("a")->Find("b");
    EXPECT_EQ(list.Where(), file.string() + ":4");
    EXPECT_EQ(list.children[0].Describe(), "2.0");
  }
  EXPECT_THAT(ErrorOf(ReadDocument(dir.Write("b.json", "{\"a\": 1,\n\"a\": 2}"))),
              HasSubstr("b.json:2: the key \"a\" is given twice"));
}

TEST(DocumentTest, DotsInStringsAndCommentsAreNoNesting) {
  const std::string dots(100, '.');
  GM_ASSERT_OK(ParseTomlDocument(absl::StrCat("# ", dots, "\na = \"\\\"", dots, "\"\nb = '''\n",
                                              dots, "''''\nc = '", dots, "'"),
                                 "x"));
}

TEST(DocumentTest, AnyLetterOutsideQuotesIsAnErrorAtItsLine) {
  for (const char* letter : {"é", "Ж", "の", "模"}) {
    EXPECT_THAT(ErrorOf(ParseTomlDocument(absl::StrCat("a = 1\n", letter, " = 2"), "s.toml")),
                testing::StartsWith("s.toml:2: "));
  }
}

TEST(DocumentTest, AQuotedStringReadsBackTheSame) {
  const std::string text = "a\"b\\c\n\x7f é";
  EXPECT_EQ(ParseTomlDocument("a = " + TomlString(text), "x")->Find("a")->text, text);
}

TEST(CsvTest, CountsLinesThroughQuotedCells) {
  CsvReader reader("\"a\"\"\nb\", c\n\nd,\n", ',');
  std::vector<std::string> cells;
  ASSERT_TRUE(reader.Next(cells).value());
  EXPECT_THAT(cells, ElementsAre("a\"\nb", "c"));
  ASSERT_TRUE(reader.Next(cells).value());
  EXPECT_THAT(cells, ElementsAre("d", ""));
  EXPECT_EQ(reader.line(), 4);
  EXPECT_FALSE(reader.Next(cells).value());
}

TEST(SpellingTest, GuessesOnlyWhatIsNear) {
  EXPECT_EQ(UnknownName("key", "Tgas", {"id", "tags"}),
            "unknown key 'Tgas'; did you mean 'tags'? (known: id, tags)");
  EXPECT_EQ(UnknownName("key", "colour", {"id", "tags"}, 1),
            "unknown key 'colour' (known: id and 1 more)");
}

TEST(ShellTest, WordsStayText) {
  const std::string command = ShellCommand({"printf", "[%s]", "it's", "$HOME; <x>", "", "a=b"});
  EXPECT_EQ(RunProcess({"sh", "-c", command})->out, "[it's][$HOME; <x>][][a=b]");
}

}  // namespace
}  // namespace gridmark
