#include "runners/check/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runners/elements.h"

namespace gridmark {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Limits, as multiples of what noise did. The noise is itself twice the error of a right program,
// so these only cover chance, which averages out over more elements.
constexpr double kElementMargin = 2;
constexpr double kRowMargin = 2;
double WholeMargin(int64_t elements) { return std::min(2.0, 1 + 4 / std::sqrt(elements)); }
// On extreme inputs a few rows decide the norm.
constexpr double kStressedMargin = 3;
// An element of a stepped output may move as far as noise moved it: for a float that is one step
// and its rounding, but not two steps. Beside that it has the usual rounding, of which the median
// is two thirds of a deviation.
constexpr double kStepMargin = 1.5;
constexpr double kMedianMargin = 6;
// However wide the tolerance, a result counts as verified only if most of its rows are within this
// share of their norm. Zeros are off by 1, and a negated result by 2.
constexpr double kWidestVerified = 0.25;
// Ties do not count against that, as long as the rest of the row is enough to go by.
constexpr double kMostTies = 0.75;
// An output with a larger share of NaNs says too little.
constexpr double kMostNans = 0.9;
// The share of elements that a few noisy runs may leave wrong, by missing their ties.
constexpr double kFewWrong = 0.01;

struct Tally {
  void Add(const Tally& other) {
    used = std::max(used, other.used);
    max_error = std::max(max_error, other.max_error);
    error_squares += other.error_squares;
    expected_squares += other.expected_squares;
    limit_squares += other.limit_squares;
    finite += other.finite;
    infinite += other.infinite;
    nans += other.nans;
    unwritten += other.unwritten;
    has_wrong_kind |= other.has_wrong_kind;
    if (wrong == 0) {
      first_wrong = other.first_wrong;
      first_limit = other.first_limit;
    }
    wrong += other.wrong;
  }

  double ErrorRms() const { return std::sqrt(error_squares / std::max<int64_t>(finite, 1)); }
  double ExpectedRms() const { return std::sqrt(expected_squares / std::max<int64_t>(finite, 1)); }

  double used = 0;  // The largest share of its limit that an element took.
  double max_error = 0;
  double error_squares = 0;
  double expected_squares = 0;
  double limit_squares = 0;  // Of the elements' limits, apart from ties.
  double tie_squares = 0;    // Of the errors that only a tie or a step excuses.
  // How many expected values were of each kind.
  int64_t finite = 0;
  int64_t infinite = 0;
  int64_t nans = 0;
  int64_t excused = 0;
  int64_t unwritten = 0;
  int64_t wrong = 0;
  bool has_wrong_kind = false;  // A value is finite that should not be, or the reverse.
  int64_t first_wrong = 0;
  double first_limit = 0;
  int64_t first = 0;  // The index at which a row starts.
};

double ShareOf(double error, double limit) { return error > 0 ? error / limit : 0; }

uint64_t BitsAt(const std::byte* element) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, sizeof bits);
  return bits;
}

class Comparison {
 public:
  Comparison(const ComparedOutput& output, Driver& driver)
      : output_(output),
        driver_(driver),
        buffer_(output.rows.buffer()),
        tolerance_(output.check.tolerance),
        width_(ByteWidth(buffer_.type)),
        rows_(output.rows.count()) {}

  absl::StatusOr<OutputVerdict> Run() {
    GM_RETURN_IF_ERROR(Scan());
    if (tolerance_.of_rms > 0) {
      allowance_ = tolerance_.of_rms * all_.ExpectedRms();
      GM_RETURN_IF_ERROR(Scan());
    }
    verdict_.wrong_elements = all_.wrong;
    verdict_.unwritten = all_.unwritten > 0;
    verdict_.is_gross = all_.has_wrong_kind ||
                        (!output_.check.stepped && all_.error_squares >= all_.expected_squares);
    verdict_.may_be_ties = output_.check.stepped && all_.wrong <= kFewWrong * all_.finite;
    verdict_.figures = {.max_error = all_.max_error,
                        .error_squares = all_.error_squares,
                        .expected_squares = all_.expected_squares,
                        .elements = all_.finite + all_.infinite + all_.nans,
                        .sampled = output_.rows.IsSampled(),
                        .used = all_.used};
    const CheckResult norms = JudgeNorms();
    // Where the reference overflows, a program that keeps wider values need not.
    const bool is_lost = all_.nans > kMostNans * verdict_.figures.elements ||
                         (all_.finite == 0 && all_.infinite > 0);
    if (is_lost && !(output_.is_given && all_.wrong > 0) && all_.unwritten == 0) {
      verdict_.figures.used = 0;
      verdict_.result = Unchecked("on these inputs, nearly all of its values are not finite");
    } else if (all_.wrong > 0) {
      GM_ASSIGN_OR_RETURN(verdict_.result, DescribeElements());
    } else {
      verdict_.result = norms.IsWrong() ? norms : JudgeWorth();
    }
    return verdict_;
  }

