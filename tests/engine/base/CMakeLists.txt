h5zarr_engine_test(base test_options.cpp)
