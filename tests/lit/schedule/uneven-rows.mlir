// RUN: gridmark-opt %s --print-plan=sm_90a --split-input-file | FileCheck %s

// Each image's pixels are evenly spaced, so TMA reads them in place, as one item of a batch.
// CHECK-LABEL: @large_images
// CHECK-NOT:   dispatch pack
// CHECK:       dispatch matmul: wgmma
!image = memref<4x64x16x16xf16>
!filter = memref<32x64x1x1xf16>
!result = memref<4x32x16x16xf16>
func.func @large_images(%x: !image, %w: !filter, %y: !result) {
  linalg.conv_2d_nchw_fchw ins(%x, %w : !image, !filter) outs(%y : !result)
  return
}

// -----

// An image of 16 pixels would leave most of a tile empty.
// CHECK-LABEL: @small_images
// CHECK:       dispatch pack: copy to 64 aligned rows of 64
!image = memref<4x64x4x4xf16>
!filter = memref<32x64x1x1xf16>
!result = memref<4x32x4x4xf16>
func.func @small_images(%x: !image, %w: !filter, %y: !result) {
  linalg.conv_2d_nchw_fchw ins(%x, %w : !image, !filter) outs(%y : !result)
  return
}
