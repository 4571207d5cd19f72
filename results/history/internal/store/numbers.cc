#include "results/history/internal/store/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <vector>

#include "absl/numeric/int128.h"

namespace gridmark::store {
namespace {

// Digits stay below this, so that the difference of any two fits into 62 bits.
constexpr int64_t kDigitsLimit = 1'000'000'000'000'000'000;
// A double is printed with up to 17 digits after up to 4 zeros, or else with an exponent.
constexpr int kMostDecimals = 24;
// GPU timers tick every 32 ns. CUPTI scales their times a little, so long ones are a few ns off.
constexpr int64_t kTimerTick = 32;

// The number's digits if it had `decimals`, cut off at either end.
int64_t Rescale(Decimal number, int decimals) {
  int64_t digits = number.digits;
  for (int i = number.decimals; i > decimals; --i) digits /= 10;
  for (int i = number.decimals; i < decimals; ++i) {
    digits = std::clamp(digits, -kDigitsLimit / 10, kDigitsLimit / 10) * 10;
  }
  return digits;
}

int64_t Scaled(int64_t digits, int64_t times, int64_t over) {
  if (over == 0) return digits;
  return static_cast<int64_t>(
      std::clamp<absl::int128>(absl::int128(digits) * times / over, -kDigitsLimit, kDigitsLimit));
}

// The number is as it was, moves with the median, moves against it, or is like nothing before.
constexpr int kGuessBits = 2;
std::array<int64_t, 1 << kGuessBits> Guesses(const Prediction& prediction, int decimals) {
  constexpr int kMedianDecimals = 2;  // As in records.
  const int64_t earlier = Rescale(prediction.earlier, decimals);
  const int64_t then = Rescale(prediction.earlier_median, kMedianDecimals);
  const int64_t now = Rescale(prediction.median, kMedianDecimals);
  return {earlier, Scaled(earlier, now, then), Scaled(earlier, then, now), 0};
}

int CheckedDecimals(int64_t decimals) {
  if (decimals < 0 || decimals > kMostDecimals) ThrowDamaged();
  return static_cast<int>(decimals);
}

void AppendDecimal(Decimal number, std::string& text) {
  for (; number.decimals > 0 && number.digits % 10 == 0; --number.decimals) number.digits /= 10;
  std::array<char, 24> buffer = {};
  const char* end = std::to_chars(buffer.begin(), buffer.end(), number.digits).ptr;
  std::string_view digits(buffer.data(), end);
  if (number.digits < 0) {
    text += '-';
    digits.remove_prefix(1);
  }
  const auto decimals = static_cast<size_t>(number.decimals);
  if (digits.size() <= decimals) {
    text.append("0.").append(decimals - digits.size(), '0').append(digits);
    return;
  }
  text += digits.substr(0, digits.size() - decimals);
  if (decimals > 0) text.append(".").append(digits.substr(digits.size() - decimals));
}

// Numbers with the Rice parameter that suits them.
struct RiceColumn {
  std::vector<uint64_t> values;
  int low_bits = 0;
  int64_t cost = INT64_MAX;

  explicit RiceColumn(std::vector<uint64_t> numbers) : values(std::move(numbers)) {
    // The mean width is near the best parameter, and unlike the mean it bears outliers.
    int64_t widths = 0;
    for (const uint64_t value : values) widths += std::bit_width(value);
    const auto usual = static_cast<int>(widths / std::ssize(values));
    for (int tried = std::max(0, usual - 1); tried <= usual + 1; ++tried) {
      int64_t sum = 0;
      for (const uint64_t value : values) sum += BitWriter::RiceCost(value, tried);
      if (sum < cost) std::tie(cost, low_bits) = std::pair(sum, tried);
    }
  }

