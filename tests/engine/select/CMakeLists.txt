h5zarr_engine_test(select test_selection.cpp test_walker.cpp)
