// RUN: gridmark-opt %s --print-plan=sm_80 | FileCheck %s
// RUN: gridmark-opt %s --print-plan=cpu | FileCheck %s --check-prefix=CPU

// The parts of a concatenation are independent, so a GPU does both in one launch.
// CHECK: dispatch map: 1 op on 64{{.*}}; 1 op on 32
// CHECK-NOT: dispatch
// CPU-COUNT-2: dispatch map: 1 op
func.func @f(%x: tensor<4x16xf32>, %y: tensor<4x8xf32>) -> tensor<4x24xf32> {
  %0 = tensor.concat dim(1) %x, %y : (tensor<4x16xf32>, tensor<4x8xf32>) -> tensor<4x24xf32>
  return %0 : tensor<4x24xf32>
}
