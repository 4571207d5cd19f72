// Uses every name of a release's installed headers, and prints the statuses in a records file.

#include <cstdlib>
#include <iostream>
#include <type_traits>

#include "definitions/record_reader.h"

#if __has_include("headers.inc")
#include "headers.inc"
#endif

namespace gridmark::released {

// What the statements of declarations.txt are made of.
template <typename T>
T&& An() {
  std::abort();
}
template <typename T>
void Take(std::type_identity_t<T>) {}
template <typename T, typename Owner>
void HasField(T Owner::*) {}
struct Any {
  template <typename T>
  operator T&&() const;
};

// It is linked, and never run.
void UseEveryName() {
#if __has_include("declarations.inc")
#include "declarations.inc"
#endif
}

}  // namespace gridmark::released

int main(int argc, char** argv) {
  if (argc != 2) gridmark::released::UseEveryName();
  const absl::StatusOr<gridmark::RecordFile> file = gridmark::ReadRecords(argv[1]);
  if (!file.ok()) return 1;
  for (const gridmark::Record& record : file->records) {
    std::cout << gridmark::RecordStatusName(record.status) << "\n";
  }
}
