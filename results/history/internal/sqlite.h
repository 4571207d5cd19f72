// SQLiteCpp, whose errors are thrown. Guarded() turns them into a Status.
#pragma once

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>

#include <stdexcept>
#include <string>
#include <type_traits>

#include "support/status.h"

namespace gridmark {

// A transaction that writes takes its lock at the start, and so waits for any other writer. One
// that took it later would fail at once.
inline constexpr auto kWrites = SQLite::TransactionBehavior::IMMEDIATE;

// How long a command waits for another to finish writing.
inline constexpr int kLongestWaitMs = 10 * 60 * 1000;

// Starts `statement` anew with these values for its parameters. Returns whether it has a row.
template <typename... Values>
bool Execute(SQLite::Statement& statement, const Values&... values) {
  statement.reset();
  SQLite::bind(statement, values...);
  return statement.executeStep();
}

// The same for a statement that is needed once, and has no rows.
template <typename... Values>
void ExecuteOnce(const SQLite::Database& database, const char* sql, const Values&... values) {
  SQLite::Statement statement(database, sql);
  Execute(statement, values...);
}

// The same with `blobs` for the parameters after those of `values`.
template <typename... Values>
void ExecuteWithBlobs(SQLite::Statement& statement, std::initializer_list<std::string> blobs,
                      const Values&... values) {
  statement.reset();
  SQLite::bind(statement, values...);
  int index = sizeof...(values);
  for (const std::string& blob : blobs) {
    if (blob.size() > INT32_MAX) throw std::runtime_error("the records are too large");
    statement.bind(++index, blob.data(), static_cast<int>(blob.size()));
  }
  statement.executeStep();
}

// Executes a statement that returns one integer, to its end.
template <typename... Values>
int64_t IntegerFrom(SQLite::Statement& statement, const Values&... values) {
  Execute(statement, values...);
  const int64_t integer = statement.getColumn(0);
  statement.executeStep();
  return integer;
}

// What `function` returns, or the error that it throws with `file` in front.
template <typename Function>
std::invoke_result_t<Function> Guarded(const std::string& file, Function function) {
  try {
    return function();
  } catch (const std::runtime_error& error) {
    return BadInput(file, ": ", error.what());
  }
}

}  // namespace gridmark
