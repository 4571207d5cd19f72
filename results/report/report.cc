#include "results/report/report.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_replace.h"
#include "results/history/leaderboard.h"
#include "results/report/analysis.h"
#include "results/report/internal/change_list.h"
#include "results/report/internal/explanations.h"
#include "results/report/internal/page_parts.h"
#include "results/report/internal/track.h"
#include "results/report/internal/trends.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/json.h"
#include "support/resources.h"

namespace gridmark {
namespace {

// For a year of 2,000 cases, either kind of chunk has about a megabyte.
constexpr size_t kRunsPerChunk = 20;
constexpr int kCommitsPerChunk = 64;
// With less detail than this, the page is one file.
constexpr size_t kMaxInlineBytes = 3 << 20;
constexpr char kDataFolder[] = "gridmark-data";

absl::StatusOr<std::string> PageFiles(std::initializer_list<const char*> names) {
  std::string text;
  for (const char* name : names) {
    GM_ASSIGN_OR_RETURN(const std::string part, ReadFile(ResourceDir("report") / name));
    text += part;
  }
  return text;
}

// The data that the page loads when it needs it. A little of it stays in the page. More goes into
// files, which are scripts because a page that was opened as a file may fetch nothing else. Their
// names start with a hash, so that an earlier page keeps its own until it is replaced.
class Chunks {
 public:
  explicit Chunks(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Returns its index.
  absl::StatusOr<size_t> Add(const Json& content) {
    bytes_ += waiting_.emplace_back(ScriptJson(content)).size();
    if (bytes_ > kMaxInlineBytes) GM_RETURN_IF_ERROR(WriteWaiting());
    return size() - 1;
  }

  size_t size() const { return files_.size() + waiting_.size(); }
  const std::vector<std::string>& files() const { return files_; }

  // The elements of those that stay in the page.
  std::string Elements() const {
    std::string elements;
    for (size_t i = 0; i < waiting_.size(); ++i) {
      absl::StrAppend(&elements, R"(<script type="application/json" id="chunk-)", i, "\">",
                      waiting_[i], "</script>\n");
    }
    return elements;
  }

  void RemoveThoseOfEarlierPages() const {
    static const RE2 kChunkName(R"((?:[0-9a-f]{16}-)?\d+\.js)");
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
      const std::string name = entry.path().filename();
      if (RE2::FullMatch(name, kChunkName) && std::ranges::count(files_, name) == 0)
        remove(entry.path(), ignored);
    }
  }

 private:
  absl::Status WriteWaiting() {
    for (const std::string& text : std::exchange(waiting_, {})) {
      const size_t index = files_.size();
      files_.push_back(absl::StrCat(Sha256Hex(text).substr(0, 16), "-", index, ".js"));
      GM_RETURN_IF_ERROR(WriteFileAtomically(
          folder_ / files_.back(), absl::StrCat("receiveChunk(", index, ",", text, ");\n")));
    }
    return absl::OkStatus();
  }

  std::filesystem::path folder_;
  size_t bytes_ = 0;
  std::vector<std::string> waiting_;
  std::vector<std::string> files_;
};

// Every point is there twice: with its run for that run's page, and with its commit for comparing
// two commits. Returns where the page finds each kind of chunk.
absl::StatusOr<Json> AddChunks(const Analysis& analysis, const std::vector<Trend>& trends,
                               const ReportOptions& options, Chunks& chunks) {
  Json index = {{"runs", {{"first", chunks.size()}, {"size", kRunsPerChunk}}}};
  for (size_t first = 0; first < analysis.runs.size(); first += kRunsPerChunk) {
    Json details = Json::array();
    for (const SeriesState& run : absl::MakeSpan(analysis.runs).subspan(first, kRunsPerChunk))
      details.push_back(DetailJson(analysis, run, options));
    GM_RETURN_IF_ERROR(chunks.Add(details).status());
  }
  index["commits"] = {{"first", chunks.size()}, {"size", kCommitsPerChunk}};
  const std::vector<Tracks> runs(analysis.runs.begin(), analysis.runs.end());
  for (int first = 0; first < std::ssize(analysis.history.commits); first += kCommitsPerChunk) {
    Json tracks = Json::array();
    for (const Tracks& run : runs) tracks.push_back(run.Between(first, first + kCommitsPerChunk));
    GM_RETURN_IF_ERROR(chunks.Add(tracks).status());
  }
  GM_ASSIGN_OR_RETURN(index["changes"], chunks.Add(ChangeListJson(analysis, /*only_open=*/false)));
  GM_ASSIGN_OR_RETURN(index["trends"], chunks.Add(TrendsJson(trends)));
  index["causes"] = chunks.size();
  for (const ExplainedRun& one : analysis.explained)
    GM_RETURN_IF_ERROR(chunks.Add(*one.explanation).status());
  index["files"] = chunks.files();
  return index;
}

}  // namespace

