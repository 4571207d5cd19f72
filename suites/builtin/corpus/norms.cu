// Reductions along rows, with a block for each row.
// gridmark: no-sdk
#include "gpu.cuh"

constexpr float kEpsilon = 1e-5f;

// A thread's share of a row, in registers.
template <int Columns>
struct RowPart {
  static constexpr int kSize = Columns / kThreads;
  static DEVICE int Column(int i) { return (i / 8 * kThreads + Thread()) * 8 + i % 8; }

  explicit DEVICE RowPart(const Bf16* row) {
#pragma unroll
    for (int i = 0; i < kSize; i += 8) {
      const auto eight = Load<8>(row + Column(i));
      for (int j = 0; j < 8; ++j) values[i + j] = eight[j];
    }
  }

  DEVICE float operator[](int i) const { return values[i]; }

  // Of `term(i)` over the whole row.
  template <typename Term>
  static DEVICE float Mean(Term term) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kSize; ++i) sum += term(i);
    return BlockReduce(sum, Sum()) / Columns;
  }

  template <typename Value>
  static DEVICE void Write(Bf16* row, Value value) {
#pragma unroll
    for (int i = 0; i < kSize; i += 8) {
      Pack<Bf16, 8> eight;
#pragma unroll
      for (int j = 0; j < 8; ++j) eight[j] = ToBf16(value(i + j));
      Store(row + Column(i), eight);
    }
  }

  float values[kSize];
};

template <int Columns>
KERNEL rms_norm(const Bf16* in, const Bf16* weights, Bf16* out, int rows) {
  using Row = RowPart<Columns>;
  if (BlockX() >= rows) return;
  const Row x(in + BlockX() * Columns), w(weights);
  const float scale = Rsqrt(Row::Mean([&](int i) { return x[i] * x[i]; }) + kEpsilon);
  Row::Write(out + BlockX() * Columns, [&](int i) { return x[i] * scale * w[i]; });
}

template <int Columns>
KERNEL rms_norm_plain(const Bf16* in, const Bf16* weights, Bf16* out, int rows) {
  FOR_EACH(row, rows) {
    const Bf16* x = in + row * Columns;
    float squares = 0;
    for (int i = 0; i < Columns; ++i) squares += x[i] * x[i];
    for (int i = 0; i < Columns; ++i)
      out[row * Columns + i] = ToBf16(x[i] * Rsqrt(squares / Columns + kEpsilon) * weights[i]);
  }
}

template <int Columns>
KERNEL layer_norm(const Bf16* in, const Bf16* weights, const Bf16* biases, Bf16* out) {
  using Row = RowPart<Columns>;
  const Row x(in + BlockX() * Columns), w(weights), b(biases);
  const float mean = Row::Mean([&](int i) { return x[i]; });
  const float variance = Row::Mean([&](int i) { return (x[i] - mean) * (x[i] - mean); });
  const float scale = Rsqrt(variance + kEpsilon);
  Row::Write(out + BlockX() * Columns, [&](int i) { return (x[i] - mean) * scale * w[i] + b[i]; });
}

// The gradient of the input. `normed` and `scales` are kept from the forward pass.
template <int Columns>
KERNEL layer_norm_backward(const Bf16* d_out, const Bf16* normed, const Bf16* weights,
                           const float* scales, Bf16* d_in, int rows) {
  using Row = RowPart<Columns>;
  if (BlockX() >= rows) return;
  const Row d(d_out + BlockX() * Columns), x(normed + BlockX() * Columns), w(weights);
  const float mean = Row::Mean([&](int i) { return d[i] * w[i]; });
  const float slope = Row::Mean([&](int i) { return d[i] * w[i] * x[i]; });
  const float scale = scales[BlockX()];
  Row::Write(d_in + BlockX() * Columns,
             [&](int i) { return (d[i] * w[i] - mean - x[i] * slope) * scale; });
}

template <int Columns>
KERNEL layer_norm_backward_plain(const Bf16* d_out, const Bf16* normed, const Bf16* weights,
                                 const float* scales, Bf16* d_in, int rows) {
  FOR_EACH(row, rows) {
    const Bf16 *d = d_out + row * Columns, *x = normed + row * Columns;
    float mean = 0, slope = 0;
    for (int i = 0; i < Columns; ++i) {
      mean += d[i] * weights[i] / Columns;
      slope += d[i] * weights[i] * x[i] / Columns;
    }
    for (int i = 0; i < Columns; ++i)
      d_in[row * Columns + i] = ToBf16((d[i] * weights[i] - mean - x[i] * slope) * scales[row]);
  }
}

template <int Columns>
KERNEL softmax(const Bf16* in, Bf16* out) {
  using Row = RowPart<Columns>;
  const Row x(in + BlockX() * Columns);
  float most = x[0];
#pragma unroll
  for (int i = 1; i < Row::kSize; ++i) most = Max(most, x[i]);
  most = BlockReduce(most, Maximum());
  const float scale = 1 / (Columns * Row::Mean([&](int i) { return Exp(x[i] - most); }));
  Row::Write(out + BlockX() * Columns, [&](int i) { return Exp(x[i] - most) * scale; });
}

// In one pass over a row that is too long for registers.
template <int Classes>
KERNEL cross_entropy(const float* logits, const int* labels, float* losses, int rows) {
  if (BlockX() >= rows) return;
  logits += BlockX() * Classes;
  float most = kLowest, total = 0;
  for (int i = Thread() * 4; i < Classes; i += kThreads * 4) {
    const auto four = Load<4>(logits + i);
    const float next = Max(Max(most, Max(four[0], four[1])), Max(four[2], four[3]));
    total *= Exp(most - next);
    for (int j = 0; j < 4; ++j) total += Exp(four[j] - next);
    most = next;
  }
  const float all = BlockReduce(most, Maximum());
  total = BlockReduce(total * Exp(most - all), Sum());
  if (Thread() == 0) losses[BlockX()] = all + Log2(total) / kLog2E - logits[labels[BlockX()]];
}

template <int Classes>
KERNEL cross_entropy_plain(const float* logits, const int* labels, float* losses, int rows) {
  FOR_EACH(row, rows) {
    double total = 0;
    for (int i = 0; i < Classes; ++i) total += Exp(logits[row * Classes + i]);
    losses[row] = Log2(static_cast<float>(total)) / kLog2E - logits[row * Classes + labels[row]];
  }
}
