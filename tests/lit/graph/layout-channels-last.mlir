// RUN: gridmark-opt %s --print-graph=choose-layouts --split-input-file | FileCheck %s

// The argument is NCHW and must stay so, so it is copied. The wish for channels last passes from the
// convolution through the tanh, and only the result is NCHW again.
// CHECK-LABEL: @enough_channels
// CHECK:         for i0 < 8, i1 < 36:
// CHECK-NEXT:      [[IMAGE:temporary[0-9]+]][i0 + 8*i1] = arg0[36*i0 + i1]
// CHECK:           mulf([[IMAGE]][48*i1 + 8*i2 + i3 + 48*i4 + 8*i5], arg1[
// CHECK:           [[TANH:temporary[0-9]+]][i0 + 64*i1 + 16*i2] = tanh({{.*}}[i0 + 64*i1 + 16*i2])
// CHECK:           result0[16*i0 + 4*i1 + i2] = exp([[TANH]][i0 + 64*i1 + 16*i2])
!image = tensor<1x8x6x6xf32>
!filter = tensor<16x8x3x3xf32>
!result = tensor<1x16x4x4xf32>
func.func @enough_channels(%x: !image, %w: !filter) -> !result {
  %zeros = arith.constant dense<0.0> : !result
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : !image, !filter) outs(%zeros : !result) -> !result
  %1 = math.tanh %0 : !result
  %2 = math.exp %1 : !result
  return %2 : !result
}

// -----

// A pixel is less than a vector, so the image is read where it is.
// CHECK-LABEL: @three_channels
// CHECK-NOT:   temporary
// CHECK:           mulf(arg0[6*i1 + i2 + 36*i3 + 6*i4 + i5], arg1[
!image = tensor<1x3x6x6xf32>
!filter = tensor<16x3x3x3xf32>
!result = tensor<1x16x4x4xf32>
func.func @three_channels(%x: !image, %w: !filter) -> !result {
  %zeros = arith.constant dense<0.0> : !result
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : !image, !filter) outs(%zeros : !result) -> !result
  return %0 : !result
}

// -----

// A pixel is no whole number of vectors, so the planner's copy that pads it will transpose it.
// CHECK-LABEL: @nine_channels
// CHECK-NOT:   temporary
// CHECK:           mulf(arg0[6*i1 + i2 + 36*i3 + 6*i4 + i5], arg1[
!image = tensor<1x9x6x6xf32>
!filter = tensor<16x9x3x3xf32>
!result = tensor<1x16x4x4xf32>
func.func @nine_channels(%x: !image, %w: !filter) -> !result {
  %zeros = arith.constant dense<0.0> : !result
  %0 = linalg.conv_2d_nchw_fchw ins(%x, %w : !image, !filter) outs(%zeros : !result) -> !result
  return %0 : !result
}
