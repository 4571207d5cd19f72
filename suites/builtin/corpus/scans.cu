// Scans, sorts and counts.
// gridmark: no-sdk
#include "gpu.cuh"

// The map x -> scale * x + shift.
struct Affine {
  DEVICE Affine After(Affine first) const {
    return {scale * first.scale, scale * first.shift + shift};
  }
  float scale, shift;
};

DEVICE Affine FromLane(Affine map, int lane) {
  return {FromLane(map.scale, lane), FromLane(map.shift, lane)};
}

// A block for each row, which it takes a tile at a time.
template <int Columns>
KERNEL prefix_sum(const int* in, int* out, int rows) {
  __shared__ int totals[kThreads / kWarp];
  if (BlockX() >= rows) return;
  int carry = 0;
  for (int i = BlockX() * Columns + Thread() * 4; i < (BlockX() + 1) * Columns; i += kThreads * 4) {
    auto four = Load<4>(in + i);
    for (int j = 1; j < 4; ++j) four[j] += four[j - 1];
    int sum = four[3];
    for (int step = 1; step < kWarp; step *= 2) {
      const int earlier = FromLane(sum, Lane() - step);
      if (Lane() >= step) sum += earlier;
    }
    Sync();
    if (Lane() == kWarp - 1) totals[Thread() / kWarp] = sum;
    Sync();
    int before = carry + sum - four[3];
    for (int warp = 0; warp < kThreads / kWarp; ++warp) {
      if (warp < Thread() / kWarp) before += totals[warp];
      carry += totals[warp];
    }
    for (int j = 0; j < 4; ++j) four[j] += before;
    Store(out + i, four);
  }
}

template <int Columns>
KERNEL prefix_sum_plain(const int* in, int* out, int rows) {
  FOR_EACH(row, rows) {
    int sum = 0;
    for (int i = row * Columns; i < (row + 1) * Columns; ++i) out[i] = sum += in[i];
  }
}

// h = decay * h + input, as in a state-space layer. A warp scans each channel.
template <int Steps>
KERNEL linear_recurrence(const float* decays, const float* inputs, float* states, int channels) {
  const int channel = (BlockX() * kThreads + Thread()) / kWarp;
  if (channel >= channels) return;
  float state = 0;
  for (int i = channel * Steps + Lane(); i < (channel + 1) * Steps; i += kWarp) {
    Affine map = {decays[i], inputs[i]};
    for (int step = 1; step < kWarp; step *= 2) {
      const Affine earlier = FromLane(map, Lane() - step);
      if (Lane() >= step) map = map.After(earlier);
    }
    const float own = map.scale * state + map.shift;
    states[i] = own;
    state = FromLane(own, kWarp - 1);
  }
}

template <int Steps>
KERNEL linear_recurrence_plain(const float* decays, const float* inputs, float* states,
                               int channels) {
  FOR_EACH(channel, channels) {
    float state = 0;
    for (int i = channel * Steps; i < (channel + 1) * Steps; ++i)
      states[i] = state = decays[i] * state + inputs[i];
  }
}

// Sorts each row in shared memory.
template <int Columns>
KERNEL bitonic_sort(const int* in, int* out, int rows) {
  __shared__ int keys[Columns];
  if (BlockX() >= rows) return;
  for (int i = Thread(); i < Columns; i += kThreads) keys[i] = in[BlockX() * Columns + i];
  for (int run = 2; run <= Columns; run *= 2) {
    for (int step = run / 2; step > 0; step /= 2) {
      Sync();
      for (int pair = Thread(); pair < Columns / 2; pair += kThreads) {
        const int low = 2 * pair - (pair & (step - 1));
        const int a = keys[low], b = keys[low + step];
        if ((a > b) == ((low & run) == 0)) {
          keys[low] = b;
          keys[low + step] = a;
        }
      }
    }
  }
  Sync();
  for (int i = Thread(); i < Columns; i += kThreads) out[BlockX() * Columns + i] = keys[i];
}

template <int Columns>
KERNEL bitonic_sort_plain(const int* in, int* out, int rows) {
  FOR_EACH(i, rows * Columns) {
    const int first = i / Columns * Columns;
    int rank = 0;
    for (int j = first; j < first + Columns; ++j)
      rank += in[j] < in[i] || (in[j] == in[i] && j < i);
    out[first + rank] = in[i];
  }
}

// The K experts with the highest scores for each token, by insertion into registers.
template <int Experts, int K>
KERNEL top_experts(const float* scores, int* chosen, int tokens) {
  const int token = BlockX() * kThreads + Thread();
  if (token >= tokens) return;
  float best[K];
  int experts[K];
  for (int i = 0; i < K; ++i) best[i] = kLowest, experts[i] = 0;
  for (int expert = 0; expert < Experts; ++expert) {
    const float score = scores[token * Experts + expert];
#pragma unroll
    for (int i = K - 1; i >= 0; --i) {
      if (score <= best[i]) continue;
      if (i + 1 < K) best[i + 1] = best[i], experts[i + 1] = experts[i];
      best[i] = score, experts[i] = expert;
    }
  }
  for (int i = 0; i < K; ++i) chosen[token * K + i] = experts[i];
}

template <int Experts, int K>
KERNEL top_experts_plain(const float* scores, int* chosen, int tokens) {
  FOR_EACH(i, tokens * Experts) {
    const int first = i / Experts * Experts;
    int rank = 0;
    for (int j = first; j < first + Experts; ++j)
      rank += scores[j] > scores[i] || (scores[j] == scores[i] && j < i);
    if (rank < K) chosen[i / Experts * K + rank] = i % Experts;
  }
}

// Each block counts its share of the bytes in shared memory first.
template <int BytesPerBlock>
KERNEL histogram(const unsigned char* bytes, int* counts, int size) {
  __shared__ int own[kThreads];
  own[Thread()] = 0;
  Sync();
  const int start = BlockX() * BytesPerBlock;
  for (int i = start + Thread() * 16; i < start + BytesPerBlock && i < size; i += kThreads * 16) {
    const auto sixteen = Load<16>(bytes + i);
    for (int j = 0; j < 16; ++j) AtomicAdd(own + sixteen[j], 1);
  }
  Sync();
  AtomicAdd(counts + Thread(), own[Thread()]);
}

template <typename T>
KERNEL histogram_plain(const unsigned char* bytes, T* counts, int size) {
  FOR_EACH(i, size) AtomicAdd(counts + bytes[i], 1);
}
