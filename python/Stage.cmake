# Copies the package, CORE and the Abseil and RE2 that it loads to STAGED, and packs them as ARCHIVE.
file(REMOVE_RECURSE "${STAGED}")
file(GLOB modules "${CMAKE_CURRENT_LIST_DIR}/gridmark/*.py")
file(COPY ${modules} DESTINATION "${STAGED}/gridmark")
file(COPY "${CORE}" DESTINATION "${STAGED}/gridmark/lib")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/pyproject.toml" "${CMAKE_CURRENT_LIST_DIR}/setup.py"
  DESTINATION "${STAGED}")

execute_process(COMMAND ldd "${CORE}" OUTPUT_VARIABLE loaded COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "/[^ ]*/lib(absl_|re2)[^ ]*" libraries "${loaded}")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(COPY_FILE "${library}" "${STAGED}/gridmark/lib/${name}")
endforeach()

execute_process(
  COMMAND "${CMAKE_COMMAND}" -E tar cf "${ARCHIVE}" --format=zip "--mtime=2000-01-01 UTC" gridmark
  WORKING_DIRECTORY "${STAGED}" COMMAND_ERROR_IS_FATAL ANY)