 private:
  absl::Status Scan() {
    GM_RETURN_IF_ERROR(
        output_.rows.Read(output_.actual, output_.expected, [&](const OutputRows::Row& row) {
          Tally tally{.first = row.first};
          output_.rows.ForEachPart(row, [&](size_t begin, size_t end, bool in_sample) {
            if (in_sample) ScanPart(row, begin, end, tally);
          });
          rows_[row.number] = tally;
        }));
    all_ = {};
    for (const Tally& row : rows_) all_.Add(row);
    return absl::OkStatus();
  }

  Spread::OfRow SpreadOf(int64_t row) const {
    return output_.beyond_sample ? output_.spread.WidestRow() : output_.spread.Row(row);
  }

  void ScanPart(const OutputRows::Row& row, size_t begin, size_t end, Tally& tally) const {
    const Spread::OfRow spread = SpreadOf(row.number);
    const bool stepped = output_.check.stepped;
    const double shared =
        output_.strictness != Strictness::kFull
            ? kInfinity
            : allowance_ + tolerance_.absolute +
                  (stepped ? kMedianMargin * spread.median : kElementMargin * spread.max);
    const double step_margin = IsFloat(buffer_.type) ? kStepMargin : 1;
    const auto reject = [&](size_t i, double limit) {
      tally.unwritten += IsPoison(row.x_bytes + i * width_) && IsFloat(buffer_.type);
      if (tally.wrong++ > 0) return;
      tally.first_wrong = row.first + i;
      tally.first_limit = limit;
    };
    for (size_t i = begin; i < end; ++i) {
      if (output_.check.partial && BothLeftAlone(row, i)) continue;
      const double actual = row.x[i];
      const double expected = row.y[i];
      double error = std::abs(actual - expected);
      if (!std::isfinite(error)) {
        ++(std::isnan(expected)   ? tally.nans
           : std::isinf(expected) ? tally.infinite
                                  : tally.finite);
        const bool agrees = actual == expected || (std::isnan(actual) && std::isnan(expected));
        const bool is_open = spread.overflows ||
                             (output_.strictness != Strictness::kFull && !std::isfinite(expected));
        tally.excused += !agrees;
        // An NVIDIA GPU's own NaN, negated, has the poison's bits.
        const bool is_unwritten =
            IsPoison(row.x_bytes + i * width_) &&
            (!agrees || (!output_.is_given && IsPoison(row.y_bytes + i * width_)));
        if (is_unwritten || !(agrees || is_open)) {
          reject(i, 0);
          tally.used = kInfinity;
          tally.has_wrong_kind = true;
        }
        continue;
      }
      if (buffer_.type == ElementType::kI64)
        error = ExactDistance(row.x_bytes + i * width_, row.y_bytes + i * width_);
      double limit = shared + tolerance_.relative * std::abs(expected);
      ++tally.finite;
      tally.max_error = std::max(tally.max_error, error);
      tally.error_squares += error * error;
      tally.expected_squares += expected * expected;
      tally.limit_squares += limit * limit;
      if (stepped && error > limit) {
        limit += step_margin * output_.spread.Element(row.first + i);
        tally.tie_squares += error * error;
        ++tally.excused;
      }
      if (error > tally.used * limit) tally.used = error / limit;
      if (error > limit) reject(i, limit);
    }
  }

