// Every math op of programs and of references, against libm in long double. The bounds are those in
// the manual's table.
#include <bit>
#include <cmath>
#include <numbers>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runners/elements.h"
#include "tests/codegen/harness.h"

namespace gridmark {
namespace {

using enum ElementType;
using Wide = long double;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Format {
  ElementType type;
  const char* name;
  int digits;
  int min_exponent;  // Of a normal number.
  int max_exponent;
  int column;  // In the manual's table.

  double SmallestNormal() const { return std::ldexp(1, min_exponent); }
  double Ulp(Wide x) const {
    return std::ldexp(1, std::clamp(std::ilogb(x), min_exponent, max_exponent) - digits + 1);
  }
};

constexpr Format kHalf = {kF16, "f16", 11, -14, 15, 1};
constexpr Format kBrain = {kBF16, "bf16", 8, -126, 127, 1};
constexpr Format kSingle = {kF32, "f32", 24, -126, 127, 3};
constexpr Format kDouble = {kF64, "f64", 53, -1022, 1023, 4};
constexpr int kApproximatedColumn = 2;
// What the manual says of a result that is computed in f64, and then narrowed.
constexpr double kReferenceBound = 0.501;

double StatedBound(const std::string& op, int column) {
  static const std::string kManual = ReadFile(SourceDir() / "docs/accuracy.md").value();
  for (const absl::string_view line : absl::StrSplit(kManual, '\n')) {
    const std::vector<std::string> cells = absl::StrSplit(line, '|', absl::SkipEmpty());
    double bound = 0;
    if (cells.size() == 5 && absl::StrContains(cells[0], "`" + op + "`") &&
        absl::SimpleAtod(cells[column], &bound)) {
      return bound;
    }
  }
  ADD_FAILURE() << "the manual states no bound for " << op;
  return 0;
}

// In ulp. A NaN, an infinity or a zero must be matched exactly. Otherwise an infinity counts as the
// number after the largest.
double ErrorInUlp(const Format& format, double actual, Wide exact) {
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) == std::isnan(actual) ? 0 : kInf;
  if (std::signbit(actual) != std::signbit(exact)) return kInf;
  if (std::isinf(exact) || exact == 0) return actual == exact ? 0 : kInf;
  const Wide limit = std::ldexp(Wide{1}, format.max_exponent + 1);
  return std::abs(std::clamp<Wide>(actual, -limit, limit) - std::clamp(exact, -limit, limit)) /
         format.Ulp(exact);
}

// The arguments of one element. `n` is an i32.
struct Point {
  Wide x;
  Wide y;
  Wide z;
  Wide n;
};

struct Case {
  std::string op;    // As the manual names it.
  std::string mlir;  // Defines %r of type !t, from %x, %y, %z and %n. Its own values start with %r.
  std::function<Wide(const Point&)> exact;
};

// Of two zeros, IEEE 754's maximum is the positive one.
Wide Maximum(Wide x, Wide y) {
  if (std::isnan(x) || std::isnan(y)) return kNan;
  return x > y || (x == y && std::signbit(y)) ? x : y;
}
Wide Minimum(Wide x, Wide y) { return -Maximum(-x, -y); }

std::vector<Case> AllCases(const Format& format) {
  std::vector<Case> cases;
  const std::map<std::string, Wide (*)(Wide)> unary = {
      {"absf", fabsl},   {"acos", acosl},   {"acosh", acoshl},
      {"asin", asinl},   {"asinh", asinhl}, {"atan", atanl},
      {"atanh", atanhl}, {"cbrt", cbrtl},   {"ceil", ceill},
      {"cos", cosl},     {"cosh", coshl},   {"erf", erfl},
      {"erfc", erfcl},   {"exp", expl},     {"exp2", exp2l},
      {"expm1", expm1l}, {"floor", floorl}, {"log", logl},
      {"log10", log10l}, {"log1p", log1pl}, {"log2", log2l},
      {"round", roundl}, {"sin", sinl},     {"roundeven", rintl},
      {"sinh", sinhl},   {"sqrt", sqrtl},   {"tan", tanl},
      {"tanh", tanhl},   {"trunc", truncl}, {"rsqrt", [](Wide x) { return 1 / sqrtl(x); }}};
  cases.reserve(unary.size());
  for (const auto& [op, f] : unary)
    cases.push_back({op, "%r = math." + op + " %x : !t", [f](const Point& p) { return f(p.x); }});

  const std::map<std::string, Wide (*)(Wide, Wide)> binary = {
      {"math.atan2", atan2l},
      {"math.copysign", copysignl},
      {"math.powf", powl},
      {"arith.remf", fmodl},
      {"arith.maximumf", Maximum},
      {"arith.minimumf", Minimum},
      {"arith.maxnumf", fmaxl},
      {"arith.minnumf", fminl},
      {"arith.divf", [](Wide x, Wide y) { return x / y; }}};
  for (const auto& [op, f] : binary) {
    cases.push_back({op.substr(op.find('.') + 1), "%r = " + op + " %x, %y : !t",
                     [f](const Point& p) { return f(p.x, p.y); }});
  }

  const std::map<std::string, std::function<bool(Wide)>> classes = {
      {"isnan", [](Wide x) { return std::isnan(x); }},
      {"isinf", [](Wide x) { return std::isinf(x); }},
      {"isfinite", [](Wide x) { return std::isfinite(x); }},
      {"isnormal",
       [=](Wide x) { return std::isfinite(x) && std::abs(x) >= format.SmallestNormal(); }}};
  for (const auto& [op, f] : classes) {
    cases.push_back({op, "%r_is = math." + op + " %x : !t\n%r = arith.uitofp %r_is : !i1 to !t",
                     [f](const Point& p) { return f(p.x); }});
  }

  for (const double y : {-2., -1., -0.5, 0.5, 2., 3., 4., 5.}) {
    cases.push_back(
        {"powf",
         absl::StrFormat("%%r_y = arith.constant dense<%.1f> : !t\n%%r = math.powf %%x, %%r_y : !t",
                         y),
         [y](const Point& p) { return powl(p.x, y); }});
  }
  cases.insert(
      cases.end(),
      {{"fpowi", "%r = math.fpowi %x, %n : !t, !i32",
        [](const Point& p) { return powl(p.x, p.n); }},
       {"fma", "%r = math.fma %x, %y, %z : !t", [](const Point& p) { return fmal(p.x, p.y, p.z); }},
       {"sincos", "%r_sin, %r = math.sincos %y : !t", [](const Point& p) { return cosl(p.y); }},
       {"sincos", "%r, %r_cos = math.sincos %z : !t", [](const Point& p) { return sinl(p.z); }},
       {"clampf",
        "%r_low = arith.constant dense<-2.0> : !t\n%r_high = arith.constant dense<3.0> : !t\n"
        "%r = math.clampf %x to [%r_low, %r_high] : !t",
        [](const Point& p) { return std::clamp<Wide>(p.x, -2, 3); }}});
  return cases;
}

// The values where functions change their behaviour, with both signs.
Array SpecialValues(const Format& format) {
  const double tiny = format.Ulp(0);
  const double largest = std::ldexp(2 - format.Ulp(1), format.max_exponent);
  Array values;
  for (const double x : {0., tiny, format.SmallestNormal(), 0.5, 1 - format.Ulp(0.5), 1.,
                         1 + format.Ulp(1), 1.5, 2., 2.5, 3., largest, kInf, kNan}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

// Of a 16-bit format.
Array EveryValue(const Format& format) {
  Array values;
  for (int i = 0; i < 1 << 16; ++i) {
    const uint16_t bits = i;
    const double x = LoadElement(format.type, &bits);
    values.push_back(std::isnan(x) ? kNan : x);
  }
  return values;
}

// Adds values of all exponents, and more where functions are hardest, until there are `count`.
Array Sweep(const Format& format, size_t count, Array values = {}) {
  std::mt19937 random(1);
  const auto uniform = [&](double limit) {
    return std::uniform_real_distribution(-limit, limit)(random);
  };
  const double overflow = (format.max_exponent + 1) * std::numbers::ln2;
  const int lowest = format.min_exponent - format.digits;
  for (int i = 0; values.size() < count; ++i) {
    const double sign = i % 2 == 0 ? 1 : -1;
    const double anywhere =
        std::ldexp(1.5 + uniform(0.5), lowest + i / 2 % (format.max_exponent - lowest + 1));
    const double small = std::ldexp(uniform(1), -(i % format.digits));
    values.insert(values.end(),
                  {sign * anywhere, small, sign + small, uniform(1), uniform(4), uniform(30),
                   uniform(1.2 * overflow), sign * (overflow + uniform(1)), uniform(1.5 * overflow),
                   std::round(std::ldexp(uniform(1), i % 30)) * std::numbers::pi / 2});
  }
  values.resize(count);
  return values;
}

// x, y, z and n: each pair of special values, and then the sweep.
std::vector<Array> Arguments(const Format& format, const Array& sweep, std::mt19937& random) {
  Array x, y, z, n;
  const Array special = SpecialValues(format);
  for (const double first : special) {
    x.insert(x.end(), special.size(), first);
    y.insert(y.end(), special.begin(), special.end());
    for (size_t i = 0; i < special.size(); ++i) n.push_back(i - special.size() / 2.);
  }
  // A round count spares the CPU's loops their remainders, which are slow to compile.
  for (size_t i = 0; i < sweep.size() || x.size() % 256 != 0; ++i) {
    const double value = sweep[i % sweep.size()];
    x.push_back(RoundToElement(format.type, value));
    // An exponent with which the power is in range, or just outside.
    const double in_range = std::uniform_real_distribution(-1.2, 1.2)(random) *
                            format.max_exponent / std::log2(std::abs(x.back()));
    y.push_back(
        std::array{sweep[random() % sweep.size()], in_range, std::round(in_range)}[random() % 3]);
    n.push_back(RoundToElement(kI32, in_range));
  }
  for (size_t i = 0; i < x.size(); ++i) {
    y[i] = RoundToElement(format.type, y[i]);
    z.push_back(i % 2 == 0 ? x[random() % x.size()] : RoundToElement(format.type, -x[i] * y[i]));
  }
  return {x, y, z, n};
}

// One result for each case. The ops take whole tensors, or vectors if `lanes` is given.
std::string ModelOf(const std::vector<Case>& cases, const Format& format, size_t size,
                    const std::string& lanes) {
  std::string body;
  std::vector<std::string> results;
  for (const Case& one : cases) {
    results.push_back(absl::StrCat("%r", results.size()));
    absl::StrAppend(&body, absl::StrReplaceAll(one.mlir, {{"%r", results.back()}}), "\n");
  }
  const auto each = [&](absl::string_view pattern, absl::string_view separator) {
    return absl::StrJoin(results, separator, [&](std::string* out, const std::string& result) {
      out->append(absl::StrReplaceAll(pattern, {{"%r", result}}));
    });
  };
  const char* text = lanes.empty() ? R"(
    !t = tensor<SIZExTYPE>
    !i1 = tensor<SIZExi1>
    !i32 = tensor<SIZExi32>
    func.func @f(%x: !t, %y: !t, %z: !t, %n: !i32) -> (TYPES) {
      BODY
      return RESULTS : TYPES
    })"
                                   : R"(
    !t = vector<LANESxTYPE>
    !i1 = vector<LANESxi1>
    !i32 = vector<LANESxi32>
    !all = memref<SIZExTYPE>
    func.func @f(%xs: !all, %ys: !all, %zs: !all, %ns: memref<SIZExi32>, OUTPUTS) {
      affine.for %i = 0 to SIZE step LANES {
        %x = vector.load %xs[%i] : !all, !t
        %y = vector.load %ys[%i] : !all, !t
        %z = vector.load %zs[%i] : !all, !t
        %n = vector.load %ns[%i] : memref<SIZExi32>, !i32
        BODY
        STORES
      }
      return
    })";
  return absl::StrReplaceAll(text,
                             {{"SIZE", absl::StrCat(size)},
                              {"TYPES", each("!t", ", ")},
                              {"TYPE", format.name},
                              {"LANES", lanes},
                              {"BODY", body},
                              {"RESULTS", each("%r", ", ")},
                              {"OUTPUTS", each("%r_out: !all", ", ")},
                              {"STORES", each("vector.store %r, %r_out[%i] : !all, !t", "\n")}});
}

// What the manual allows beyond its table.
bool IsExcused(const Case& one, const Format& format, bool approximated, const Point& p,
               double actual) {
  if (actual != 0) return false;
  if (one.op.ends_with("numf")) return p.x == 0 && p.y == 0;
  return approximated && one.op.starts_with("exp") && one.op != "expm1" && format.type == kBF16 &&
         one.exact(p) < format.SmallestNormal();
}

void ExpectStatedAccuracy(const CompileConfig& config, const Format& format, const Array& sweep,
                          const std::string& lanes = "") {
  std::mt19937 random(2);
  const std::vector<Case> cases = AllCases(format);
  std::vector<Array> in = Arguments(format, sweep, random);
  const size_t size = in[0].size();
  if (!lanes.empty()) in.resize(in.size() + cases.size(), Array(size));  // The results' memrefs.
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model,
                          CompiledModel::Compile(ModelOf(cases, format, size, lanes), config));
  GM_ASSERT_OK_AND_ASSIGN(const std::vector<Array> program, model.Run(in));
  GM_ASSERT_OK_AND_ASSIGN(const std::vector<Array> reference, model.RunReference(in));
  const auto point = [&](size_t i) { return Point{in[0][i], in[1][i], in[2][i], in[3][i]}; };

