// RUN: gridmark-opt %s --print-graph | FileCheck %s

// The first factor's scale moves to the sums. The second's is too large to move.
// CHECK: = mulf(arg1[{{.*}}], 1024)
// CHECK: mulf(arg0[8*i0 + i2], temporary
// CHECK: result0[8*i0 + i1] = mulf(temporary{{.*}}, 0.25)
!t = tensor<8x8xf32>
func.func @f(%q: !t, %k: !t) -> !t {
  %quarter = arith.constant dense<0.25> : !t
  %large = arith.constant dense<1024.0> : !t
  %zeros = arith.constant dense<0.0> : !t
  %a = arith.mulf %q, %quarter : !t
  %b = arith.mulf %k, %large : !t
  %0 = linalg.matmul ins(%a, %b : !t, !t) outs(%zeros : !t) -> !t
  return %0 : !t
}
