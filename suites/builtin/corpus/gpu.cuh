// The little of CUDA and HIP that the corpus uses, for nvcc and for a clang with no vendor's
// headers.
#pragma once

#if !defined(__NVCC__) && !defined(__global__)
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(n) BLOCK_LIMIT(n)
#if defined(__AMDGCN__)
#define BLOCK_LIMIT(n) __attribute__((amdgpu_flat_work_group_size(1, n)))
#else
#define BLOCK_LIMIT(n) __attribute__((launch_bounds(n)))
#endif
#endif

// Every kernel has blocks of this size. A warp is 32 lanes here, and so half a wavefront on AMD.
constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr float kLog2E = 1.44269504f;
// Below any score, and safe to subtract from itself.
constexpr float kLowest = -1e30f;

#define KERNEL __global__ void __launch_bounds__(kThreads)
#define DEVICE __device__ inline __attribute__((always_inline))

#if defined(__AMDGCN__)
DEVICE int Thread() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE int BlockX() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE int BlockY() { return __builtin_amdgcn_workgroup_id_y(); }
DEVICE void Sync() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
DEVICE int FromLane(int value, int lane) {
  return __builtin_amdgcn_ds_bpermute(((Thread() & kWarp) | (lane & (kWarp - 1))) * 4, value);
}
DEVICE float Exp2(float x) { return __builtin_exp2f(x); }
DEVICE float Log2(float x) { return __builtin_log2f(x); }
DEVICE float Rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }
#else
#if defined(__NVCC__)
DEVICE int Thread() { return threadIdx.x; }
DEVICE int BlockX() { return blockIdx.x; }
DEVICE int BlockY() { return blockIdx.y; }
DEVICE int FromLane(int value, int lane) { return __shfl_sync(~0u, value, lane); }
#else
DEVICE int Thread() { return __nvvm_read_ptx_sreg_tid_x(); }
DEVICE int BlockX() { return __nvvm_read_ptx_sreg_ctaid_x(); }
DEVICE int BlockY() { return __nvvm_read_ptx_sreg_ctaid_y(); }
DEVICE int FromLane(int value, int lane) { return __nvvm_shfl_sync_idx_i32(~0u, value, lane, 31); }
#endif
DEVICE void Sync() { __syncthreads(); }
DEVICE float Exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE float Log2(float x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE float Rsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif

#if defined(__NVCC__)
DEVICE float Max(float a, float b) { return fmaxf(a, b); }
DEVICE float FloatOf(unsigned bits) { return __uint_as_float(bits); }
DEVICE unsigned BitsOf(float x) { return __float_as_uint(x); }
template <typename T>
DEVICE void AtomicAdd(T* sum, T term) {
  atomicAdd(sum, term);
}
#else
DEVICE float Max(float a, float b) { return __builtin_fmaxf(a, b); }
DEVICE float FloatOf(unsigned bits) { return __builtin_bit_cast(float, bits); }
DEVICE unsigned BitsOf(float x) { return __builtin_bit_cast(unsigned, x); }
template <typename T>
DEVICE void AtomicAdd(T* sum, T term) {
  __atomic_fetch_add(sum, term, __ATOMIC_RELAXED);
}
#endif

DEVICE float Exp(float x) { return Exp2(x * kLog2E); }
DEVICE int Lane() { return Thread() % kWarp; }
DEVICE float FromLane(float value, int lane) {
  return FloatOf(FromLane(static_cast<int>(BitsOf(value)), lane));
}

struct Bf16 {
  DEVICE operator float() const { return FloatOf(unsigned{bits} << 16); }
  unsigned short bits;
};

// To the nearest, and then to the even.
DEVICE Bf16 ToBf16(float x) {
  const unsigned bits = BitsOf(x);
  return {static_cast<unsigned short>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
}

// E4M3, without its NaN. Its fields are put where f32 has them, and the product corrects the bias.
struct Fp8 {
  DEVICE operator float() const {
    return FloatOf((bits & 0x80u) << 24 | (bits & 0x7Fu) << 20) * 0x1p120f;
  }
  unsigned char bits;
};

// Elements that move in one instruction.
template <typename T, int N>
struct alignas(N * sizeof(T)) Pack {
  DEVICE T& operator[](int i) { return items[i]; }
  DEVICE const T& operator[](int i) const { return items[i]; }
  T items[N];
};

template <int N, typename T>
DEVICE Pack<T, N> Load(const T* from) {
  return *reinterpret_cast<const Pack<T, N>*>(from);
}

template <typename T, int N>
DEVICE void Store(T* to, Pack<T, N> pack) {
  *reinterpret_cast<Pack<T, N>*>(to) = pack;
}

struct Sum {
  DEVICE float operator()(float a, float b) const { return a + b; }
};
struct Maximum {
  DEVICE float operator()(float a, float b) const { return Max(a, b); }
};

// Over each `Lanes` neighbours, which all get the result.
template <int Lanes = kWarp, typename Combine>
DEVICE float WarpReduce(float value, Combine combine) {
#pragma unroll
  for (int mask = Lanes / 2; mask > 0; mask /= 2)
    value = combine(value, FromLane(value, Lane() ^ mask));
  return value;
}

template <typename Combine>
DEVICE float BlockReduce(float value, Combine combine) {
  constexpr int kWarps = kThreads / kWarp;
  __shared__ float parts[kWarps];
  value = WarpReduce(value, combine);
  Sync();
  if (Lane() == 0) parts[Thread() / kWarp] = value;
  Sync();
  return WarpReduce<kWarps>(parts[Lane() % kWarps], combine);
}

// The loop of a kernel whose name ends in `_plain`. Each is a reference, with a grid of 1,024.
#define FOR_EACH(i, count) \
  for (int i = BlockX() * kThreads + Thread(); i < (count); i += 1024 * kThreads)
