h5zarr_engine_test(store test_conformance.cpp test_folder.cpp test_lease.cpp test_local.cpp test_names.cpp test_zip.cpp)

# The Python tests of remote stores drive this against their servers.
add_executable(store_tool store_tool.cpp)
target_link_libraries(store_tool PRIVATE engine_store)
target_compile_options(store_tool PRIVATE -O0)

# The Python tests of other kinds of mount preload this.
add_library(mount_shim MODULE mount_shim.cpp)
target_link_libraries(mount_shim PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(mount_shim PROPERTIES CXX_VISIBILITY_PRESET default)