absl::StatusOr<HistoryDb> HistoryOfRecords(std::vector<Record> records) {
  std::set<std::string> seen;
  std::vector<Record*> waiting;  // Compilations belong with the runs that follow them.
  int number = 1;
  for (Record& record : records) {
    if (!record.commit.empty()) continue;
    waiting.push_back(&record);
    if (record.kind == RecordKind::kRun && !seen.insert(record.id).second) {
      seen = {record.id};
      ++number;
    }
    record.commit = absl::StrCat("run ", number);
    if (record.kind != RecordKind::kRun) continue;
    for (Record* earlier : std::exchange(waiting, {}))
      earlier->commit = absl::StrCat("run ", number);
  }
  std::vector<HistoryEntry> entries;
  for (const Record& record : records) {
    GM_ASSIGN_OR_RETURN(entries.emplace_back(), ToHistoryEntry(record));
  }
  GM_ASSIGN_OR_RETURN(HistoryDb db, HistoryDb::InMemory());
  std::vector<std::string> warnings;
  GM_RETURN_IF_ERROR(db.Add(entries, /*repository=*/{}, warnings).status());
  return db;
}

absl::Status WriteReport(const HistoryDb& db, const ReportOptions& options,
                         const std::filesystem::path& folder, std::vector<std::string>& warnings) {
  const std::string& url = options.commit_url;
  if (!url.empty() && !url.starts_with("https://") && !url.starts_with("http://")) {
    return BadInput("the address of commits must start with https:// or http://, unlike '", url,
                    "'");
  }
  Analysis analysis;
  GM_RETURN_IF_ERROR(Analyze(db, options, analysis, warnings));
  Json summary = SummaryJson(analysis, options, warnings);
  GM_ASSIGN_OR_RETURN(const std::vector<Board> boards, Leaderboards(db).Rank());
  summary["boards"] = BoardsJson(boards);
  const std::vector<Trend> trends = TrendsOf(analysis);
  summary["groups"] = GroupsJson(trends);
  summary["causes"] = ExplainedRunsJson(analysis);
  Chunks chunks(folder / kDataFolder);
  GM_ASSIGN_OR_RETURN(summary["chunks"], AddChunks(analysis, trends, options, chunks));

  GM_ASSIGN_OR_RETURN(const std::string page, PageFiles({"index.html"}));
  GM_ASSIGN_OR_RETURN(const std::string style, PageFiles({"style.css"}));
  GM_ASSIGN_OR_RETURN(const std::string library, PageFiles({"chart.min.js"}));
  GM_ASSIGN_OR_RETURN(
      const std::string script,
      PageFiles({"data.js",        "chunks.js",       "format.js",   "elements.js", "commits.js",
                 "charts.js",      "commit_chart.js", "changes.js",  "trends.js",   "overview.js",
                 "matrix.js",      "two_commits.js",  "by_model.js", "lists.js",    "roofline.js",
                 "case_charts.js", "case.js",         "cause.js",    "causes.js",   "workloads.js",
                 "main.js"}));
  const std::string elements = chunks.Elements();
  GM_RETURN_IF_ERROR(WriteFileAtomically(
      folder / "index.html", absl::StrReplaceAll(page, {{"/* style */", style},
                                                        {"/* summary */", ScriptJson(summary)},
                                                        {"<!-- chunks -->", elements},
                                                        {"/* library */", library},
                                                        {"/* script */", script}})));
  chunks.RemoveThoseOfEarlierPages();
  return absl::OkStatus();
}

}  // namespace gridmark