  for (size_t c = 0; c < cases.size(); ++c) {
    std::vector<Wide> exact(size);
    for (size_t i = 0; i < size; ++i) exact[i] = cases[c].exact(point(i));
    for (const auto* outputs : {&program, &reference}) {
      const bool approximated = outputs == &program && config.target != "cpu" && format.digits < 24;
      const Array& actual = outputs->at(c);
      double worst = 0;
      size_t at = 0;
      for (size_t i = 0; i < size; ++i) {
        const double error = ErrorInUlp(format, actual[i], exact[i]);
        if (error > worst && !IsExcused(cases[c], format, approximated, point(i), actual[i]))
          std::tie(worst, at) = std::pair(error, i);
      }
      double bound = StatedBound(cases[c].op, approximated ? kApproximatedColumn : format.column);
      if (outputs == &reference && format.type != kF64) bound = std::min(bound, kReferenceBound);
      EXPECT_LE(worst, bound) << absl::StrFormat(
          "%s in the %s gives %a, not %a, for x = %a, y = %a, z = %a, n = %.0f", cases[c].mlir,
          outputs == &program ? "program" : "reference", actual[at], exact[at], in[0][at],
          in[1][at], in[2][at], in[3][at]);
    }
  }
}

// Enough for each exponent with both signs.
constexpr size_t kSingleCount = 20000;
constexpr size_t kDoubleCount = 42000;

