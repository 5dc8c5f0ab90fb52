h5zarr_engine_test(codec test_chain.cpp test_codecs.cpp)