  // Two i64 values may differ and yet be one double.
  double ExactDistance(const std::byte* x, const std::byte* y) const {
    const uint64_t a = BitsAt(x);
    const uint64_t b = BitsAt(y);
    const bool is_less =
        buffer_.is_unsigned ? a < b : static_cast<int64_t>(a) < static_cast<int64_t>(b);
    return static_cast<double>(is_less ? b - a : a - b);
  }

  std::string TextOf(const std::byte* element) const {
    if (buffer_.type == ElementType::kI64) {
      return buffer_.is_unsigned ? absl::StrCat(BitsAt(element))
                                 : absl::StrCat(static_cast<int64_t>(BitsAt(element)));
    }
    double value = 0;
    LoadElements(buffer_, element, {&value, 1});
    return IsFloat(buffer_.type) ? absl::StrFormat("%.9g", value) : absl::StrFormat("%.0f", value);
  }

  bool IsReferencePoison(const std::byte* element) const {
    const std::byte poison{IsFloat(buffer_.type) ? kFloatPoison : kReferencePoison};
    return !output_.is_given && std::count(element, element + width_, poison) == width_;
  }

  // A NaN that was computed may have the poison's bits on one side only.
  bool BothLeftAlone(const OutputRows::Row& row, size_t i) const {
    return IsReferencePoison(row.y_bytes + i * width_) &&
           (IsPoison(row.x_bytes + i * width_) || std::isnan(row.x[i]));
  }

  // The RMS that errors may have, where noise had `spread`.
  double RmsLimit(const Tally& tally, double margin, double spread) const {
    // Half of what one element may always be off by.
    const double least = tolerance_.relative / 2 * tally.ExpectedRms();
    return margin * std::max(spread, least) + tolerance_.absolute;
  }

  CheckResult JudgeNorms() {
    CheckFigures& figures = verdict_.figures;
    const bool is_full = output_.strictness == Strictness::kFull;
    const bool is_measured = output_.spread.IsMeasured() && !output_.check.stepped &&
                             output_.strictness != Strictness::kFinite;
    double limit = kInfinity;
    if (is_measured) {
      limit =
          RmsLimit(all_, is_full ? WholeMargin(all_.finite) : kStressedMargin,
                   output_.beyond_sample ? output_.spread.WidestRow().rms : output_.spread.Rms());
    } else if (tolerance_.norm > 0) {
      limit = tolerance_.norm * all_.ExpectedRms();
    }
    const double by_elements = std::sqrt(all_.limit_squares / std::max<int64_t>(all_.finite, 1));
    if (all_.expected_squares > 0) {
      figures.tolerance = std::min(limit, by_elements) / all_.ExpectedRms();
    }
    const double whole_used = ShareOf(all_.ErrorRms(), limit);
    figures.used = std::max(figures.used, whole_used);
    CheckResult by_rows = is_measured && is_full ? JudgeRows() : CheckResult();
    if (!(whole_used > 1)) return by_rows;
    return CheckResult::Wrong(
        absl::StrFormat("'%s' is wrong as a whole: its relative L2 error is %.3g, and may be %.3g",
                        buffer_.name, all_.ErrorRms() / all_.ExpectedRms(), figures.tolerance));
  }

