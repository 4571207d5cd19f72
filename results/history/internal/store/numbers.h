// JSON's numbers as bits. Only integers are computed with, so that the very text comes back on any
// machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "results/history/internal/store/packing.h"

namespace gridmark::store {

// 46424.89 has the digits 4642489 and two decimals.
struct Decimal {
  int64_t digits = 0;
  int decimals = 0;
};

// Nothing unless printing would give `text` again: no exponent, no spare zeros, and 18 digits at
// most.
std::optional<Decimal> ParseDecimal(std::string_view text);

// What predicts a number: the same one in an earlier record, and the median times of both records.
// Rates and shares move against the time, and a kernel's time with it.
struct Prediction {
  Decimal earlier;
  Decimal earlier_median;
  Decimal median;
};

void PutNumber(BitWriter& bits, Decimal number, const Prediction& prediction);
void AppendNumber(BitReader& bits, const Prediction& prediction, std::string& text);

// Writes a list such as "[45344,46880]" whose values lie around `median`. Returns false, and writes
// nothing, if it is empty or they are not all decimals.
bool PutList(BitWriter& bits, std::string_view list, Decimal median);
void AppendList(BitReader& bits, Decimal median, std::string& text);

}  // namespace gridmark::store
