// RUN: gridmark-opt %s --split-input-file --print-graph | FileCheck %s

// CHECK: select(cmpi.sle(index_cast.i64(i1), index_cast.i64(i0)), 0, -inf)
// CHECK-NEXT: result0[4*i0 + i1] = addf(arg0[4*i0 + i1], %0)
#each = affine_map<(i, j) -> (i, j)>
!t = tensor<4x4xf32>
func.func @from_positions(%x: !t) -> !t {
  %positions = arith.constant dense<[0, 1, 2, 3]> : tensor<4xi64>
  %zero = arith.constant 0.0 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %empty = tensor.empty() : !t
  %mask = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>, #each],
                          iterator_types = ["parallel", "parallel"]}
      ins(%positions, %positions : tensor<4xi64>, tensor<4xi64>) outs(%empty : !t) {
  ^bb0(%key: i64, %query: i64, %out: f32):
    %visible = arith.cmpi sle, %key, %query : i64
    %bias = arith.select %visible, %zero, %hidden : f32
    linalg.yield %bias : f32
  } -> !t
  %0 = arith.addf %x, %mask : !t
  return %0 : !t
}

// -----

// Uneven positions stay a table.
// CHECK: cmpi.sle(constant{{[0-9]+}}[i1], constant{{[0-9]+}}[i0])
#each = affine_map<(i, j) -> (i, j)>
!t = tensor<4x4xf32>
func.func @from_a_table(%x: !t) -> !t {
  %positions = arith.constant dense<[0, 1, 3, 4]> : tensor<4xi64>
  %zero = arith.constant 0.0 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %empty = tensor.empty() : !t
  %mask = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>, #each],
                          iterator_types = ["parallel", "parallel"]}
      ins(%positions, %positions : tensor<4xi64>, tensor<4xi64>) outs(%empty : !t) {
  ^bb0(%key: i64, %query: i64, %out: f32):
    %visible = arith.cmpi sle, %key, %query : i64
    %bias = arith.select %visible, %zero, %hidden : f32
    linalg.yield %bias : f32
  } -> !t
  %0 = arith.addf %x, %mask : !t
  return %0 : !t
}