  CheckResult JudgeRows() {
    int64_t wrong = 0;
    std::string first;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Tally& row = rows_[i];
      const double limit = RmsLimit(row, kRowMargin, SpreadOf(i).rms);
      const double used = ShareOf(row.ErrorRms(), limit);
      verdict_.figures.used = std::max(verdict_.figures.used, used);
      if (used > 1 && wrong++ == 0) {
        first = absl::StrFormat("the first, from [%s], has an RMS error of %.3g and may have %.3g",
                                PositionOf(row.first), row.ErrorRms(), limit);
      }
    }
    if (wrong == 0) return {};
    return CheckResult::Wrong(absl::StrFormat("%d %s of '%s' %s wrong; %s", wrong,
                                              wrong == 1 ? "row" : "rows", buffer_.name,
                                              wrong == 1 ? "is" : "are", first));
  }

  // Whether passing meant anything.
  CheckResult JudgeWorth() {
    int64_t telling = 0;
    int64_t close = 0;
    for (const Tally& row : rows_) {
      if (row.expected_squares == 0 && row.infinite == 0) continue;
      ++telling;
      close += row.excused <= kMostTies * (row.finite + row.infinite) &&
               row.error_squares - row.tie_squares <=
                   kWidestVerified * kWidestVerified * row.expected_squares;
    }
    if (telling == 0) {
      verdict_.blank_rms = 0;
      if (output_.check.partial && verdict_.figures.elements == 0)
        return Unchecked("nothing is written to it");
      return Unchecked("on these inputs it is all zeros, which a kernel could write unseen");
    }
    double& tolerance = verdict_.figures.tolerance;
    if (2 * close > telling) {
      const double error = ShareOf(all_.ErrorRms(), all_.ExpectedRms());
      tolerance = std::min(tolerance, std::max(kWidestVerified, output_.check.stepped ? 0 : error));
      return {};
    }
    if (2 * output_.spread.Rms() > all_.ExpectedRms()) verdict_.blank_rms = all_.ExpectedRms();
    return Unchecked(absl::StrFormat(
        "it is %.0f%% off the reference, but rounding alone could do that to this model on these "
        "inputs, %s",
        100 * all_.ErrorRms() / all_.ExpectedRms(),
        output_.check.stepped ? "where nearly all values tie"
                              : "as in a long sum of a narrow type"));
  }

  CheckResult Unchecked(absl::string_view why) const {
    return CheckResult::Unchecked(absl::StrCat("'", buffer_.name, "' cannot be checked: ", why));
  }

  absl::StatusOr<CheckResult> DescribeElements() const {
    std::array<std::byte, 8> actual{};
    std::array<std::byte, 8> expected{};
    const int64_t offset = all_.first_wrong * width_;
    GM_RETURN_IF_ERROR(driver_.Download(actual.data(), output_.actual + offset, width_));
    GM_RETURN_IF_ERROR(driver_.Download(expected.data(), output_.expected + offset, width_));
    std::string text =
        absl::StrFormat("%d of %d elements of '%s' %s wrong; the first, at [%s], ", all_.wrong,
                        buffer_.ElementCount(), buffer_.name, all_.wrong == 1 ? "is" : "are",
                        PositionOf(all_.first_wrong));
    if (IsPoison(actual.data())) {
      return CheckResult::Wrong(text + "was never written, or comes from unwritten memory");
    }
    if (output_.check.partial && IsReferencePoison(expected.data()))
      return CheckResult::Wrong(text + "is written, and should be left alone");
    absl::StrAppend(&text, "is ", TextOf(actual.data()), " and should be ",
                    TextOf(expected.data()));
    if (all_.first_limit > 0) absl::StrAppendFormat(&text, " within %.3g", all_.first_limit);
    return CheckResult::Wrong(text);
  }

  std::string PositionOf(int64_t index) const {
    std::vector<int64_t> position(buffer_.shape.size());
    for (int64_t dim = std::ssize(position) - 1; dim >= 0; --dim) {
      position[dim] = index % buffer_.shape[dim];
      index /= buffer_.shape[dim];
    }
    return absl::StrJoin(position, ", ");
  }

  bool IsPoison(const std::byte* element) const {
    return std::count(element, element + width_, std::byte{output_.poison}) == width_;
  }

  const ComparedOutput& output_;
  Driver& driver_;
  const Buffer& buffer_;
  const Tolerance& tolerance_;
  const int64_t width_;
  double allowance_ = 0;  // The part of a fixed tolerance that follows the expected values' RMS.
  std::vector<Tally> rows_;
  Tally all_;
  OutputVerdict verdict_;
};

}  // namespace

ErrorNorms CheckFigures::Norms() const {
  const double relative = std::sqrt(error_squares / expected_squares);
  return {max_error, std::isfinite(relative) ? relative : 0, elements, sampled};
}

absl::StatusOr<OutputVerdict> CompareOutput(const ComparedOutput& output, Driver& driver) {
  return Comparison(output, driver).Run();
}

}  // namespace gridmark
