// c = a + b, with 16 neighbouring bytes for each thread. See docs/tutorials/cuda.md.
__global__ void add(const char* __restrict__ a, const char* __restrict__ b, char* __restrict__ c) {
  const int first = 16 * (blockIdx.x * blockDim.x + threadIdx.x);
  a = static_cast<const char*>(__builtin_assume_aligned(a + first, 16));
  b = static_cast<const char*>(__builtin_assume_aligned(b + first, 16));
  c = static_cast<char*>(__builtin_assume_aligned(c + first, 16));
  for (int i = 0; i < 16; ++i) c[i] = a[i] + b[i];
}
