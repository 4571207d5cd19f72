// The passes that are named run before the graph is made, and -o takes what is printed.
// RUN: gridmark-opt %s --gridmark-bind-dims=dims=dim0=8 --print-graph -o %t
// RUN: FileCheck %s < %t
// CHECK:     // @f after remove-merged-nodes
// CHECK:     for i0 < 8:
// CHECK-NOT: func.func

// RUN: gridmark-opt %s --gridmark-bind-dims=dims=dim0=8 --print-plan=sm_80 --compile-options=tile_m=64 2>&1 | FileCheck %s --check-prefix=UNUSED
// UNUSED: warning: {{.*}}tile_m

// RUN: not gridmark-opt %s --print-graph=fold-copy 2>&1 | FileCheck %s --check-prefix=STEP
// STEP: unknown step 'fold-copy'; did you mean 'fold-copies'?

// RUN: not gridmark-opt %s --print-plan=sm_1 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: unknown target 'sm_1'

// RUN: not gridmark-opt %s --print-plan=sm_80 --compile-options=tile=4 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: --compile-options: {{.*}}'tile'

// RUN: not gridmark-opt %s --print-plan=sm_80 2>&1 | FileCheck %s --check-prefix=MODEL
// MODEL: gridmark-opt.mlir:[[@LINE+1]]:1: error: the arguments have dynamic dimensions
func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = linalg.exp ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
