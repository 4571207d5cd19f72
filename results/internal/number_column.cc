#include "results/internal/number_column.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace gridmark {
namespace {

struct Parts {
  std::string digits;  // With any full stops and commas.
  std::string exponent;
  std::string unit;
};

std::optional<Parts> PartsOf(const std::string& cell) {
  static const RE2 number(R"('?([-+]?[.,]?\d(?:[\d.,]|[ '’_]\d{3})*)([eE][-+]?\d+)? ?(\pL*))");
  Parts parts;
  if (!RE2::FullMatch(cell, number, &parts.digits, &parts.exponent, &parts.unit))
    return std::nullopt;
  absl::StrReplaceAll({{" ", ""}, {"'", ""}, {"’", ""}, {"_", ""}}, &parts.digits);
  return parts;
}

char OtherMark(char mark) { return mark == '.' ? ',' : '.'; }

// The decimal mark that a number proves, or zero.
char ProvenMark(const Parts& parts) {
  const std::string& digits = parts.digits;
  const size_t first = digits.find_first_of(".,");
  const size_t last = digits.find_last_of(".,");
  if (first == std::string::npos) return 0;
  if (first != last) return digits[first] == digits[last] ? OtherMark(digits[last]) : digits[last];
  const bool may_be_thousands = digits.size() - last == 4 && last >= 1 && last <= 3 &&
                                digits[0] != '0' && parts.exponent.empty();
  return may_be_thousands ? 0 : digits[last];
}

}  // namespace

std::optional<double> NanosecondsPer(absl::string_view unit) {
  static const std::map<std::string, double> kUnits = {
      {"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"sec", 1e9}};
  const auto found = kUnits.find(absl::AsciiStrToLower(unit));
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

NumberColumn::NumberColumn(const std::vector<std::string>& cells, char separator) {
  char unclear_mark = 0;
  bool has_whole = false;
  for (const std::string& cell : cells) {
    const std::optional<Parts> parts = PartsOf(cell);
    if (!parts) continue;
    has_units_ |= !parts->unit.empty();
    if (decimal_mark_ == 0) decimal_mark_ = ProvenMark(*parts);
    const size_t mark = parts->digits.find_first_of(".,");
    if (mark == std::string::npos) has_whole = true;
    if (mark != std::string::npos) unclear_mark = parts->digits[mark];
  }
  if (decimal_mark_ != 0) return;
  if (separator == ',' || (unclear_mark != ',' && separator != ';')) {
    decimal_mark_ = '.';
  } else if (!has_whole) {
    decimal_mark_ = unclear_mark;  // Read either way, the ratios are the same.
  }
}

absl::StatusOr<std::optional<double>> NumberColumn::Read(const std::string& cell) const {
  static const RE2 absent(R"((?i)|-+|–|—|[-+]?(nan|inf(inity)?)|#?n/?a|null|none)");
  if (RE2::FullMatch(cell, absent)) return std::nullopt;
  std::optional<Parts> parts = PartsOf(cell);
  if (!parts) return BadInput("'", cell, "' is not a number");
  if (const char proven = ProvenMark(*parts); proven != 0 && proven != decimal_mark_) {
    return BadInput("'", cell, "' has another decimal mark than the rows above");
  }
  if (decimal_mark_ == 0 && parts->digits.find_first_of(".,") != std::string::npos) {
    return BadInput("'", cell,
                    "' may have thousands or decimals; write it without a separator of thousands");
  }
  std::ranges::replace(parts->digits, OtherMark(decimal_mark_), '_');
  std::ranges::replace(parts->digits, ',', '.');
  // Groups of two are as in India's 12,34,567.
  static const RE2 grouping(R"([-+]?(\d*|\d{1,3}(_\d{2,3})*_\d{3})(\.\d*)?)");
  const bool is_well_grouped = RE2::FullMatch(parts->digits, grouping);
  std::erase(parts->digits, '_');
  double value = 0;
  if (!is_well_grouped || !absl::SimpleAtod(parts->digits + parts->exponent, &value) ||
      std::abs(value) > 1e100) {
    return BadInput("'", cell, "' is not a number");
  }
  if (!has_units_) return value;
  const std::optional<double> scale = NanosecondsPer(parts->unit);
  if (!scale)
    return BadInput("'", cell,
                    "' needs one of the units ns, us, ms and s, or no value may have any");
  return value * *scale;
}

}  // namespace gridmark
