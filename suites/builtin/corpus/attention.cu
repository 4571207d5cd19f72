// Attention without matrix instructions, which makes it a test of the register allocator.
// gridmark: no-sdk
#include "gpu.cuh"

constexpr int kKeysAtOnce = 32;
constexpr int kPage = 16;  // Tokens in a page of the cache.

template <int Head, typename X, typename Y>
DEVICE float Dot(const X* x, const Y* y) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < Head; ++i) sum += x[i] * y[i];
  return sum;
}

template <int Head>
DEVICE void LoadRow(float (&row)[Head], const Bf16* from) {
#pragma unroll
  for (int i = 0; i < Head; ++i) row[i] = from[i];
}

template <int Head>
DEVICE void StoreRow(Bf16* to, const float (&row)[Head], float scale) {
#pragma unroll
  for (int i = 0; i < Head; ++i) to[i] = ToBf16(row[i] * scale);
}

// Two tiles of kKeysAtOnce rows, for the whole block.
template <int Head>
DEVICE void LoadTiles(float (&tiles)[2][kKeysAtOnce][Head], const Bf16* x, const Bf16* y) {
  Sync();
  for (int i = Thread(); i < kKeysAtOnce * Head; i += kThreads) {
    tiles[0][i / Head][i % Head] = x[i];
    tiles[1][i / Head][i % Head] = y[i];
  }
  Sync();
}

// A weighted mean that takes one score at a time.
template <int Width>
struct OnlineSoftmax {
  template <typename T>
  DEVICE void Add(float score, const T* values) {
    const float next = Max(most, score);
    const float kept = Exp(most - next);
    const float weight = Exp(score - next);
    most = next;
    total = total * kept + weight;
#pragma unroll
    for (int i = 0; i < Width; ++i) sums[i] = sums[i] * kept + weight * values[i];
  }
  float most, total, sums[Width];
};

// Causal, with a thread for each query.
template <int Head>
KERNEL attention_forward(const Bf16* q, const Bf16* k, const Bf16* v, Bf16* out, int length) {
  __shared__ float tiles[2][kKeysAtOnce][Head];
  const int first = BlockY() * length;
  const int query = BlockX() * kThreads + Thread();
  float own[Head];
  LoadRow(own, q + (first + query) * Head);
  OnlineSoftmax<Head> mean = {kLowest, 0, {}};
  for (int start = 0; start < (BlockX() + 1) * kThreads; start += kKeysAtOnce) {
    LoadTiles(tiles, k + (first + start) * Head, v + (first + start) * Head);
    for (int j = 0; j < kKeysAtOnce && start + j <= query; ++j)
      mean.Add(Dot<Head>(own, tiles[0][j]) * Rsqrt(Head), tiles[1][j]);
  }
  StoreRow(out + (first + query) * Head, mean.sums, 1 / mean.total);
}

// One query for the block, and Head / 8 lanes for each key. `row_of` says where a key lies.
template <int Head, typename RowOf>
DEVICE void AttendOnce(const Bf16* q, const Bf16* k, const Bf16* v, Bf16* out, int length,
                       RowOf row_of) {
  constexpr int kLanes = Head / 8;
  constexpr int kGroups = kThreads / kLanes;
  __shared__ float parts[kGroups][Head];
  const int group = Thread() / kLanes;
  const int offset = Thread() % kLanes * 8;
  const auto own = Load<8>(q + offset);
  OnlineSoftmax<8> mean = {kLowest, 0, {}};
  for (int start = 0; start < length; start += kGroups) {
    const bool is_key = start + group < length;
    const int at = row_of(is_key ? start + group : 0) * Head + offset;
    const float score = WarpReduce<kLanes>(Dot<8>(own.items, Load<8>(k + at).items), Sum());
    if (is_key) mean.Add(score * Rsqrt(Head), Load<8>(v + at).items);
  }
  const float share = Exp(mean.most - BlockReduce(mean.most, Maximum()));
  for (int i = 0; i < 8; ++i) parts[group][offset + i] = mean.sums[i] * share;
  const float total = BlockReduce(mean.total * share, Sum()) / kLanes;
  if (Thread() >= Head) return;
  float sum = 0;
  for (int i = 0; i < kGroups; ++i) sum += parts[i][Thread()];
  out[Thread()] = ToBf16(sum / total);
}

template <int Head>
KERNEL decode_attention(const Bf16* q, const Bf16* k, const Bf16* v, Bf16* out, int length) {
  AttendOnce<Head>(q + BlockX() * Head, k, v, out + BlockX() * Head, length,
                   [=](int key) { return BlockX() * length + key; });
}

// The cache is pages x Heads x kPage x Head, and each sequence lists its pages.
template <int Head, int Heads, int Pages>
KERNEL paged_attention(const Bf16* q, const Bf16* k, const Bf16* v, const int* tables,
                       const int* lengths, Bf16* out, int sequences) {
  const int sequence = BlockX() / Heads;
  if (sequence >= sequences) return;
  AttendOnce<Head>(
      q + BlockX() * Head, k, v, out + BlockX() * Head, lengths[sequence], [=](int key) {
        return (tables[sequence * Pages + key / kPage] * Heads + BlockX() % Heads) * kPage +
               key % kPage;
      });
}

