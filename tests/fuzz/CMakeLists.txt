# libFuzzer targets, named fuzz_<parser>. They need clang and -DH5ZARR_FUZZ=ON, which also instruments the engine.
# Without that they are only listed among the compile commands, for clang-tidy.
function(h5zarr_fuzz_target name)
    if(H5ZARR_FUZZ)
        add_executable(fuzz_${name} ${name}.cpp)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
    endif()
    target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
    add_dependencies(fuzzers fuzz_${name})
endfunction()

add_custom_target(fuzzers)
h5zarr_fuzz_target(chunk engine_codec)
h5zarr_fuzz_target(metadata engine_format)
h5zarr_fuzz_target(note connector HDF5::HDF5)
h5zarr_fuzz_target(options engine_base)
h5zarr_fuzz_target(shard_index engine_codec)
