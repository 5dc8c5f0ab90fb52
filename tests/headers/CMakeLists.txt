# Compiles every header in one file. Two folders that define a type of one name would otherwise link in silence, and
# run each other's destructors.
file(GLOB_RECURSE headers "${PROJECT_SOURCE_DIR}/src/*.hpp" "${PROJECT_SOURCE_DIR}/connector/*.hpp")
list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"\n")
list(JOIN headers "" includes)
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")

add_library(all_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp")
target_link_libraries(all_headers PRIVATE connector)
set_target_properties(all_headers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
