#include "runners/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace gridmark {
namespace {

// A 16-bit IEEE-style float with `kMantissa` stored bits.
template <int kMantissa>
struct NarrowFloat {
  static constexpr uint64_t kBias = (1 << (14 - kMantissa)) - 1;
  static constexpr uint64_t kInfinity = (2 * kBias + 1) << kMantissa;
  static constexpr int kDropped = 52 - kMantissa;

  static uint16_t From(double value) {
    const auto bits = std::bit_cast<uint64_t>(value);
    const uint64_t magnitude = bits & ~(uint64_t{1} << 63);
    uint64_t result = 0;
    if (magnitude < (1024 - kBias) << 52) {
      // Adding a number whose last place is the least subnormal leaves the rounding to the adder.
      constexpr uint64_t kShifter = (1024 - kBias + kDropped) << 52;
      result =
          std::bit_cast<uint64_t>(std::abs(value) + std::bit_cast<double>(kShifter)) - kShifter;
    } else if (std::isnan(value)) {
      result = kInfinity | 1 << (kMantissa - 1);
    } else {
      const uint64_t half = (uint64_t{1} << (kDropped - 1)) - 1 + (magnitude >> kDropped & 1);
      result = std::min((magnitude - ((1023 - kBias) << 52) + half) >> kDropped, kInfinity);
    }
    return (bits >> 48 & 0x8000) | result;
  }
};

float Bfloat16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// Has no branch and no subnormal arithmetic, so that it vectorises and runs at one speed.
float HalfToFloat(uint16_t bits) {
  const int32_t magnitude = bits & 0x7FFF;
  const int32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 224 << 23 : 112 << 23);
  const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000U) << 16);
}

// Four bits of exponent and three of mantissa, with one NaN and no infinity.
double Fp8ToDouble(uint8_t bits) {
  if ((bits & 0x7F) == 0x7F) return std::numeric_limits<double>::quiet_NaN();
  return 256.0 * HalfToFloat((bits & 0x80) << 8 | (bits & 0x7F) << 7);
}

// The upper byte of an f16.
float Fp8E5M2ToFloat(uint8_t bits) { return HalfToFloat(bits << 8); }

// Saturates at `kLargest`. `kLeastExponent` is that of the least normal number.
template <int kMantissa, int kLeastExponent, int kLargest>
uint8_t DoubleToFp8(double value) {
  if (std::isnan(value)) return 0x7F;
  const double magnitude = std::min<double>(std::abs(value), kLargest);
  const int exponent = std::max(std::ilogb(magnitude), kLeastExponent);
  const auto steps = static_cast<int>(std::nearbyint(std::scalbn(magnitude, kMantissa - exponent)));
  return (std::signbit(value) ? 0x80 : 0) | (((exponent - kLeastExponent) << kMantissa) + steps);
}

template <typename T>
T Saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  return static_cast<T>(std::nearbyint(value));
}

template <typename T, auto kConvert = [](T element) { return static_cast<double>(element); }>
void Load(const void* elements, absl::Span<double> values) {
  double* __restrict out = values.data();
  for (size_t i = 0; i < values.size(); ++i) {
    T element;
    std::memcpy(&element, static_cast<const char*>(elements) + i * sizeof(T), sizeof(T));
    out[i] = kConvert(element);
  }
}

template <auto kConvert>
void Store(absl::Span<const double> values, void* elements) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto element = kConvert(values.data()[i]);
    std::memcpy(static_cast<char*>(elements) + i * sizeof element, &element, sizeof element);
  }
}

struct Codec {
  void (*load)(const void*, absl::Span<double>);
  void (*store)(absl::Span<const double>, void*);
};

// In the order of ElementType.
constexpr std::array<Codec, 11> kCodecs = {{
    {Load<uint16_t, HalfToFloat>, Store<NarrowFloat<10>::From>},
    {Load<uint16_t, Bfloat16ToFloat>, Store<NarrowFloat<7>::From>},
    {Load<float>, Store<[](double value) { return static_cast<float>(value); }>},
    {Load<double>, Store<[](double value) { return value; }>},
    {Load<uint8_t>, Store<[](double value) -> uint8_t { return value > 0.5 ? 1 : 0; }>},
    {Load<int8_t>, Store<Saturate<int8_t>>},
    {Load<int16_t>, Store<Saturate<int16_t>>},
    {Load<int32_t>, Store<Saturate<int32_t>>},
    {Load<int64_t>, Store<Saturate<int64_t>>},
    {Load<uint8_t, Fp8ToDouble>, Store<DoubleToFp8<3, -6, 448>>},
    {Load<uint8_t, Fp8E5M2ToFloat>, Store<DoubleToFp8<2, -14, 57344>>},
}};

}  // namespace

void LoadElements(ElementType type, const void* elements, absl::Span<double> values) {
  kCodecs[static_cast<size_t>(type)].load(elements, values);
}

void StoreElements(ElementType type, absl::Span<const double> values, void* elements) {
  kCodecs[static_cast<size_t>(type)].store(values, elements);
}

void LoadElements(const Buffer& buffer, const void* elements, absl::Span<double> values) {
  LoadElements(buffer.type, elements, values);
  if (!buffer.is_unsigned) return;
  const double period = std::exp2(8 * ByteWidth(buffer.type));
  for (double& value : values) value += value < 0 ? period : 0;
}

void StoreElements(const Buffer& buffer, absl::Span<double> values, void* elements) {
  if (buffer.is_unsigned) {
    const double period = std::exp2(8 * ByteWidth(buffer.type));
    for (double& value : values) {
      value = std::clamp(std::nearbyint(value), 0.0, period - 1);
      value -= 2 * value >= period ? period : 0;
    }
  }
  StoreElements(buffer.type, values, elements);
}

double LoadElement(ElementType type, const void* elements, size_t index) {
  double value = 0;
  LoadElements(type, static_cast<const char*>(elements) + index * ByteWidth(type), {&value, 1});
  return value;
}

void StoreElement(ElementType type, double value, void* elements, size_t index) {
  StoreElements(type, {&value, 1}, static_cast<char*>(elements) + index * ByteWidth(type));
}

double RoundToElement(ElementType type, double value) {
  uint64_t element = 0;
  StoreElement(type, value, &element);
  return LoadElement(type, &element);
}

}  // namespace gridmark
