func.func @scale(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.mul ins(%x, %x : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
