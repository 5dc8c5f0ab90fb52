# The engine's Catch2 tests: one program for each folder of src/, named test_<folder>.
find_package(Catch2 3 REQUIRED)
set(H5ZARR_TEST_FILTER "" CACHE STRING "A Catch2 test specification that limits what CTest runs")
add_custom_target(engine_tests)

function(h5zarr_engine_test folder)
    add_executable(test_${folder} ${ARGN})
    target_include_directories(test_${folder} PRIVATE "${PROJECT_SOURCE_DIR}/tests/engine")
    target_link_libraries(test_${folder} PRIVATE engine_${folder} Catch2::Catch2WithMain)
    target_compile_options(test_${folder} PRIVATE -O0)
    add_test(NAME ${folder} COMMAND test_${folder} ${H5ZARR_TEST_FILTER})
    add_dependencies(engine_tests test_${folder})
endfunction()

foreach(folder base select store codec format array)
    add_subdirectory(${folder})
endforeach()

add_subdirectory(../faults "${PROJECT_BINARY_DIR}/tests/faults")