template <int Head, int Heads, int Pages>
KERNEL paged_attention_plain(const Bf16* q, const Bf16* k, const Bf16* v, const int* tables,
                             const int* lengths, Bf16* out, int sequences) {
  FOR_EACH(i, sequences * Heads * Head) {
    const int sequence = i / Head / Heads;
    float sum = 0, total = 0;
    for (int key = 0; key < lengths[sequence]; ++key) {
      const int page = tables[sequence * Pages + key / kPage];
      const int at = ((page * Heads + i / Head % Heads) * kPage + key % kPage) * Head;
      const float weight = Exp(Dot<Head>(q + i / Head * Head, k + at) * Rsqrt(Head));
      sum += weight * v[at + i % Head];
      total += weight;
    }
    out[i] = ToBf16(sum / total);
  }
}

// The backward pass. `lse` is the logarithm of each query's total, and `delta` the product of its
// result with that result's gradient.
struct Gradients {
  const Bf16 *q, *k, *v, *d_out;
  const float *lse, *delta;
  int length, heads;
};

template <int Head>
KERNEL attention_backward_queries(Gradients in, Bf16* d_q) {
  __shared__ float tiles[2][kKeysAtOnce][Head];
  const int first = BlockY() * in.length;
  const int query = first + BlockX() * kThreads + Thread();
  float q[Head], d_out[Head], sums[Head] = {};
  LoadRow(q, in.q + query * Head);
  LoadRow(d_out, in.d_out + query * Head);
  const float lse = in.lse[query], delta = in.delta[query];
  for (int start = first; start < first + in.length; start += kKeysAtOnce) {
    LoadTiles(tiles, in.k + start * Head, in.v + start * Head);
    for (int j = 0; j < kKeysAtOnce; ++j) {
      const float d_score = Exp(Dot<Head>(q, tiles[0][j]) * Rsqrt(Head) - lse) *
                            (Dot<Head>(d_out, tiles[1][j]) - delta);
#pragma unroll
      for (int i = 0; i < Head; ++i) sums[i] += d_score * tiles[0][j][i];
    }
  }
  StoreRow(d_q + query * Head, sums, Rsqrt(Head));
}

template <int Head>
KERNEL attention_backward_keys(Gradients in, Bf16* d_k, Bf16* d_v) {
  __shared__ float tiles[2][kKeysAtOnce][Head];
  const int first = BlockY() * in.length;
  const int key = first + BlockX() * kThreads + Thread();
  float k[Head], v[Head], k_sums[Head] = {}, v_sums[Head] = {};
  LoadRow(k, in.k + key * Head);
  LoadRow(v, in.v + key * Head);
  for (int start = first; start < first + in.length; start += kKeysAtOnce) {
    LoadTiles(tiles, in.q + start * Head, in.d_out + start * Head);
    for (int j = 0; j < kKeysAtOnce; ++j) {
      const float weight = Exp(Dot<Head>(k, tiles[0][j]) * Rsqrt(Head) - in.lse[start + j]);
      const float d_score = weight * (Dot<Head>(v, tiles[1][j]) - in.delta[start + j]);
#pragma unroll
      for (int i = 0; i < Head; ++i) {
        k_sums[i] += d_score * tiles[0][j][i];
        v_sums[i] += weight * tiles[1][j][i];
      }
    }
  }
  StoreRow(d_k + key * Head, k_sums, Rsqrt(Head));
  StoreRow(d_v + key * Head, v_sums, 1);
}

template <int Head>
DEVICE float Weight(const Gradients& in, int query, int key) {
  return Exp(Dot<Head>(in.q + query * Head, in.k + key * Head) * Rsqrt(Head) - in.lse[query]);
}

template <int Head>
DEVICE float ScoreGradient(const Gradients& in, int query, int key) {
  const float d_weight = Dot<Head>(in.d_out + query * Head, in.v + key * Head);
  return Weight<Head>(in, query, key) * (d_weight - in.delta[query]) * Rsqrt(Head);
}

template <int Head>
KERNEL attention_backward_queries_plain(Gradients in, Bf16* d_q) {
  FOR_EACH(i, in.heads * in.length * Head) {
    const int first = i / Head / in.length * in.length;
    float sum = 0;
    for (int key = first; key < first + in.length; ++key)
      sum += ScoreGradient<Head>(in, i / Head, key) * in.k[key * Head + i % Head];
    d_q[i] = ToBf16(sum);
  }
}

template <int Head>
KERNEL attention_backward_keys_plain(Gradients in, Bf16* d_k, Bf16* d_v) {
  FOR_EACH(i, in.heads * in.length * Head) {
    const int first = i / Head / in.length * in.length;
    float k_sum = 0, v_sum = 0;
    for (int query = first; query < first + in.length; ++query) {
      k_sum += ScoreGradient<Head>(in, query, i / Head) * in.q[query * Head + i % Head];
      v_sum += Weight<Head>(in, query, i / Head) * in.d_out[query * Head + i % Head];
    }
    d_k[i] = ToBf16(k_sum);
    d_v[i] = ToBf16(v_sum);
  }
}
