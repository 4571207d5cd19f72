// The words and cells that all formats of `history changes` share.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "results/compare/internal/wording.h"
#include "results/history/history_changes.h"

namespace gridmark {

inline constexpr size_t kLongestSubject = 100;  // In bytes.

bool IsFullHash(const std::string& name);

// A full hash is cut to 12 digits, and any other name is kept.
std::string ShortCommit(const std::string& name);

const char* StateWord(ChangeState state);

// "Tile the loop (Author)", of a measured or an unmeasured commit.
template <typename AnyCommit>
std::string SubjectAndAuthor(const AnyCommit& commit) {
  return absl::StrCat(Shorten(commit.subject, kLongestSubject),
                      commit.author.empty() ? "" : " (" + commit.author + ")");
}

// The printed cells of one change, or of all at one commit that only undo one earlier commit.
struct ChangeRow {
  std::vector<const SeriesChange*> changes;
  std::string name;
  std::string before;
  std::string after;
  std::string size;
  std::string cause;
  std::string note;

  const SeriesChange& change() const { return *changes[0]; }
};

class ChangeWriter {
 public:
  ChangeWriter(const History& history, const HistoryChanges& found, bool in_nanoseconds)
      : history_(history), found_(found), in_nanoseconds_(in_nanoseconds) {}

  const Commit& CommitOf(const Point* point) const { return history_.commits[point->commit]; }
  std::string NameOf(const Point* point) const { return ShortCommit(CommitOf(point).name); }

  std::vector<ChangeRow> Rows() const;

  std::string Describe(const TwoModeSeries& modes) const;
  std::string Describe(const FlakySeries& flaky) const;

  // The commits before a measured one that may have made its changes, the latest first.
  std::vector<std::string> Unmeasured(const Commit& commit) const;

  std::string Totals() const;

  // One line for a chat, or nothing if there is nothing new.
  std::string ChatLine() const;

 private:
  std::string Value(const Series& series, ChangeMetric metric, double value) const;
  static std::string MetricSuffix(const SeriesChange& change);
  ChangeRow RowOf(const SeriesChange& change) const;
  std::string NoteOf(const SeriesChange& change) const;

  const History& history_;
  const HistoryChanges& found_;
  bool in_nanoseconds_;
};

}  // namespace gridmark
