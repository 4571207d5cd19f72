// Every series' values by commit, in memory.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "definitions/record.h"

namespace gridmark {

// A commit of the main line that has no records.
struct UnmeasuredCommit {
  std::string name;
  std::string subject;
  std::string author;
};

struct Commit {
  std::string name;
  int64_t time = 0;       // Of its earliest record, in microseconds since 1970.
  int64_t position = -1;  // In a repository's order, if that is known.
  int64_t key = 0;        // In the database.
  // These are empty unless a repository has told them.
  std::string subject = {};
  std::string author = {};
  // The commits between the measured one before and this, the oldest first: any of them may have
  // made a change that shows here. A long range has only its last ones, and the count of all.
  std::vector<UnmeasuredCommit> unmeasured = {};
  int unmeasured_count = 0;
};

// What all records of one series at one commit say.
struct Point {
  int commit = 0;  // An index into History::commits.
  int setup = 0;   // An index into History::setups.
  // The median time or compile time, in nanoseconds. Zero if nothing was timed.
  double value = 0;
  RecordStatus status = RecordStatus::kOk;
  bool unchanged = false;  // It was skipped because its binary had not changed.
  int64_t record = 0;      // The key of the record that decides `status`.

  uint32_t code = 0;   // Equal for equal code. Zero if the record names none.
  int card = 0;        // An index into History::cards.
  int driver = 0;      // An index into History::drivers.
  bool flaky = false;  // It both failed and passed at this commit.
  bool busy = false;   // Other processes used the card.

  // Of a compilation that passed, and negative otherwise: the most registers of any kernel, the
  // spills of all, and the binary's size.
  int registers = -1;
  int spill_bytes = -1;
  int64_t binary_bytes = -1;

  bool too_large = false;  // It was skipped because it did not fit into the device.
};

struct Series {
  RecordKind kind = RecordKind::kRun;
  std::string id;
  std::string name;
  std::string device;
  std::vector<Point> points;  // In the order of the commits.
  // Where a commit was timed on several cards, `points` has the last card's time, and this the
  // others'. In the order of the commits.
  std::vector<Point> other_cards = {};
};

// What a team has decided about a change. An open one only carries a note or a link.
enum class ChangeState { kOpen, kExpected, kFixed };

// A mark on the changes at a commit, which by default says that they were meant.
struct Expectation {
  std::string commit;
  std::string id;  // Empty for every series.
  std::string note;
  ChangeState state = ChangeState::kExpected;
  std::string link = {};  // To an issue or a fix.
};

struct History {
  std::vector<Commit> commits;  // The oldest first.
  // Hardware and timing method. Values of two setups are never compared.
  std::vector<std::string> setups = {""};
  std::vector<Series> series;
  std::vector<Expectation> expectations;
  // UUIDs of cards, and descriptions of drivers. The first of each stands for an unknown one.
  std::vector<std::string> cards = {""};
  std::vector<std::string> drivers = {""};
  // For each CodeKeyOf, the CodeOf of the first binary that had that code. Its points all have
  // that, and so are equal to those of records that name only their binary.
  std::unordered_map<int64_t, uint32_t> first_binaries = {};
};

// The setup of a record: "NVIDIA H100 PCIe, cupti, cold cache".
std::string SetupOf(const Record& record);

// The Point::code of a record, unless another binary with the same code came first.
uint32_t CodeOf(const Record& record);
// The Point::code that it has in `history`.
uint32_t CodeIn(const History& history, const Record& record);

// A number for its code_hash. Zero if it has none.
int64_t CodeKeyOf(const Record& record);

// The series' points of one setup that have a value, and come before commit `end`.
std::vector<const Point*> TimedPoints(const Series& series, int setup, int end = INT32_MAX);

std::vector<double> ValuesOf(const std::vector<const Point*>& points);

// Orders the commits by time. Those that have a position are then ordered by it among themselves.
void SortCommits(History& history);

}  // namespace gridmark
