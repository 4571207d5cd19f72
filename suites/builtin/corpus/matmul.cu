// Products without matrix instructions.
// gridmark: no-sdk
#include "gpu.cuh"

// C = A B in f32. Each thread keeps 8 x 8 results in registers.
template <int Depth>
KERNEL sgemm(const float* a, const float* b, float* c, int n, int k) {
  constexpr int kTile = 128;
  __shared__ __attribute__((aligned(16))) float a_tile[Depth][kTile + 4];
  __shared__ __attribute__((aligned(16))) float b_tile[Depth][kTile];
  a += BlockY() * kTile * k;
  b += BlockX() * kTile;
  const int top = Thread() / 16 * 4;
  const int left = Thread() % 16 * 4;
  float sums[8][8] = {};
  for (int start = 0; start < k; start += Depth) {
    for (int i = Thread() * 4; i < kTile * Depth; i += kThreads * 4) {
      const auto four = Load<4>(a + i / Depth * k + start + i % Depth);
      for (int j = 0; j < 4; ++j) a_tile[i % Depth + j][i / Depth] = four[j];
      Store(&b_tile[i / kTile][i % kTile], Load<4>(b + (start + i / kTile) * n + i % kTile));
    }
    Sync();
#pragma unroll
    for (int step = 0; step < Depth; ++step) {
      const Pack<float, 4> x[] = {Load<4>(&a_tile[step][top]), Load<4>(&a_tile[step][top + 64])};
      const Pack<float, 4> y[] = {Load<4>(&b_tile[step][left]), Load<4>(&b_tile[step][left + 64])};
#pragma unroll
      for (int i = 0; i < 64; ++i) sums[i / 8][i % 8] += x[i / 32][i / 8 % 4] * y[i % 8 / 4][i % 4];
    }
    Sync();
  }
  c += (BlockY() * kTile + top) * n + BlockX() * kTile + left;
#pragma unroll
  for (int i = 0; i < 64; ++i)
    c[(i / 32 * 64 + i / 8 % 4) * n + i % 8 / 4 * 64 + i % 4] = sums[i / 8][i % 8];
}

// y = W x, with a warp for each row.
template <int Columns>
KERNEL gemv(const Bf16* x, const Bf16* w, Bf16* y) {
  const int row = (BlockX() * kThreads + Thread()) / kWarp;
  float sum = 0;
  for (int i = Lane() * 8; i < Columns; i += kWarp * 8) {
    const auto weights = Load<8>(w + row * Columns + i);
    const auto values = Load<8>(x + i);
    for (int j = 0; j < 8; ++j) sum += weights[j] * values[j];
  }
  sum = WarpReduce(sum, Sum());
  if (Lane() == 0) y[row] = ToBf16(sum);
}

// The same with weights of four bits, two in a byte, and a scale for each 128.
template <int Columns>
KERNEL int4_gemv(const Bf16* x, const unsigned char* w, const Bf16* scales, Bf16* y, int rows) {
  const int row = (BlockX() * kThreads + Thread()) / kWarp;
  if (row >= rows) return;
  float sum = 0;
  for (int i = Lane() * 32; i < Columns; i += kWarp * 32) {
    const auto words = Load<4>(reinterpret_cast<const unsigned*>(w + (row * Columns + i) / 2));
    float part = 0;
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const auto values = Load<8>(x + i + word * 8);
      for (int j = 0; j < 8; ++j)
        part += (static_cast<int>(words[word] >> 4 * j & 15) - 8) * values[j];
    }
    sum += part * scales[(row * Columns + i) / 128];
  }
  sum = WarpReduce(sum, Sum());
  if (Lane() == 0) y[row] = ToBf16(sum);
}

template <int Columns>
KERNEL int4_gemv_plain(const Bf16* x, const unsigned char* w, const Bf16* scales, Bf16* y,
                       int rows) {
  FOR_EACH(row, rows) {
    float sum = 0;
    for (int i = 0; i < Columns; ++i) {
      const int at = row * Columns + i;
      sum += ((w[at / 2] >> at % 2 * 4 & 15) - 8) * scales[at / 128] * x[i];
    }
    y[row] = ToBf16(sum);
  }
}
