// Kernels that mostly move data.
// gridmark: no-sdk
#include "gpu.cuh"

// Rotates the two halves of each head in place, by the angles of its token's position.
template <int Heads, int Head>
KERNEL rope(Bf16* x, const int* positions, const float* cosines, const float* sines, int tokens) {
  constexpr int kHalf = Head / 2;
  if (BlockX() >= tokens) return;
  const int angles = positions[BlockX()] * kHalf;
  for (int i = Thread() * 4; i < Heads * kHalf; i += kThreads * 4) {
    Bf16* head = x + (BlockX() * Heads + i / kHalf) * Head + i % kHalf;
    const auto c = Load<4>(cosines + angles + i % kHalf), s = Load<4>(sines + angles + i % kHalf);
    auto low = Load<4>(head), high = Load<4>(head + kHalf);
    for (int j = 0; j < 4; ++j) {
      const float a = low[j], b = high[j];
      low[j] = ToBf16(a * c[j] - b * s[j]);
      high[j] = ToBf16(b * c[j] + a * s[j]);
    }
    Store(head, low);
    Store(head + kHalf, high);
  }
}

template <int Heads, int Head>
KERNEL rope_plain(Bf16* x, const int* positions, const float* cosines, const float* sines,
                  int tokens) {
  constexpr int kHalf = Head / 2;
  FOR_EACH(i, tokens * Heads * kHalf) {
    const int angle = positions[i / kHalf / Heads] * kHalf + i % kHalf;
    Bf16* low = x + i / kHalf * Head + i % kHalf;
    const float a = low[0], b = low[kHalf];
    low[0] = ToBf16(a * cosines[angle] - b * sines[angle]);
    low[kHalf] = ToBf16(b * cosines[angle] + a * sines[angle]);
  }
}

template <int Tile>
KERNEL transpose(const float* in, float* out, int rows, int columns) {
  __shared__ float tile[Tile][Tile + 1];
  const int top = BlockY() * Tile, left = BlockX() * Tile, x = Thread() % Tile;
  for (int y = Thread() / Tile; y < Tile; y += kThreads / Tile) {
    if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
  }
  Sync();
  for (int y = Thread() / Tile; y < Tile; y += kThreads / Tile) {
    if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
  }
}

template <typename T>
KERNEL transpose_plain(const T* in, T* out, int rows, int columns) {
  FOR_EACH(i, rows * columns) out[i % columns * rows + i / columns] = in[i];
}

DEVICE Bf16 Swiglu(float gate, float up) { return ToBf16(gate / (1 + Exp(-gate)) * up); }

// A row of `in` has its gates, and then what they let through.
template <int Columns>
KERNEL swiglu(const Bf16* in, Bf16* out, int rows) {
  const int i = (BlockX() * kThreads + Thread()) * 8;
  if (i >= rows * Columns) return;
  const Bf16* from = in + i + i / Columns * Columns;
  auto gates = Load<8>(from);
  const auto ups = Load<8>(from + Columns);
  for (int j = 0; j < 8; ++j) gates[j] = Swiglu(gates[j], ups[j]);
  Store(out + i, gates);
}

template <int Columns>
KERNEL swiglu_plain(const Bf16* in, Bf16* out, int rows) {
  FOR_EACH(i, rows * Columns) {
    const Bf16* row = in + i / Columns * 2 * Columns;
    out[i] = Swiglu(row[i % Columns], row[Columns + i % Columns]);
  }
}

// Adds each token's gradient to its row of the table, in whatever order the atomics land.
template <int Columns>
KERNEL embedding_backward(const float* d_out, const int* tokens, float* d_table, int count) {
  if (BlockX() >= count) return;
  for (int i = Thread(); i < Columns; i += kThreads)
    AtomicAdd(d_table + tokens[BlockX()] * Columns + i, d_out[BlockX() * Columns + i]);
}

template <int Columns>
KERNEL embedding_backward_plain(const float* d_out, const int* tokens, float* d_table, int count) {
  FOR_EACH(i, Columns) {
    for (int j = 0; j < count; ++j) d_table[tokens[j] * Columns + i] += d_out[j * Columns + i];
  }
}

// Seven points of a cube. Each thread climbs a column, and the faces are not written.
template <int Side>
KERNEL stencil(const float* in, float* out) {
  constexpr int kPlane = Side * Side;
  const int cell = BlockX() * kThreads + Thread(), x = cell % Side, y = cell / Side;
  if (x == 0 || y == 0 || x == Side - 1 || y >= Side - 1) return;
  float below = in[cell], here = in[cell + kPlane];
  for (int i = cell + kPlane; i < (Side - 1) * kPlane; i += kPlane) {
    const float above = in[i + kPlane];
    out[i] = below + above + in[i - 1] + in[i + 1] + in[i - Side] + in[i + Side] - 6 * here;
    below = here;
    here = above;
  }
}

template <int Side>
KERNEL stencil_plain(const float* in, float* out) {
  FOR_EACH(i, Side * Side * Side) {
    float sum = 0;
    bool is_inside = true;
    for (int step = 1; step < Side * Side * Side; step *= Side) {
      is_inside &= i / step % Side > 0 && i / step % Side < Side - 1;
      if (is_inside) sum += in[i - step] + in[i + step] - 2 * in[i];
    }
    if (is_inside) out[i] = sum;
  }
}

// Copies records of an odd size in a hot loop, which a compiler must keep in registers.
template <int Bytes>
struct Record {
  unsigned char bytes[Bytes];
};

template <int Bytes>
KERNEL stir_records(const Record<Bytes>* in, Record<Bytes>* out, int count, int rounds) {
  const int at = BlockX() * kThreads + Thread();
  if (at >= count) return;
  Record<Bytes> record = in[at];
  for (int round = 0; round < rounds; ++round) {
    const Record<Bytes> before = record;
#pragma unroll
    for (int i = 0; i < Bytes; ++i) record.bytes[i] = before.bytes[(i + 1) % Bytes] * 5 + round;
  }
  out[at] = record;
}

template <int Bytes>
KERNEL stir_records_plain(const unsigned char* in, unsigned char* out, int count, int rounds) {
  FOR_EACH(i, count * Bytes) {
    unsigned value = in[i / Bytes * Bytes + (i + rounds) % Bytes];
    for (int round = 0; round < rounds; ++round) value = value * 5 + round;
    out[i] = static_cast<unsigned char>(value);
  }
}
