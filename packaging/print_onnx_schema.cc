// Prints the schema of Debian's ONNX library for protoc. Debian has neither a static archive of
// that library, nor the .proto file that its headers were made from.
#include <google/protobuf/descriptor.pb.h>

#include <iostream>

#include "definitions/onnx_schema.h"

int main() {
  google::protobuf::FileDescriptorSet files;
  onnx::ModelProto::descriptor()->file()->CopyTo(files.add_file());
  return files.SerializeToOstream(&std::cout) ? 0 : 1;
}
