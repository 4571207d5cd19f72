# compile.sh OUTPUT FLAG...
output=$1
shift
clang-22 -O1 -shared -fPIC -nostdlib -fuse-ld=lld -s "$@" kernel.c -o "$output/kernel.so" || exit
echo '{"binary": "kernel.so", "scratch": {"spare": 64}, "launches": [{"kernel": "matmul",
  "grid": [1], "block": [1], "arguments": ["arg0", "arg1", {"buffer": "result0", "byte_offset": 0},
  {"i32": 7}, {"f32": 0.5}]}]}' >"$output/launch.json"
