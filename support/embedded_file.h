// A text file that gridmark_embed, in cmake/Helpers.cmake, has compiled into the program.
#pragma once

#include <string>

namespace gridmark {

struct EmbeddedFile {
  std::string path;
  std::string content;
};

}  // namespace gridmark
