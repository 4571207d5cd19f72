// relu(x * w). docs/tutorials/mlir.md explains the example.
!matrix = tensor<256x256xf32>

func.func @layer(%x: !matrix, %w: !matrix) -> !matrix {
  %zeros = arith.constant dense<0.0> : !matrix
  %sums = linalg.matmul ins(%x, %w : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %y = arith.maximumf %sums, %zeros : !matrix
  return %y : !matrix
}