// Of all f32 and of all f64, these are nearest to a multiple of pi / 2.
constexpr double kHardestSingleAngle = 16367173 * 0x1p72;
constexpr double kHardestDoubleAngle = 6381956970095103 * 0x1p797;

class MathTest : public testing::TestWithParam<const char*> {
 protected:
  CompileConfig config_ = {.target = GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Targets, MathTest, testing::Values("cpu", "sm_80"),
                         [](const auto& info) { return info.param; });

TEST_P(MathTest, EveryF16) { ExpectStatedAccuracy(config_, kHalf, EveryValue(kHalf)); }
TEST_P(MathTest, EveryBf16) { ExpectStatedAccuracy(config_, kBrain, EveryValue(kBrain)); }

TEST_P(MathTest, F32) {
  ExpectStatedAccuracy(config_, kSingle, Sweep(kSingle, kSingleCount, {kHardestSingleAngle}));
}

TEST_P(MathTest, F64) {
  // The CPU calls libm, and glibc's cosine of that angle is 8 ulp off.
  const Array hardest = config_.target == "cpu" ? Array() : Array{kHardestDoubleAngle};
  ExpectStatedAccuracy(config_, kDouble, Sweep(kDouble, kDoubleCount, hardest));
}

TEST(MathVariantsTest, VectorsOfF32) {
  ExpectStatedAccuracy({.target = "cpu"}, kSingle, Sweep(kSingle, 6000), "4");
}

TEST(MathVariantsTest, VectorsOfF64OnAmd) {
  ExpectStatedAccuracy({.target = "gfx942"}, kDouble, Sweep(kDouble, 1000), "2");
}

#ifdef __x86_64__
TEST(MathVariantsTest, NoFusedMultiplyAdd) {
  ExpectStatedAccuracy({.target = "cpu", .flags = {"--cpu-level=x86-64"}}, kSingle,
                       Sweep(kSingle, kSingleCount, {kHardestSingleAngle}));
}
#endif

TEST_P(MathTest, IntegerOps) {
  Array x, n;
  std::vector<Array> expected(5);
  for (const int32_t base : {INT32_MIN, -46341, -3, -2, -1, 0, 1, 2, 3, 7, 1 << 20, INT32_MAX}) {
    for (const int32_t exponent : {INT32_MIN, -3, -2, -1, 0, 1, 2, 3, 19, 31, 32, 1001}) {
      x.push_back(base);
      n.push_back(exponent);
      const uint32_t bits = base;
      uint32_t power = 1;
      for (int i = 0; i < exponent; ++i) power *= bits;
      expected[0].push_back(exponent >= 0 ? static_cast<int32_t>(power)
                            : base == 0   ? 0
                                          : std::trunc(std::pow(base, exponent)));
      expected[1].push_back(static_cast<int32_t>(base < 0 ? -bits : bits));
      expected[2].push_back(std::countl_zero(bits));
      expected[3].push_back(std::countr_zero(bits));
      expected[4].push_back(std::popcount(bits));
    }
  }
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model, CompiledModel::Compile(R"(
    !t = tensor<144xi32>
    func.func @f(%x: !t, %n: !t) -> (!t, !t, !t, !t, !t) {
      %0 = math.ipowi %x, %n : !t
      %1 = math.absi %x : !t
      %2 = math.ctlz %x : !t
      %3 = math.cttz %x : !t
      %4 = math.ctpop %x : !t
      return %0, %1, %2, %3, %4 : !t, !t, !t, !t, !t
    })",
                                                                            config_));
  ExpectOutputs(model, {x, n}, expected);
}