  void Put(BitWriter& bits) const {
    bits.Put(low_bits, kWidthBits);
    for (const uint64_t value : values) bits.PutRice(value, low_bits);
  }
};

template <typename Function>
RiceColumn ColumnOf(const std::vector<int64_t>& offsets, Function part) {
  std::vector<uint64_t> values(offsets.size());
  std::ranges::transform(offsets, values.begin(), [&](int64_t x) { return ZigZag(part(x)); });
  return RiceColumn(std::move(values));
}

// Each offset is a number of steps, and perhaps a remainder.
void PutOffsets(BitWriter& bits, const std::vector<int64_t>& offsets) {
  int64_t step = 0;
  for (size_t i = 0; i < offsets.size() && step != 1; ++i) step = std::gcd(step, offsets[i]);
  step = std::max<int64_t>(step, 1);
  const RiceColumn steps = ColumnOf(offsets, [&](int64_t x) { return step == 1 ? x : x / step; });
  if (step < kTimerTick) {
    const auto rest = [](int64_t x) {
      return ((x + kTimerTick / 2) & (kTimerTick - 1)) - kTimerTick / 2;
    };
    const RiceColumn ticks =
        ColumnOf(offsets, [&](int64_t x) { return (x - rest(x)) / kTimerTick; });
    const RiceColumn remainders = ColumnOf(offsets, rest);
    if (ticks.cost + remainders.cost + 2 * int64_t{kWidthBits} < steps.cost) {
      bits.PutSmall(kTimerTick - 1);
      ticks.Put(bits);
      bits.Put(1, 1);
      remainders.Put(bits);
      return;
    }
  }
  bits.PutSmall(step - 1);
  steps.Put(bits);
  bits.Put(0, 1);
}

}  // namespace

std::optional<Decimal> ParseDecimal(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  if (text.empty() || (text.size() > 1 && text[0] == '0' && text[1] != '.')) return std::nullopt;
  Decimal number;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] >= '0' && text[i] <= '9' && number.digits < kDigitsLimit / 10) {
      number.digits = 10 * number.digits + (text[i] - '0');
    } else if (text[i] == '.' && i > 0 && number.decimals == 0 && text.back() > '0' &&
               text.size() - i - 1 <= kMostDecimals) {
      number.decimals = static_cast<int>(text.size() - i - 1);
    } else {
      return std::nullopt;
    }
  }
  if (is_negative && number.digits == 0) return std::nullopt;
  if (is_negative) number.digits = -number.digits;
  return number;
}

void PutNumber(BitWriter& bits, Decimal number, const Prediction& prediction) {
  const auto guesses = Guesses(prediction, number.decimals);
  const auto* best = std::ranges::min_element(
      guesses, {}, [&](int64_t guess) { return Difference(number.digits, guess); });
  bits.PutSmall(Difference(number.decimals, prediction.earlier.decimals));
  bits.Put(best - guesses.begin(), kGuessBits);
  bits.PutWide(Difference(number.digits, *best));
}

void AppendNumber(BitReader& bits, const Prediction& prediction, std::string& text) {
  const int decimals = CheckedDecimals(AddDifference(prediction.earlier.decimals, bits.Small()));
  const int64_t guess = Guesses(prediction, decimals)[bits.Get(kGuessBits)];
  AppendDecimal({AddDifference(guess, bits.Wide()), decimals}, text);
}

bool PutList(BitWriter& bits, std::string_view list, Decimal median) {
  if (!list.starts_with('[') || !list.ends_with(']')) return false;
  std::vector<Decimal> numbers;
  numbers.reserve(list.size() / 4);
  int decimals = 0;
  for (size_t start = 1, end = 1; start < list.size(); start = ++end) {
    while (end + 1 < list.size() && list[end] != ',') ++end;
    const std::optional<Decimal> number = ParseDecimal(list.substr(start, end - start));
    if (!number) return false;
    numbers.push_back(*number);
    decimals = std::max(decimals, number->decimals);
  }
  std::vector<int64_t> offsets(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    offsets[i] = Rescale(numbers[i], decimals);
    if (std::abs(offsets[i]) >= kDigitsLimit) return false;
  }
  std::vector<int64_t> sorted = offsets;
  std::ranges::nth_element(sorted, sorted.begin() + std::ssize(sorted) / 2);
  const int64_t middle = sorted[sorted.size() / 2];
  for (int64_t& offset : offsets) offset -= middle;

  bits.PutSmall(numbers.size());
  bits.PutSmall(decimals);
  bits.PutWide(Difference(middle, Rescale(median, decimals)));
  PutOffsets(bits, offsets);
  return true;
}

void AppendList(BitReader& bits, Decimal median, std::string& text) {
  const uint64_t count = bits.Small();
  if (count == 0 || count > bits.bits_left()) ThrowDamaged();
  const int decimals = CheckedDecimals(static_cast<int64_t>(bits.Small()));
  std::vector<uint64_t> values(count, AddDifference(Rescale(median, decimals), bits.Wide()));
  const auto add_column = [&](uint64_t step) {
    const auto low_bits = static_cast<int>(bits.Get(kWidthBits));
    for (uint64_t& value : values) value += step * UnZigZag(bits.Rice(low_bits));
  };
  add_column(bits.Small() + 1);
  if (bits.Get(1) == 1) add_column(1);
  text += '[';
  for (const uint64_t value : values) {
    AppendDecimal({static_cast<int64_t>(value), decimals}, text);
    text += ',';
  }
  text.back() = ']';
}

}  // namespace gridmark::store
