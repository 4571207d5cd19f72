// RUN: gridmark-opt %s --print-plan=sm_80 | FileCheck %s

// A cache that gets one new row is not copied.
// CHECK: dispatch map: {{.*}}, in place
#each = affine_map<(i, j) -> (i, j)>
!t = tensor<64x16xf16>
func.func @f(%cache: !t, %row: tensor<1x16xf16>, %position: tensor<i32>) -> !t {
  %empty = tensor.empty() : !t
  %0 = linalg.generic {indexing_maps = [#each, affine_map<(i, j) -> ()>, #each],
                       iterator_types = ["parallel", "parallel"]}
      ins(%cache, %position : !t, tensor<i32>) outs(%empty : !t) {
  ^bb0(%old: f16, %at: i32, %out: f16):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %wanted = arith.index_cast %at : i32 to index
    %offset = arith.subi %i, %wanted : index
    %new = tensor.extract %row[%offset, %j] : tensor<1x16xf16>
    %is_it = arith.cmpi eq, %i, %wanted : index
    %chosen = arith.select %is_it, %new, %old : f16
    linalg.yield %chosen : f16
  } -> !t
  return %0 : !t
}
