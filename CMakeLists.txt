cmake_minimum_required(VERSION 3.25)
project(h5zarr VERSION 0.1.0 DESCRIPTION "An HDF5 VOL connector for Zarr stores" LANGUAGES C CXX)

option(H5ZARR_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(H5ZARR_FUZZ "Build the libFuzzer targets, with clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

if(H5ZARR_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
    add_subdirectory(tests/fuzz)
endif()

include(cmake/Dependencies.cmake)
add_subdirectory(src)

if(H5ZARR_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests/engine)
endif()
