// RUN: gridmark-opt %s --print-plan=sm_80 | FileCheck %s

// Two products of one input with weights become one. Their weights are joined at set-up.
// CHECK-COUNT-2: dispatch map: {{.*}} at set-up
// CHECK: for i0 < 64, i1 < 128, reduce i2 < 32:
// CHECK: for i0 < 64, i1 < 64, reduce i2 < 64:
// CHECK-NOT: reduce i2
!x = tensor<64x32xf32>
!w = tensor<32x64xf32>
!y = tensor<64x64xf32>
func.func @f(%x: !x, %wq: !w {gridmark.weight}, %wk: !w {gridmark.weight}) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %q = linalg.matmul ins(%x, %wq : !x, !w) outs(%zeros : !y) -> !y
  %k = linalg.matmul ins(%x, %wk : !x, !w) outs(%zeros : !y) -> !y
  %0 = linalg.matmul ins(%q, %k : !y, !y) outs(%zeros : !y) -> !y
  return %0 : !y
}
