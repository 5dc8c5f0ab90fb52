h5zarr_engine_test(base test_buffer.cpp test_options.cpp test_rope.cpp)
