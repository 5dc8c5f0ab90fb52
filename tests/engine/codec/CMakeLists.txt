h5zarr_engine_test(codec chain_test.cpp codecs_test.cpp)
