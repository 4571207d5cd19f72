// RUN: gridmark-opt %s --print-plan=sm_80 | FileCheck %s

// Halves of one tensor that change places are fused with their reader.
// CHECK: select(cmpi.eq(i{{[0-9]}}, 0), negf(arg0[
// CHECK: dispatch map: 2 ops on 512
// CHECK-NOT: dispatch
!t = tensor<4x128xf16>
!half = tensor<4x64xf16>
func.func @f(%x: !t, %sines: !t) -> !t {
  %first = tensor.extract_slice %x[0, 0] [4, 64] [1, 1] : !t to !half
  %second = tensor.extract_slice %x[0, 64] [4, 64] [1, 1] : !t to !half
  %negated = arith.negf %second : !half
  %turned = tensor.concat dim(1) %negated, %first : (!half, !half) -> !t
  %0 = arith.mulf %turned, %sines : !t
  return %0 : !t
}