TEST_P(MathTest, CastsToIntegersRoundTowardsZero) {
  for (const Format& format : {kHalf, kBrain, kSingle, kDouble}) {
    Array x = {-0.99, -0.0,  0.5,   1.5,
               2.5,   127.5, 65504, std::min(4e9, std::ldexp(1, format.max_exponent))};
    std::vector<Array> expected(2);
    for (double& value : x) {
      value = RoundToElement(format.type, value);
      expected[0].push_back(std::trunc(-value));
      expected[1].push_back(static_cast<int32_t>(static_cast<uint32_t>(value)));
    }
    const std::string mlir = absl::StrReplaceAll(R"(
      func.func @f(%x: tensor<8xTYPE>) -> (tensor<8xi64>, tensor<8xi32>) {
        %negated = arith.negf %x : tensor<8xTYPE>
        %0 = arith.fptosi %negated : tensor<8xTYPE> to tensor<8xi64>
        %1 = arith.fptoui %x : tensor<8xTYPE> to tensor<8xi32>
        return %0, %1 : tensor<8xi64>, tensor<8xi32>
      })",
                                                 {{"TYPE", format.name}});
    GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model, CompiledModel::Compile(mlir, config_));
    SCOPED_TRACE(format.name);
    ExpectOutputs(model, {x}, expected);
  }
}

TEST_P(MathTest, SigmoidSaturates) {
  GM_ASSERT_OK_AND_ASSIGN(const CompiledModel model, CompiledModel::Compile(R"(
    func.func @f(%x: tensor<7xbf16>) -> tensor<7xbf16> {
      %r = tosa.sigmoid %x : (tensor<7xbf16>) -> tensor<7xbf16>
      return %r : tensor<7xbf16>
    })",
                                                                            config_));
  EXPECT_THAT(model.Run({{-kInf, -1e30, -100, 0, 100, kInf, kNan}}).value()[0],
              testing::ElementsAre(0, 0, 0, 0.5, 1, 1, testing::IsNan()));
}

}  // namespace
}  // namespace gridmark
