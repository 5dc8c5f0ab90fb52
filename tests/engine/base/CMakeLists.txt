h5zarr_engine_test(base options_test.cpp)
