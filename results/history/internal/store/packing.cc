#include "results/history/internal/store/packing.h"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

namespace gridmark::store {
namespace {

// No block is larger: SQLite holds no longer value, and zstd shrinks text about tenfold.
constexpr uint64_t kMostUnpackedBytes = uint64_t{8} << 30;

uint64_t LowBits(uint64_t value, int count) { return value & ((uint64_t{1} << count) - 1); }

}  // namespace

void ThrowDamaged() { throw std::runtime_error("the history is damaged; restore a backup"); }

// Making a context takes longer than a small block does, so each thread keeps one.
std::string Compress(std::string_view data) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  std::string packed(ZSTD_compressBound(data.size()), '\0');
  const size_t size = ZSTD_compressCCtx(context.get(), packed.data(), packed.size(), data.data(),
                                        data.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) throw std::runtime_error(ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

std::string Decompress(std::string_view data) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const uint64_t size = ZSTD_getFrameContentSize(data.data(), data.size());
  if (size > kMostUnpackedBytes) ThrowDamaged();
  std::string text(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), text.data(), size, data.data(), data.size()) != size) {
    ThrowDamaged();
  }
  return text;
}

void BitWriter::Put(uint64_t value, int count) {
  // Up to seven bits are pending, so a word has room for this many more.
  constexpr int kMostAtOnce = 56;
  while (count > 0) {
    const int taken = std::min(count, kMostAtOnce);
    pending_ |= LowBits(value, taken) << pending_count_;
    for (pending_count_ += taken; pending_count_ >= 8; pending_count_ -= 8, pending_ >>= 8) {
      out_ += static_cast<char>(pending_);
    }
    value >>= taken;
    count -= taken;
  }
}

void BitWriter::PutSmall(uint64_t value) {
  const int width = static_cast<int>(std::bit_width(value + 1)) - 1;
  Put(LowBits(UINT64_MAX, width), width + 1);
  Put(value + 1, width);
}

void BitWriter::PutWide(uint64_t value) {
  const int width = static_cast<int>(std::bit_width(value));
  Put(width, kWidthBits);
  Put(value, width - 1);
}

void BitWriter::PutRice(uint64_t value, int low_bits) {
  if (value >> low_bits >= kLongestRicePrefix) {
    Put(UINT64_MAX, kLongestRicePrefix);
    PutWide(value);
    return;
  }
  const auto high = static_cast<int>(value >> low_bits);
  Put(LowBits(UINT64_MAX, high), high + 1);
  Put(value, low_bits);
}

void BitWriter::Finish() { Put(0, (8 - pending_count_) % 8); }

uint64_t BitReader::Get(int count) {
  if (static_cast<size_t>(count) > bits_left()) ThrowDamaged();
  uint64_t value = 0;
  for (int done = 0; done < count;) {
    const auto offset = static_cast<int>(position_ % 8);
    const int taken = std::min(8 - offset, count - done);
    value |= LowBits(static_cast<uint8_t>(data_[position_ / 8]) >> offset, taken) << done;
    position_ += taken;
    done += taken;
  }
  return value;
}

int BitReader::Ones(int limit) {
  int count = 0;
  while (count < limit && Get(1) == 1) ++count;
  return count;
}

uint64_t BitReader::Small() {
  const int width = Ones(63);
  return (uint64_t{1} << width | Get(width)) - 1;
}

uint64_t BitReader::Wide() {
  const auto width = static_cast<int>(Get(kWidthBits));
  return width == 0 ? 0 : uint64_t{1} << (width - 1) | Get(width - 1);
}

uint64_t BitReader::Rice(int low_bits) {
  const uint64_t high = Ones(kLongestRicePrefix);
  return high == kLongestRicePrefix ? Wide() : high << low_bits | Get(low_bits);
}

}  // namespace gridmark::store
