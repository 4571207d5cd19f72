// Integers as bytes and as bits, and zstd. The readers throw on data that no writer made.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace gridmark::store {

[[noreturn]] void ThrowDamaged();

std::string Compress(std::string_view data);
std::string Decompress(std::string_view data);

// 0, -1, 1, -2 become 0, 1, 2, 3.
inline uint64_t ZigZag(int64_t value) {
  return static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
}
inline int64_t UnZigZag(uint64_t value) { return static_cast<int64_t>(value >> 1 ^ -(value & 1)); }

// Differences wrap around, so that any two values have one.
inline uint64_t Difference(int64_t value, int64_t from) {
  return ZigZag(static_cast<int64_t>(static_cast<uint64_t>(value) - static_cast<uint64_t>(from)));
}
inline int64_t AddDifference(int64_t from, uint64_t difference) {
  return static_cast<int64_t>(static_cast<uint64_t>(from) +
                              static_cast<uint64_t>(UnZigZag(difference)));
}

// LEB128: seven bits in each byte, and the eighth says that more follow.
inline void PutVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

inline void PutSized(std::string& out, std::string_view bytes) {
  PutVarint(out, bytes.size());
  out += bytes;
}

class ByteReader {
 public:
  explicit ByteReader(std::string_view data = {}) : rest_(data) {}

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    ThrowDamaged();
  }

  std::string_view Bytes(size_t count) {
    if (count > rest_.size()) ThrowDamaged();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  std::string_view Sized() { return Bytes(Varint()); }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

// A Rice code's unary part ends here, and the number follows as a wide one. So an outlier among
// small numbers takes ten bytes at most.
inline constexpr int kLongestRicePrefix = 12;
inline constexpr int kWidthBits = 6;

// Appends bits to a string, the lowest first. All numbers must be below 2^63.
class BitWriter {
 public:
  explicit BitWriter(std::string& out) : out_(out) {}

  // The lowest `count` bits of `value`.
  void Put(uint64_t value, int count);
  // Elias's gamma code, for numbers that are mostly tiny.
  void PutSmall(uint64_t value);
  // The number's width and then its bits, for numbers of any size.
  void PutWide(uint64_t value);
  // For numbers of about `low_bits` bits.
  void PutRice(uint64_t value, int low_bits);
  // Fills the last byte.
  void Finish();

  // How many bits PutRice takes.
  static int RiceCost(uint64_t value, int low_bits) {
    const uint64_t high = value >> low_bits;
    return high < kLongestRicePrefix
               ? static_cast<int>(high) + 1 + low_bits
               : kLongestRicePrefix + kWidthBits + static_cast<int>(std::bit_width(value)) - 1;
  }

 private:
  std::string& out_;
  uint64_t pending_ = 0;
  int pending_count_ = 0;
};

class BitReader {
 public:
  explicit BitReader(std::string_view data) : data_(data) {}

  uint64_t Get(int count);
  uint64_t Small();
  uint64_t Wide();
  uint64_t Rice(int low_bits);
  size_t bits_left() const { return 8 * data_.size() - position_; }

 private:
  int Ones(int limit);

  std::string_view data_;
  size_t position_ = 0;
};

}  // namespace gridmark::store
