#include <sys/resource.h>

#include <csignal>

#include "absl/strings/str_replace.h"
#include "definitions/record_reader.h"
#include "definitions/record_writer.h"
#include "support/json.h"
#include "tests/testing/testing.h"

namespace gridmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kLine[] =
    R"({"schema": 1, "kind": "run", "id": "a", "name": "tensor<4xf32> é", "status": "ok", )"
    R"("device": {"name": "h100"}, "samples_ns": [28610, 28590.5]})";

std::string Changed(absl::string_view from, absl::string_view to) {
  return absl::StrReplaceAll(kLine, {{from, to}}) + "\n";
}

std::vector<std::string> Ids(const std::filesystem::path& path) {
  const RecordFile file = ReadRecords(path).value();
  EXPECT_THAT(file.warnings, testing::IsEmpty());
  std::vector<std::string> ids(file.records.size());
  std::ranges::transform(file.records, ids.begin(), &Record::id);
  return ids;
}

TEST(RecordReader, NeedsOnlyTheFixedFields) {
  GM_ASSERT_OK_AND_ASSIGN(const RecordFile file, ParseRecords(kLine, "r"));
  EXPECT_EQ(DumpJson(file.records.at(0)),
            R"({"schema":1,"kind":"run","id":"a","name":"tensor<4xf32> é","status":"ok",)"
            R"("verified":false,"device":{"name":"h100"},"samples_ns":[28610,28590.5]})");
}

TEST(RecordReader, ReadsFilesAsPeopleSaveThem) {
  const ScratchDir dir;
  const std::string utf16 = Utf16(Changed("é", "") + Changed("é", ""));
  for (const std::string& text :
       {absl::StrCat(kLine, "\r\n", kLine, "\r\n"), absl::StrCat(kLine, "\r", kLine),
        absl::StrCat("\xEF\xBB\xBF", kLine, "\n\xEF\xBB\xBF", kLine, "\n"),
        absl::StrCat("\n  \n\t", kLine, " \n\n", kLine, "\n\n"), utf16,
        Changed("\"kind\"", "\"new\": [1], \"commit\": null, \"kind\"") + kLine}) {
    EXPECT_THAT(Ids(dir.Write("r.jsonl", text)), ElementsAre("a", "a")) << text;
  }
}

TEST(RecordReader, PassesOverWhatItCannotUseAndSaysSoOnce) {
  const std::string foreign = Changed("\"kind\"", "\"compiler\": \"gcc\", \"kind\"");
  GM_ASSERT_OK_AND_ASSIGN(
      const RecordFile file,
      ParseRecords(foreign + foreign + Changed("\"run\"", "\"power\"") + "{\"schema\": 1, \"k",
                   "r"));
  EXPECT_EQ(file.records.size(), 2);
  EXPECT_THAT(file.warnings, ElementsAre("r:1: ignored compiler: expected an object",
                                         "r:3: ignored a record of kind \"power\"",
                                         "r:4: ignored an unfinished last line"));
}

TEST(RecordReader, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {Changed("\"schema\": 1", "\"schema\": 2"), "the record has schema 2"},
      {Changed("\"id\": \"a\", ", ""), "'id' is missing"},
      {Changed("\"ok\"", "\"fine\""), "status: unknown value \"fine\""},
      {Changed("\"run\"", "\"Run\""), "kind: unknown value \"Run\""},
      {Changed("28610", "NaN"), "parse error at column"},
      {Changed("28610", "-1"), "samples_ns: a time is negative"},
      {Changed("28610", "\"28610\""), "samples_ns: type must be number"},
      {"{\"schema\": 1, \"ki\n", "parse error"},
      {"{\n", "expected one whole record on each line"},
      {"7\n", "expected an object"},
      {"{\"a\": " + std::string(100'000, '[') + "\n", "nested deeper"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(ErrorOf(ParseRecords(absl::StrCat(kLine, "\r\n", line, kLine), "r")),
                HasSubstr("r:2: " + cause));
  }
}

TEST(RecordReader, OnlyTheStartOfARecordIsTorn) {
  const std::string line = absl::StrReplaceAll(
      kLine, {{"\"kind\"", R"("x": [true, null, -1.5e+3, "\n\ud83d\ude00"], "kind")"}});
  for (size_t kept = 1; kept < line.size(); ++kept) {
    EXPECT_TRUE(IsTornRecord(line.substr(0, kept))) << kept;
    EXPECT_TRUE(IsTornRecord(line.substr(0, kept) + std::string(9, '\0'))) << kept;
  }
  EXPECT_TRUE(IsTornRecord(std::string(9, '\0')));
  EXPECT_THAT(ErrorOf(ParseRecords(absl::StrReplaceAll(kLine, {{"28610", "NaN"}}), "r")),
              HasSubstr("r:1: parse error"));
}

TEST(RecordWriter, AppendsCleanlyAfterAKillAtAnyByte) {
  const ScratchDir dir;
  const std::string line = kLine;
  for (size_t kept = 0; kept <= line.size(); kept += kept < 3 || kept > line.size() - 8 ? 1 : 7) {
    for (const std::string& before : {std::string(), line + "\n"}) {
      const std::filesystem::path path = dir.Write("r.jsonl", before + line.substr(0, kept));
      GM_ASSERT_OK_AND_ASSIGN(const auto writer, RecordWriter::Open(path));
      GM_ASSERT_OK(writer->Append({.id = "new"}));
      std::vector<std::string> expected(!before.empty() + (kept == line.size()), "a");
      expected.emplace_back("new");
      EXPECT_EQ(Ids(path), expected) << kept;
    }
  }
}

TEST(RecordWriter, LeavesOtherFilesAlone) {
  const ScratchDir dir;
  for (const char* content : {"schema = 1\n", "{\n \"runs\": []\n}", "{\"runs\": []}", "notes",
                              "{\"loss\": NaN}", "{'a': 1}"}) {
    const std::filesystem::path path = dir.Write("precious", content);
    EXPECT_THAT(ErrorOf(RecordWriter::Open(path)), HasSubstr("does not hold records"));
    EXPECT_EQ(ReadFile(path).value(), content);
  }
}

TEST(RecordWriter, LeavesNoPartOfALineWhenSpaceRunsOut) {
  const ScratchDir dir;
  const std::filesystem::path path = dir.path() / "new" / "r.jsonl";
  GM_ASSERT_OK_AND_ASSIGN(const auto writer, RecordWriter::Open(path));
  GM_ASSERT_OK(writer->Append({.id = "first"}));

  rlimit unlimited{};
  getrlimit(RLIMIT_FSIZE, &unlimited);
  const rlimit limited = {file_size(path) + 20, unlimited.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limited);
  const absl::Status status = writer->Append({.id = "lost"});
  setrlimit(RLIMIT_FSIZE, &unlimited);

  EXPECT_THAT(ErrorOf(status), HasSubstr("r.jsonl: cannot write"));
  EXPECT_THAT(Ids(path), ElementsAre("first"));
}

}  // namespace
}  // namespace gridmark
