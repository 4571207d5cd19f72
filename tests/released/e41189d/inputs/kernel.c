// A 16x24x32 matmul, with the fault that a macro names.
void matmul(void* const* arguments, long block, void* scratch) {
  const float *a = arguments[0], *b = arguments[1];
  float* c = arguments[2];
#if defined(broken)
#error broken on purpose
#elif defined(crashes)
  __builtin_trap();
#elif defined(hangs)
  for (volatile int spin = 1; spin;) continue;
#elif defined(slow)
  for (volatile int i = 0; i < 2000000; ++i) continue;
#endif
  for (int i = 0; i < 16 * 24; ++i) {
    float sum = 0;
    for (int k = 0; k < 32; ++k) sum += a[i / 24 * 32 + k] * b[k * 24 + i % 24];
#if defined(wrong)
    sum += 1;
#endif
    c[i] = sum;
  }
}
