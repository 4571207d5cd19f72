// Prints a matrix.
#pragma once

#include <ostream>

#include "definitions/matrix.h"

namespace gridmark {

// One row per run and per generation without runs, with the first 12 digits of its ID.
void WriteListingTable(const Matrix& matrix, std::ostream& out);

// {"schema": 1, "generations": [...], "runs": [...]}, with one case to a line. It is written case
// by case, so that a large matrix needs no more memory.
void WriteListingJson(const Matrix& matrix, std::ostream& out);

}  // namespace gridmark
